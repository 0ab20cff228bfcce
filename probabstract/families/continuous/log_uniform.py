from collections.abc import Iterable

from probabstract import ops, random
from probabstract.families.continuous.standard.elementary import langevin_over_x, log_of_either
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.logarithms import log_ratio


class LogUniform(Distribution):
    """The distribution on [low, high] whose logarithm is uniform."""

    low: Array = parameter(constraints.positive)
    high: Array = parameter(constraints.positive)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [(self.low < self.high, "low must be below high")]

    def _support(self) -> Constraint:
        return constraints.Interval(self.low, self.high)

    def _span(self) -> Array:
        return log_ratio(self.high, self.low)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._quantile(random.uniform(key, shape))

    def _log_prob(self, x: Array) -> Array:
        return -ops.log(self._span()) - ops.log(x)

    def _cdf(self, x: Array) -> Array:
        return log_ratio(x, self.low) / self._span()

    def _survival_function(self, x: Array) -> Array:
        return log_ratio(self.high, x) / self._span()

    def _log_cdf(self, x: Array) -> Array:
        return log_of_either(self._cdf(x), self._survival_function(x))

    def _log_survival_function(self, x: Array) -> Array:
        return log_of_either(self._survival_function(x), self._cdf(x))

    def _quantile(self, p: Array) -> Array:
        return ops.where(p < 0.5, self.low, self.high) * ops.exp(ops.where(p < 0.5, p, p - 1) * self._span())

    def _mean(self) -> Array:
        return (self.high - self.low) / self._span()

    def _stddev(self) -> Array:
        half = self._span() / 2
        spread = ops.branch(half < 1, lambda h: h * h * langevin_over_x(h), lambda h: h / ops.tanh(h) - 1, half)
        return self._mean() * ops.sqrt(spread)

    def _mode(self) -> Array:
        return self.low

    def _entropy(self) -> Array:
        return ops.log(self._span()) + (ops.log(self.low) + ops.log(self.high)) / 2
