import math
import operator

from probabstract import ops, special
from probabstract.families.continuous.cauchy import StandardCauchy
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import both_tails
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.random.bits import uniform_at
from probabstract.random.elements import draw, until_accepted
from probabstract.special.bessel import hankel_coefficients, is_beyond_series
from probabstract.special.quadrature import along_first_axis, depth, legendre
from probabstract.special.series import by_precision, horner


@ops.routine()
def versine(angle: Array) -> Array:
    """1 − cos."""
    return 2 * ops.square(ops.sin(angle / 2))


versine.derivatives(lambda _, angle: ops.sin(angle))


def _outward(kappa: Array, start: Array) -> tuple[Array, Array]:
    """Angles from `start` toward π along a new first axis, with weights for the density relative to that at `start`."""
    kappa, start = ops.broadcast_arrays(kappa, start)
    # The sine of half the angle reaches `far` where the density has fallen out of sight.
    near, rise = ops.sin(ops.stop_gradient(start) / 2), depth(kappa) / (2 * ops.stop_gradient(kappa))
    far = ops.sqrt(near * near + rise)
    length = 2 * ops.asin(rise / (far * ops.sqrt(1 - near * near) + near * ops.sqrt(1 - far * far)))
    is_late = start > 2  # where the rounding of π would show
    room = ops.where(is_late, ops.asin(ops.maximum(ops.sin(ops.where(is_late, start, 3)), 0)), math.pi - start)
    length = ops.where(length < room, length, room)
    nodes, weights = (along_first_axis(values, start) for values in legendre(by_precision(start, 16, 32)))
    steps = length * nodes
    return start + steps, length * weights * ops.exp(-2 * kappa * ops.sin(steps / 2) * ops.sin(start + steps / 2))


@ops.routine(fused=True, elementwise=True)
def _von_mises_log_mills_ratio(kappa: Array, start: Array) -> Array:
    """The logarithm of the mass from `start` to π over the density at `start`."""
    return ops.log(ops.sum(_outward(kappa, start)[1], 0))


@ops.routine(fused=True, elementwise=True)
def _circular_variance(kappa: Array) -> Array:
    """1 − I₁/I₀. At a large κ that cancels, so Hankel's expansions of the two are subtracted term by term."""

    def by_expansion(kappa: Array) -> Array:
        zeroth, first = hankel_coefficients(0, kappa), hankel_coefficients(1, kappa)
        gaps = tuple(map(operator.sub, zeroth, first))
        return horner(1 / kappa, coefficients=gaps) / horner(1 / kappa, coefficients=tuple(zeroth))

    return ops.branch(
        is_beyond_series(kappa), by_expansion, lambda kappa: 1 - special.i1e(kappa) / special.i0e(kappa), kappa
    )


@ops.routine()
def _von_mises_log_peak(kappa: Array) -> Array:
    return -ops.log(2 * math.pi * special.i0e(kappa))


_von_mises_log_peak.derivatives(lambda _, kappa: _circular_variance(kappa))


def _proposal(attempt: Array, k0: Array, k1: Array, elements: Array, kappa: Array, least: Array) -> Array:
    cauchy = StandardCauchy().quantile(uniform_at(k0, k1, elements, 2 * attempt))
    angle = 2 * ops.atan(cauchy * ops.sqrt(least / (least + 2 * kappa)))
    c = least + kappa * versine(angle)
    return ops.where(uniform_at(k0, k1, elements, 2 * attempt + 1) < c * ops.exp(1 - c), angle, ops.nan)


@ops.routine(fused=True, keeps_integers=True)
def _von_mises_at(k0: Array, k1: Array, elements: Array, kappa: Array) -> Array:
    """Best and Fisher (1979), in terms of the half angle so that it holds from κ = 0 to any size."""
    least = (1 + ops.exp(-ops.asinh(2 * kappa))) / 2
    return until_accepted(k0, k1, kappa >= 0, elements, kappa, least, propose=_proposal)


def _slope_of_draw(angle: Array, k0: Array, k1: Array, elements: Array, kappa: Array) -> Array:
    """The slope in κ of the mass beyond the angle, over the density there."""
    angles, weights = _outward(kappa, ops.abs(angle))
    return ops.sign(angle) * ops.sum(weights * (_circular_variance(kappa) - versine(angles)), 0)


_von_mises_at.derivatives(None, None, None, _slope_of_draw)


class VonMises(Distribution):
    """Angles, with density exp(κ cos(x − loc)) / (2π I₀(κ)) for concentration κ.

    `log_prob` has period 2π, so data may use any range of angles. Draws, tails and quantiles use the turn from
    loc − π to loc + π. The variance is the circular one, 1 − E cos(x − loc).
    """

    loc: Array = parameter(constraints.real)
    concentration: Array = parameter(constraints.nonnegative)

    def _support(self) -> Constraint:
        return constraints.Interval(self.loc - math.pi, self.loc + math.pi)

    def _scored_values(self) -> Constraint:
        return constraints.real

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self.loc + draw(_von_mises_at, key, shape, None, self.concentration)

    def _log_peak(self) -> Array:
        return _von_mises_log_peak(self.concentration)

    def _log_prob(self, x: Array) -> Array:
        return self._log_peak() - self.concentration * versine(x - self.loc)

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        is_lower = x < self.loc
        distance = ops.minimum(ops.where(is_lower, self.loc - x, x - self.loc), math.pi)
        near = self._log_prob(x) + _von_mises_log_mills_ratio(self.concentration, distance)
        return both_tails(near, is_lower)

    def _mean(self) -> Array:
        return self.loc

    _mode = _mean

    def _variance(self) -> Array:
        return _circular_variance(self.concentration)

    def _entropy(self) -> Array:
        return self.concentration * self._variance() - self._log_peak()
