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


def _log_share(to_end: Array, to_peak: Array, to_other_end: Array, near: Array, far: Array) -> Array:
    """log of the mass between a point and one end, from its signed distances and the widths of the two sides."""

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

    def _log_shares(self, x: Array) -> tuple[Array, Array]:
        left, right = self._sides()
        below = _log_share(x - self.low, self.peak - x, self.high - x, left, right)
        return below, _log_share(self.high - x, x - self.peak, x - self.low, right, left)

    def _log_cdf(self, x: Array) -> Array:
        below, above = self._log_shares(x)
        return log_chance(below, ops.exp(above))

    def _log_survival_function(self, x: Array) -> Array:
        below, above = self._log_shares(x)
        return log_chance(above, ops.exp(below))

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
