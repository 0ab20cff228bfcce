"""The layers of a flow's network, in fewer passes over memory than the portable routines take."""

from typing import Any

import torch

from probabstract import ops
from probabstract.plugin import Array, Differentiable

LONG = 2**15
"""Elements from which `_Tanh` repays the cost of calling it."""


class _Tanh(torch.autograd.Function):
    """In place, as 2 sigmoid 2z − 1, which takes half the time. Units are summed, so only absolute errors matter."""

    @staticmethod
    def forward(ctx: Any, z: Array) -> Array:
        ctx.mark_dirty(z)
        ctx.save_for_backward(z.mul_(2).sigmoid_().mul_(2).sub_(1))
        return z

    @staticmethod
    def backward(ctx: Any, cotangent: Array) -> Array:
        return torch.ops.aten.tanh_backward(cotangent, *ctx.saved_tensors)


def dense(a: Array, b: Array, bias: Array, *, bends: bool) -> Array:
    if bias.ndim == 2 and ops.peek(a) is not None:  # a spline's numbers, which `spline_loops` reads row by row
        return dense(b.T, a.T, bias[:, 0], bends=bends).T
    keeps_precision = a.is_cpu and not torch.is_autocast_enabled("cpu")
    z = torch.addmm(bias, a, b) if keeps_precision else ops.matmul(a, b) + bias
    if not bends:
        return z
    return _Tanh.apply(z) if ops.peek(z) is not None and z.numel() >= LONG else z.tanh_()


NETWORKS = {"dense": Differentiable(dense), "plain_softmax": Differentiable(lambda x, axis: torch.softmax(x, axis))}
