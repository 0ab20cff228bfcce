"""The three arithmetics that one recursion over a chain runs in."""

from collections.abc import Callable
from operator import add, mul, sub, truediv
from typing import NamedTuple

from probabstract import ops
from probabstract.ops import Array

FEW_STATES = 4
"""Up to this many, compilers do better with products and a sum than with a call to a matrix library."""


def safe_log(x: Array) -> Array:
    """The logarithm, with a gradient of zero at zero."""
    return ops.where(x == 0, -ops.inf, ops.log(ops.where(x == 0, 1, x)))


def _log_total(x: Array, axis: int | tuple[int, ...]) -> Array:
    # Leaner than `ops.logsumexp`, whose relative accuracy near zero is of no use here.
    peak = ops.stop_gradient(ops.max(x, axis))
    peak = ops.where(peak == -ops.inf, 0, peak)
    return peak + safe_log(ops.sum(ops.exp(x - ops.expand_dims(peak, axis)), axis))


def _same(x: Array) -> Array:
    return x


class Semiring(NamedTuple):
    """A way to hold weights, multiply them and total them."""

    zero: float
    one: float
    times: Callable[[Array, Array], Array]
    divide: Callable[[Array, Array], Array]
    total: Callable[..., Array]
    from_log: Callable[[Array], Array]
    to_log: Callable[[Array], Array]
    to_plain: Callable[[Array], Array]

    def over(self, x: Array, scale: Array) -> Array:
        """x / scale, where a scale of zero, from an impossible sequence, leaves x alone."""
        return self.divide(x, ops.where(scale == self.zero, self.one, scale))

    def product(self, message: Array, matrix: Array) -> Array:
        """Σᵢ message[i] matrix[i, j]. The axes of states come first and those of the batch last."""
        count, lengths = ops.shape(matrix)[0], ops.shape(message)
        is_shared = ops.same_shape(ops.shape(matrix)[2:], (1,) * (message.ndim - 1))
        if self.times is mul and is_shared and count > FEW_STATES:
            rows = ops.matrix_transpose(ops.reshape(message, (count, -1)))
            return ops.reshape(ops.matrix_transpose(ops.matmul(rows, ops.reshape(matrix, (count, count)))), lengths)
        return self.total(self.times(message[:, None, ...], matrix), 0)


SCALED = Semiring(0.0, 1.0, mul, truediv, ops.sum, ops.exp, safe_log, _same)
LOGS = Semiring(-ops.inf, 0.0, add, sub, _log_total, _same, _same, ops.exp)
BEST = Semiring(-ops.inf, 0.0, add, sub, ops.max, _same, _same, ops.exp)
