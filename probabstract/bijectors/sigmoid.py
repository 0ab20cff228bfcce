"""Maps of the line onto an interval."""

import math
from collections.abc import Iterable

from probabstract import ops
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.formulas import log_cosh
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Interval


def _stretched_sigmoid(x: Array, low: Array, high: Array) -> Array:
    """Measured from the nearest of the two ends and the middle, any of which may be 0."""
    half = high / 2 - low / 2
    from_end = ops.where(x < 0, low + half * (2 * ops.sigmoid(x)), high - half * (2 * ops.sigmoid(-x)))
    return ops.where(ops.abs(x) < 1, (low / 2 + high / 2) + half * ops.tanh(x / 2), from_end)


def _logit(y: Array, low: Array, high: Array) -> Array:
    offset = (y - (low / 2 + high / 2)) / (high / 2 - low / 2)
    is_central = ops.abs(offset) < 0.5
    central = 2 * ops.atanh(ops.where(is_central, offset, 0.0))
    return ops.where(is_central, central, ops.log(y - low) - ops.log(high - y))


def _log_slope(x: Array, low: Array, high: Array) -> Array:
    return ops.log(high / 4 - low / 4) - 2 * log_cosh(x / 2)


class Sigmoid(Bijector):
    """y = low + (high − low) / (1 + e⁻ˣ), onto (0, 1) if the bounds are not given."""

    low: Array = parameter(constraints.real, default=None)
    high: Array = parameter(constraints.real, default=None)

    def _check(self) -> None:
        if (self.low is None) != (self.high is None):
            raise ValueError("Sigmoid needs both low and high, or neither")

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [] if self.low is None else [(self.low < self.high, "low must be below high")]

    def _bounds(self) -> tuple[Array, Array]:
        return (0.0, 1.0) if self.low is None else (self.low, self.high)

    @property
    def codomain(self) -> Interval:
        return Interval(*self._bounds(), "()")

    def _forward(self, x: Array) -> Array:
        return ops.sigmoid(x) if self.low is None else _stretched_sigmoid(x, self.low, self.high)

    def _inverse(self, y: Array) -> Array:
        return _logit(y, *self._bounds())

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return _log_slope(x, *self._bounds())

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        low, high = self._bounds()
        return ops.log(high - low) - ops.log(y - low) - ops.log(high - y)


class Tanh(Bijector):
    """y = tanh x."""

    codomain = Interval(-1, 1, "()")

    def _forward(self, x: Array) -> Array:
        return ops.tanh(x)

    def _inverse(self, y: Array) -> Array:
        return ops.atanh(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return -2 * log_cosh(x)


class Softsign(Bijector):
    """y = x / (1 + |x|)."""

    codomain = Interval(-1, 1, "()")

    def _forward(self, x: Array) -> Array:
        # Far out, the quotient's slope is a difference of nearly equal terms.
        return ops.branch(
            ops.abs(x) < 1, lambda x: x / (1 + ops.abs(x)), lambda x: ops.sign(x) * (1 - 1 / (1 + ops.abs(x))), x
        )

    def _inverse(self, y: Array) -> Array:
        return ops.where(ops.abs(y) <= 1, y / (1 - ops.abs(y)), ops.nan)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return -2 * ops.log1p(ops.abs(x))


class ToInterval(Bijector):
    """An increasing map of the line onto (low, high), where any bound may be infinite.

    Each element is a sigmoid, low + eˣ, high − e⁻ˣ or x itself, according to which of its bounds are finite.
    """

    low: Array = parameter(constraints.extended_real)
    high: Array = parameter(constraints.extended_real)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [(self.low < self.high, "low must be below high")]

    @property
    def codomain(self) -> Interval:
        return Interval(self.low, self.high, "()")

    def _cases(self) -> tuple[Array, Array, Array, Array, Array, Array]:
        """Where both bounds are finite, and those; then where one is, that one, and the direction away from it."""
        has_low, has_high = self.low > -math.inf, self.high < math.inf
        both, one = has_low & has_high, has_low ^ has_high
        anchor = ops.where(has_low, self.low, ops.where(has_high, self.high, 0.0))
        low, high = ops.where(both, self.low, -1.0), ops.where(both, self.high, 1.0)
        return both, low, high, one, anchor, ops.where(has_low, 1.0, -1.0)

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        both, low, high, one, anchor, away = self._cases()
        log_gap = ops.where(one, away * x, 0.0)
        y = ops.where(both, _stretched_sigmoid(x, low, high), ops.where(one, anchor + away * ops.exp(log_gap), x))
        return y, ops.where(both, _log_slope(x, low, high), log_gap)

    def _inverse(self, y: Array) -> Array:
        both, low, high, one, anchor, away = self._cases()
        log_gap = ops.log(ops.where(one, away * (y - anchor), 1.0))
        return ops.where(both, _logit(ops.where(both, y, 0.0), low, high), ops.where(one, away * log_gap, y))
