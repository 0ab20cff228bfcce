from collections.abc import Callable

from probabstract import ops, random, special
from probabstract.families.continuous.standard.mills import log_shifted_tail, log_tail_complement, log_tail_difference
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.random import Key
from probabstract.special.series import by_precision


class ExponentiallyModifiedGaussian(Distribution):
    """The sum of a draw from Normal(loc, scale) and one from Exponential(rate)."""

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)
    rate: Array = parameter(constraints.positive)

    def _by_region(self, general: Callable[[Array, Array], Array], far: Callable[[Array], Array], x: Array) -> Array:
        """`general(a, gap)`, for which the cdf is φ(a)·(M(a) − M(a + gap)), with Mills's ratio M.

        Far to the right it is `far` of the log of an exponential tail. There the slope of a·gap in scale would cancel.
        """
        a, gap = (self.loc - x) / self.scale, self.rate * self.scale
        is_far = a + gap < -by_precision(a, 9, 12)
        if ops.surely(~is_far):
            return general(a, gap)
        log_tail = ops.where(is_far, self.rate * (self.loc - x) + 0.5 * gap * gap, -1)
        return ops.where(is_far, far(log_tail), general(ops.where(is_far, 0, a), gap))

    def _sample(self, key: Key, shape: Shape) -> Array:
        first, second = random.split(key)
        return self.loc + self.scale * random.normal(first, shape) + random.exponential(second, shape) / self.rate

    def _log_prob(self, x: Array) -> Array:
        return ops.log(self.rate) + self._by_region(log_shifted_tail, lambda log_tail: log_tail, x)

    def _log_cdf(self, x: Array) -> Array:
        return self._by_region(log_tail_difference, special.log1mexp, x)

    def _log_survival_function(self, x: Array) -> Array:
        return self._by_region(log_tail_complement, lambda log_tail: log_tail, x)

    def _mean(self) -> Array:
        return self.loc + 1 / self.rate

    def _variance(self) -> Array:
        return self.scale**2 + 1 / self.rate**2
