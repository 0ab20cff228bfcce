"""A spline on CPU tensors as one node of the graph, where its formula would be over a hundred."""

from functools import cache, partial
from importlib import import_module
from typing import Any

import torch

from probabstract import ops
from probabstract.bijectors import spline
from probabstract.ops.routines import Routine
from probabstract.plugin import Array, Differentiable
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
    def forward(ctx: Any, routine: Routine, options: dict[str, Any], *given: Array) -> tuple[Array, ...]:
        ctx.routine, ctx.options = routine, options
        ctx.save_for_backward(*given)
        return tuple(map(torch.from_numpy, _loops().mapped(*map(values_of, given), **options)))

    @staticmethod
    def backward(ctx: Any, *cotangents: Array) -> tuple[Array, ...]:
        given, keeps_graph = ctx.saved_tensors, torch.is_grad_enabled()
        if not keeps_graph and all(map(_is_plain, cotangents)) and not is_transformed():
            gradients = _loops().gradients([*map(values_of, cotangents)], *map(values_of, given), **ctx.options)
            return None, None, *map(torch.from_numpy, gradients)
        with torch.enable_grad():  # by the formula, which torch can differentiate again
            leaves = [x.view_as(x) if x.requires_grad else x.detach().requires_grad_() for x in given]
            results = decide(leaves).run(lambda: ctx.routine.portable(*leaves, **ctx.options, with_log_det=True))
            return None, None, *torch.autograd.grad(results, leaves, cotangents, create_graph=keeps_graph)


def _by_loops(routine: Routine, value: Array, *parts: Array, with_log_det: bool, **options: Any) -> tuple[Array, ...]:
    """The loops are for values that each have a spline of their own, as in a flow."""
    is_seen = not (is_tracing() or is_transformed()) and all(map(_is_plain, (value, *parts)))
    if not is_seen or value.shape != parts[0].shape[:-1] or not all(_fits(x, value) for x in parts):
        return routine.portable(value, *parts, with_log_det=with_log_det, **options)
    spread = [x if x.shape[:-1] == value.shape else x.expand(*value.shape, -1) for x in parts]
    return _Spline.apply(routine, options, value, *spread)[: 1 + with_log_det]


def _fits(part: Array, value: Array) -> bool:
    return ops.broadcast_shapes(part.shape[:-1], value.shape) == value.shape


SPLINES = {one.name: Differentiable(partial(_by_loops, one)) for one in (spline.free_spline, spline.given_spline)}
