"""Smooth, invertible stand-ins for maps with corners or steps."""

import math
from collections.abc import Iterable

from probabstract import ops, special
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.formulas import log_cosh, nonzero, side, softplus_inverse
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Interval
from probabstract.special.series import polynomial


class Softplus(Bijector):
    """y = low + c·log(1 + exp(x / c)), for c = `hinge_softness`. By default c is 1 and low is 0."""

    hinge_softness: Array = parameter(nonzero, default=None)
    low: Array = parameter(constraints.real, default=None)

    @property
    def codomain(self) -> Interval:
        low = 0.0 if self.low is None else self.low
        if self.hinge_softness is None:
            return Interval(low, math.inf, "()")
        opens_up = self.hinge_softness > 0
        return Interval(ops.where(opens_up, low, -math.inf), ops.where(opens_up, math.inf, low), "()")

    def _grows_slowly(self) -> bool:
        return True

    def _in_hinges(self, x: Array) -> Array:
        return x if self.hinge_softness is None else x / self.hinge_softness

    def _from_hinges(self, z: Array) -> Array:
        return z if self.hinge_softness is None else z * self.hinge_softness

    def _forward(self, x: Array) -> Array:
        rise = self._from_hinges(ops.softplus(self._in_hinges(x)))
        return rise if self.low is None else self.low + rise

    def _inverse(self, y: Array) -> Array:
        return self._from_hinges(softplus_inverse(self._rise(y)))

    def _rise(self, y: Array) -> Array:
        return self._in_hinges(y if self.low is None else y - self.low)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return ops.log_sigmoid(self._in_hinges(x))

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        return -special.log1mexp(-self._rise(y))


class SoftClip(Bijector):
    """Nearly x between `low` and `high`, which it nears smoothly over about `hinge_softness`. Either may be None."""

    low: Array = parameter(constraints.real, default=None)
    high: Array = parameter(constraints.real, default=None)
    hinge_softness: Array = parameter(constraints.positive, default=None)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [] if self.low is None or self.high is None else [(self.low < self.high, "low must be below high")]

    @property
    def codomain(self) -> Interval:
        return Interval(-math.inf if self.low is None else self.low, math.inf if self.high is None else self.high, "()")

    def _grows_slowly(self) -> bool:
        return True

    def _softness(self) -> Array:
        return 1.0 if self.hinge_softness is None else self.hinge_softness

    def _walls(self) -> list[tuple[Array, Array]]:
        """Each bound, with the softness signed to point inwards from it."""
        c = self._softness()
        return [(bound, inward) for bound, inward in [(self.low, c), (self.high, -c)] if bound is not None]

    def _excess(self) -> Array:
        """Two hinges span a little more than high − low: this much more, as a share of it."""
        width = (self.high - self.low) / self._softness()
        return ops.softplus(-width) / width

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        walls = self._walls()
        if len(walls) < 2:
            return _hinge(x, *walls[0]) if walls else (x, 0.0)
        c, excess = self._softness(), self._excess()
        above, under = (x - self.low) / c, (self.high - x) / c
        width = (self.high - self.low) / c
        # In units of c, y is softplus(used) above low and softplus(room) below high, before shrinking to fit.
        room = ops.where(above > 0, under - ops.softplus(-above), width - ops.softplus(above))
        used = ops.where(room > 0, above - ops.softplus(-room), width - ops.softplus(-above) - ops.softplus(room))
        from_low, from_high = c * ops.softplus(used) / (1 + excess), c * ops.softplus(room) / (1 + excess)
        y = ops.where(from_low < from_high, self.low + from_low, self.high - from_high)
        nudge = c * (ops.softplus(-used) - ops.softplus(-room)) - from_low * excess
        y = ops.where((above > 1) & (under > 1), x + nudge, y)
        return y, ops.log_sigmoid(above) + ops.log_sigmoid(room) - ops.log1p(excess)

    def _inverse(self, y: Array) -> Array:
        walls = self._walls()
        excess = self._excess() if len(walls) == 2 else 0.0
        x = y + (y - self.low) * excess if len(walls) == 2 else y
        for bound, c in walls:
            x = x + c * special.log1mexp((bound - y) * (1 + excess) / c)
        return x


def _hinge(x: Array, bound: Array, c: Array) -> tuple[Array, Array]:
    z = (x - bound) / c
    return ops.where(z > 0, x + c * ops.softplus(-z), bound + c * ops.softplus(z)), ops.log_sigmoid(z)


class Softfloor(Bijector):
    """A staircase whose step at each integer is a sigmoid of width `temperature`.

    It tends to floor(x) as the temperature falls, and to x as it rises.
    """

    temperature: Array = parameter(constraints.positive)

    _has_many_bends = True

    def _grows_slowly(self) -> bool:
        return True

    def _tread_and_step(self, x: Array) -> tuple[Array, Array, Array]:
        """floor(x), whether the nearest step is the one above, and the distance to that step."""
        x = ops.where(ops.isinf(x), 0.0, x)
        tread = ops.floor(x)
        is_upper = x - tread >= 0.5
        return tread, is_upper, ops.where(is_upper, ops.stop_gradient(tread + 1) - x, x - tread)

    def _forward(self, x: Array) -> Array:
        t = self.temperature
        tread, is_upper, distance = self._tread_and_step(x)
        # The height above or below the middle of the tread, as a product so that it is accurate when tiny.
        climb = ops.sigmoid(-distance / t) * ops.expm1((distance - 0.5) / t) / ops.expm1(-0.5 / t)
        return ops.where(ops.isinf(x), x, tread + (ops.sigmoid(-0.5 / t) + side(is_upper) * climb))

    def _inverse(self, y: Array) -> Array:
        t, finite = self.temperature, ops.where(ops.isinf(y), 0.0, y)
        lift, span = ops.sigmoid(-0.5 / t), ops.tanh(0.25 / t)
        below = ops.floor(finite)
        tread = ops.where(finite - below - lift < 0.5, below, below + 1)
        height = (finite - tread) - lift
        is_upper = height >= 0
        climb = side(is_upper) * height
        level = climb * span + lift  # sigmoid(−distance / t)
        is_flat = level < ops.finfo(y).smallest_normal
        distance = ops.where(is_flat, 0.5, t * ops.log1p(span * (1 - 2 * climb) / ops.where(is_flat, 1.0, level)))
        return ops.where(
            ops.isinf(y), y, ops.where(is_upper, ops.stop_gradient(tread + 1) - distance, tread + distance)
        )

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        distance = self._tread_and_step(x)[2]
        return -2 * log_cosh(0.5 * distance / self.temperature) - _log_tanh_ratio(0.25 / self.temperature)


_SINH_RATIO = [1 / math.factorial(2 * n + 3) for n in range(7)]


def _log_tanh_ratio(q: Array) -> Array:
    """log(tanh(q) / q), for q > 0."""
    small = ops.minimum(q, 0.5)
    near = ops.log1p(small * small * polynomial(_SINH_RATIO, small * small)) - log_cosh(small)
    return ops.where(q < 0.5, near, ops.log(ops.tanh(q) / q))
