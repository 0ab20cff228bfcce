import math
from collections.abc import Iterable

from probabstract import ops, random
from probabstract.families.continuous.standard.elementary import log_of_either
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Uniform(Distribution):
    """Equal density on [low, high]. Every point is a mode, and `mode` gives the middle one."""

    low: Array = parameter(constraints.real, default=0.0)
    high: Array = parameter(constraints.real, default=1.0)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [(self.low < self.high, "low must be below high")]

    def _support(self) -> Constraint:
        return constraints.Interval(self.low, self.high)

    def _width(self) -> Array:
        return self.high - self.low

    def _sample(self, key: Key, shape: Shape) -> Array:
        return ops.minimum(self.low + self._width() * random.uniform(key, shape), self.high)

    def _log_prob(self, x: Array) -> Array:
        return 0 * x - ops.log(self._width())  # some frameworks give no gradient for an unused x

    def _share(self, part: Array, rest: Array) -> Array:
        """Of the width. Near 1 it comes from the rest, or its slope in the far end would cancel."""
        is_small = part < rest
        return ops.where(is_small, part, -rest) / self._width() + ops.astype(~is_small, float)

    def _cdf(self, x: Array) -> Array:
        return self._share(x - self.low, self.high - x)

    def _survival_function(self, x: Array) -> Array:
        return self._share(self.high - x, x - self.low)

    def _log_cdf(self, x: Array) -> Array:
        return log_of_either(self._cdf(x), self._survival_function(x))

    def _log_survival_function(self, x: Array) -> Array:
        return log_of_either(self._survival_function(x), self._cdf(x))

    def _quantile(self, p: Array) -> Array:
        # Measured from the nearer end, it cannot round to beyond either.
        return ops.where(p < 0.5, self.low + p * self._width(), self.high - (1 - p) * self._width())

    def _mean(self) -> Array:
        return (self.low + self.high) / 2

    _mode = _mean

    def _stddev(self) -> Array:
        return self._width() / math.sqrt(12)

    def _entropy(self) -> Array:
        return ops.log(self._width())
