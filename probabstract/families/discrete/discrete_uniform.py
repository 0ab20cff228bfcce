from collections.abc import Iterable

from probabstract import ops, random
from probabstract.families.discrete.labels import Labels
from probabstract.families.discrete.steps import rank_among
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def uniform_below(key: Key, count: Array, shape: Shape) -> Array:
    """Equally likely whole numbers from 0 to count − 1, as floats.

    One float32 uniform would favour some numbers once the count nears 2²⁴. Its leading bits and a second uniform
    make a finer one, and the product with the count is taken in pieces that are exact.
    """
    coarse, fine = ops.unstack(random.uniform(key, (2, *shape)))
    block, blocks = ops.floor(coarse * 4096), ops.floor(count / 4096)
    within = (block * (count - 4096 * blocks)) / 4096
    offset = ops.floor(within) + ops.floor((within - ops.floor(within)) + fine * (count / 4096))
    return ops.minimum(block * blocks + offset, count - 1)


def _log_fraction(part: Array, rest: Array) -> Array:
    return -ops.log1p(rest / part)


class DiscreteUniform(Labels):
    """Equally likely whole numbers from `low` to `high`, both included."""

    low: Array = parameter(constraints.integer, default=0)
    high: Array = parameter(constraints.integer, default=1)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [(self.low <= self.high, "low must be at most high")]

    def _count(self) -> Array:
        return self.high - self.low + 1

    def _support(self) -> Constraint:
        return constraints.Interval(self.low, self.high, whole=True)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._labelled(ops.stop_gradient(self.low + uniform_below(key, self._count(), shape)))

    def _log_prob(self, x: Array) -> Array:
        return -ops.log(self._count())

    def _cdf(self, x: Array) -> Array:
        return (x - self.low + 1) / self._count()

    def _survival_function(self, x: Array) -> Array:
        return (self.high - x) / self._count()

    def _log_cdf(self, x: Array) -> Array:
        return _log_fraction(x - self.low + 1, self.high - x)

    def _log_survival_function(self, x: Array) -> Array:
        return _log_fraction(self.high - x, x - self.low + 1)

    def _quantile(self, p: Array) -> Array:
        return self.low + rank_among(self._count(), p)

    def _mean(self) -> Array:
        return (self.low + self.high) / 2

    def _variance(self) -> Array:
        return (self.high - self.low) * (self._count() + 1) / 12

    def _mode(self) -> Array:
        return self._labelled(self.low)

    def _entropy(self) -> Array:
        return ops.log(self._count())
