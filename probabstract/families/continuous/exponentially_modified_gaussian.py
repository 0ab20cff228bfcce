from probabstract import ops, random
from probabstract.families.continuous.standard.mills import log_shifted_tail, log_tail_complement, log_tail_difference
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.random import Key


class ExponentiallyModifiedGaussian(Distribution):
    """The sum of a draw from Normal(loc, scale) and one from Exponential(rate)."""

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)
    rate: Array = parameter(constraints.positive)

    def _deviate_and_gap(self, x: Array) -> tuple[Array, Array]:
        """The a and gap with which the cdf is φ(a)·(M(a) − M(a + gap)), for Mills's ratio M."""
        return (self.loc - x) / self.scale, self.rate * self.scale

    def _sample(self, key: Key, shape: Shape) -> Array:
        first, second = random.split(key)
        return self.loc + self.scale * random.normal(first, shape) + random.exponential(second, shape) / self.rate

    def _log_prob(self, x: Array) -> Array:
        return ops.log(self.rate) + log_shifted_tail(*self._deviate_and_gap(x))

    def _log_cdf(self, x: Array) -> Array:
        return log_tail_difference(*self._deviate_and_gap(x))

    def _log_survival_function(self, x: Array) -> Array:
        return log_tail_complement(*self._deviate_and_gap(x))

    def _mean(self) -> Array:
        return self.loc + 1 / self.rate

    def _variance(self) -> Array:
        return self.scale**2 + 1 / self.rate**2
