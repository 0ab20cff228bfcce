"""Built-in methods on CPU tensors, computed by the NumPy plugin on their own memory."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np
import torch

from probabstract.parameters.methods import Method
from probabstract.plugin import Array, Backend
from probabstract.plugin.contract import Arrays
from probabstract_numpy.routes import Reader
from probabstract_numpy.whole_methods import Gradient, OnHost
from probabstract_torch.autodiff import is_transformed
from probabstract_torch.backend import is_tracing, values_of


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


class TorchOnHost(OnHost):
    readers = dict.fromkeys(
        [torch.Tensor, torch.nn.Parameter], Reader(attrgetter("dtype", "is_cpu", "requires_grad"), values_of)
    )
    most_units = 2**18  # from here torch's threads repay the cost of running a flow operation by operation

    def __call__(self, method: Method, *call: Any) -> Any:
        has_its_own_loop = method.cost == "bins"
        return NotImplemented if has_its_own_loop else super().__call__(method, *call)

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
