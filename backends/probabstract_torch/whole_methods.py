"""Built-in methods on CPU tensors, computed by the NumPy plugin on their own memory."""

import math
from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
import torch

from probabstract.bijectors.spline import RationalQuadraticSpline
from probabstract.parameters.methods import Method
from probabstract.plugin import Array, Backend, Shape
from probabstract.plugin.contract import Arrays
from probabstract_numpy.routes import Reader
from probabstract_numpy.whole_methods import Declines, Gradient, OnHost
from probabstract_torch.autodiff import is_transformed
from probabstract_torch.backend import is_tracing, values_of

MOST_UNITS = 2**18
"""From here torch's threads repay the cost of running a flow operation by operation."""


class _Connected(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: list[Array], gradient: Gradient, *sources: Array) -> Array:
        ctx.gradient = gradient
        ctx.save_for_backward(*sources)
        return value[0]

    @staticmethod
    def backward(ctx: Any, cotangent: Array) -> tuple[Array, ...]:
        is_mapped = torch._C._functorch.is_legacy_batchedtensor(cotangent)  # by a vectorised Jacobian
        if (gradient := ctx.gradient) is None:
            _ = ctx.saved_tensors  # for torch's own complaint about a second backward pass
        if not torch._C._autograd._get_current_graph_task_keep_graph():
            ctx.gradient = None  # or a loss that is kept would keep the arrays
        return None, None, *gradient(cotangent, lambda: ctx.saved_tensors, torch.is_grad_enabled() or is_mapped)


def _has_a_wide_layer(arrays: Arrays, shape: Shape | None) -> bool:
    """The most rows of any array, times the longest row, is about the units that a network's widest layer computes."""
    shapes = [x.shape for x in arrays if x.ndim]
    rows = max([math.prod(shape or ()), *[math.prod(one[:-1]) for one in shapes]])
    return rows * max([one[-1] for one in shapes], default=1) >= MOST_UNITS


def _has_a_spline_for_each_value(arrays: Arrays, _: Shape | None) -> bool:
    """As in a flow. The gradients of such calls have loops of their own."""
    widths, value = arrays[0], arrays[-1]
    return value.size > 1 and widths.shape[:-1] == value.shape


class TorchOnHost(OnHost):
    readers = dict.fromkeys(
        [torch.Tensor, torch.nn.Parameter], Reader(attrgetter("dtype", "is_cpu", "requires_grad"), values_of)
    )

    def declining(self, method: Method, is_tracked: bool) -> Declines | None:
        if method.kind is RationalQuadraticSpline and is_tracked:
            return _has_a_spline_for_each_value
        return {"units": _has_a_wide_layer, "bins": lambda *_: True}.get(method.cost)

    def mode(self, backend: Backend) -> bool | None:
        return None if is_transformed() or is_tracing() else torch.is_grad_enabled()

    def seen(self, backend: Backend, x: Array) -> np.ndarray | None:
        # A subclass may track more than values, as Pyro's do.
        return values_of(x) if type(x) in self.readers and not is_transformed() else None

    def adopt(self, array: np.ndarray) -> Array:
        return torch.from_numpy(np.asarray(array))

    def connect(self, value: Array, sources: Arrays, gradient: Gradient) -> Array:
        return _Connected.apply([value], gradient, *sources)

    def pull_back_natively(self, function: Callable[[Arrays], Array], sources: Arrays, cotangent: Array) -> Arrays:
        keeps_graph = torch.is_grad_enabled()
        with torch.enable_grad():
            leaves = [x.view_as(x) for x in sources]  # distinct even if one tensor was passed twice
            return torch.autograd.grad(function(leaves), leaves, cotangent, create_graph=keeps_graph, allow_unused=True)
