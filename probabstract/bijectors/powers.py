"""Powers of x, some of which map two points to one."""

import math

from probabstract import ops, special
from probabstract.bijectors.bijector import Bijector, Mapped
from probabstract.bijectors.formulas import nonzero, side
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Interval


class _MayTurn(Bijector):
    """A map whose direction depends on the side of 0."""

    def _is_increasing(self) -> None:
        return None


class Power(_MayTurn):
    """y = x^power, for x ≥ 0, or for any x if the power is odd. Densities count both roots of an even power."""

    power: Array = parameter(nonzero)

    def _parity_is(self, parity: int) -> Array:
        return ops.remainder(self.power, 2) == parity

    @property
    def codomain(self) -> Interval:
        return Interval(ops.where(self._parity_is(1), -math.inf, 0.0), math.inf, "[)")

    domain = codomain

    @property
    def _is_injective(self) -> bool:
        return ops.surely(~self._parity_is(0))

    def _signed_power(self, x: Array, power: Array) -> Array:
        sign = side((x >= 0) | ~self._parity_is(1))
        return sign * ops.pow(sign * x, power)

    def _forward(self, x: Array) -> Array:
        if ops.surely(x > 0):
            return ops.pow(x, self.power)
        return self._signed_power(x * side((x >= 0) | ~self._parity_is(0)), self.power)

    def _inverse(self, y: Array) -> Array:
        return self._signed_power(y, 1 / self.power)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return ops.log(ops.abs(self.power)) + special.xlogy(self.power - 1, ops.abs(x))

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        return special.xlogy(1 / self.power - 1, ops.abs(y)) - ops.log(ops.abs(self.power))

    def _branches(self, y: Array) -> list[Mapped]:
        x, log_det = self._step_back(y)
        if self._is_injective:
            return [(x, log_det)]
        is_even = self._parity_is(0)
        return [(x, log_det), (ops.where(is_even, -x, x), ops.where(is_even, log_det, -math.inf))]


class Square(_MayTurn):
    """y = x². The inverse is the positive root, but densities count both."""

    domain = codomain = constraints.nonnegative
    _is_injective = False

    def _forward(self, x: Array) -> Array:
        return x * x

    def _inverse(self, y: Array) -> Array:
        return ops.sqrt(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return ops.log(2 * ops.abs(x))

    def _branches(self, y: Array) -> list[Mapped]:
        x, log_det = self._step_back(y)
        return [(x, log_det), (-x, log_det)]


class AbsoluteValue(_MayTurn):
    """y = |x|. The inverse is the pair (−y, y), and its log-determinant is a pair too."""

    codomain = constraints.nonnegative
    _is_injective = False

    def _forward(self, x: Array) -> Array:
        return ops.abs(x)

    def _inverse(self, y: Array) -> tuple[Array, Array]:
        y = ops.where(y >= 0, y, math.nan)
        return -y, y

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return 0.0


class Reciprocal(_MayTurn):
    """y = 1 / x."""

    def _forward(self, x: Array) -> Array:
        return 1 / x

    def _inverse(self, y: Array) -> Array:
        return self._forward(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return -2 * ops.log(ops.abs(x))

    def _span(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        turns = (low < 0) & (high > 0)
        least = ops.where(turns | (high == 0), -math.inf, 1 / ops.where(high == 0, 1.0, high))
        most = ops.where(turns | (low == 0), math.inf, 1 / ops.where(low == 0, 1.0, low))
        return least, most, ops.where(turns, math.nan, -1.0)

    def _branches(self, y: Array) -> list[Mapped]:
        x, log_det = self._step_back(ops.where(y == 0, 1.0, y))
        return [(x, ops.where(y == 0, -math.inf, log_det))]
