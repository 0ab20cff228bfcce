"""A free spline on CPU tensors as one node of the graph, where its formula would be over a hundred."""

from functools import cache
from importlib import import_module
from typing import Any

import torch

from probabstract.bijectors import spline
from probabstract.plugin import Array
from probabstract.runtime.placement import decide
from probabstract_torch.autodiff import is_transformed
from probabstract_torch.backend import is_tracing, values_of

_loops = cache(lambda: import_module("probabstract_torch.spline_loops"))  # Numba is slow to import


def _is_plain(x: Array) -> bool:
    """A subclass may track more than values, and a vectorised Jacobian maps its cotangents."""
    is_mapped = torch._C._functorch.is_legacy_batchedtensor(x)
    return type(x) in (torch.Tensor, torch.nn.Parameter) and x.is_cpu and not is_mapped


class _Spline(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Array, numbers: Array, options: dict[str, Any]) -> tuple[Array, ...]:
        ctx.options = options
        ctx.save_for_backward(value, numbers)
        return tuple(map(torch.from_numpy, _loops().mapped(values_of(value), values_of(numbers), **options)))

    @staticmethod
    def backward(ctx: Any, *cotangents: Array) -> tuple[Array, ...]:
        given, keeps_graph = ctx.saved_tensors, torch.is_grad_enabled()
        if not keeps_graph and all(map(_is_plain, cotangents)) and not is_transformed():
            gradients = _loops().gradients(*map(values_of, (*given, *cotangents)), **ctx.options)
            return *map(torch.from_numpy, gradients), None
        with torch.enable_grad():  # by the formula, which torch can differentiate again
            leaves = [x.view_as(x) if x.requires_grad else x.detach().requires_grad_() for x in given]
            results = decide(leaves).run(lambda: spline.free_spline.portable(*leaves, **ctx.options, with_log_det=True))
            return *torch.autograd.grad(results, leaves, cotangents, create_graph=keeps_graph), None


def free_spline(value: Array, numbers: Array, *, with_log_det: bool, **options: Any) -> tuple[Array, ...]:
    if is_tracing() or is_transformed() or not (_is_plain(value) and _is_plain(numbers)):
        return spline.free_spline.portable(value, numbers, with_log_det=with_log_det, **options)
    return _Spline.apply(value, numbers, options)[: 1 + with_log_det]
