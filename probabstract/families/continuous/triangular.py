from collections.abc import Iterable

from probabstract import ops, random
from probabstract.families.continuous.standard.elementary import log_chance
from probabstract.families.continuous.standard.two_piece import split_level
from probabstract.families.discrete.odds import log_of_chance
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.logarithms import log_ratio


def _share(to_end: Array, to_peak: Array, to_other_end: Array, near: Array, far: Array) -> Array:
    """The mass between a point and one end, from its signed distances and the widths of the two sides."""
    is_own = to_peak > 0
    distance = ops.where(is_own, to_end, to_other_end)
    height = distance / ops.where(is_own, near, far)
    tip = height * (distance / (near + far))
    return ops.where(is_own, tip, ops.where(tip < 0.5, 1 - tip, (near - to_peak * (1 + height)) / (near + far)))


def _log_share(to_end: Array, to_peak: Array, to_other_end: Array, near: Array, far: Array) -> Array:
    """Its logarithm, also where it underflows."""

    def own_side(to_end: Array, to_peak: Array, to_other_end: Array, near: Array, far: Array) -> Array:
        return log_ratio(to_end, near) + log_ratio(to_end, near + far)

    def other_side(to_end: Array, to_peak: Array, to_other_end: Array, near: Array, far: Array) -> Array:
        return ops.log((near - to_peak * (1 + to_other_end / far)) / (near + far))

    return ops.branch(to_peak > 0, own_side, other_side, to_end, to_peak, to_other_end, near, far)


class Triangular(Distribution):
    """The density rises in a straight line from `low` to `peak`, and falls in another to `high`."""

    low: Array = parameter(constraints.real, default=0.0)
    high: Array = parameter(constraints.real, default=1.0)
    peak: Array = parameter(constraints.real, default=0.5)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [
            (self.low < self.high, "low must be below high"),
            ((self.low <= self.peak) & (self.peak <= self.high), "peak must be from low to high"),
        ]

    def _support(self) -> Constraint:
        return constraints.Interval(self.low, self.high)

    def _sides(self) -> tuple[Array, Array]:
        return self.peak - self.low, self.high - self.peak

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._quantile(random.uniform(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        p = random.uniform(key, shape)
        _, _, outward = split_level(p, *self._sides())
        return self._quantile(p), 0.5 * ops.log(outward) + ops.log(2 / (self.high - self.low))

    def _log_prob(self, x: Array) -> Array:
        rises = (x < self.peak) | (self.peak == self.high)
        height = ops.where(rises, x - self.low, self.high - x) / ops.where(rises, *self._sides())
        return log_of_chance(height) + ops.log(2 / (self.high - self.low))

    def _below(self, x: Array) -> tuple[Array, ...]:
        return x - self.low, self.peak - x, self.high - x, *self._sides()

    def _above(self, x: Array) -> tuple[Array, ...]:
        return self.high - x, x - self.peak, x - self.low, *self._sides()[::-1]

    def _cdf(self, x: Array) -> Array:
        return _share(*self._below(x))

    def _survival_function(self, x: Array) -> Array:
        return _share(*self._above(x))

    def _log_cdf(self, x: Array) -> Array:
        return log_chance(_log_share(*self._below(x)), self._survival_function(x))

    def _log_survival_function(self, x: Array) -> Array:
        return log_chance(_log_share(*self._above(x)), self._cdf(x))

    def _quantile(self, p: Array) -> Array:
        is_left, inward, outward = split_level(p, *self._sides())
        end, height = ops.where(is_left, self.low, self.high), ops.sqrt(outward)
        reach = end - self.peak
        return ops.where(height < 0.5, end - reach * height, self.peak + reach * inward / (1 + height))

    def _mean(self) -> Array:
        return (self.low + self.high + self.peak) / 3

    def _variance(self) -> Array:
        left, right = self._sides()
        return (left * left + left * right + right * right) / 18

    def _mode(self) -> Array:
        return self.peak

    def _entropy(self) -> Array:
        return 0.5 + ops.log((self.high - self.low) / 2)
