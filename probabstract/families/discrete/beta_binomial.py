from probabstract import ops, random, special
from probabstract.families import numerical
from probabstract.families.discrete.polya import beta_logits, log_polya_mass, paired
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class BetaBinomial(Distribution):
    """A Binomial whose chance of success is drawn from Beta(concentration1, concentration0)."""

    total_count: Array = parameter(constraints.nonnegative_integer)
    concentration1: Array = parameter(constraints.positive)
    concentration0: Array = parameter(constraints.positive)

    def _support(self) -> Constraint:
        return constraints.Interval(0, self.total_count, whole=True)

    def _sample(self, key: Key, shape: Shape) -> Array:
        mixing, counting = random.split(key)
        logits = beta_logits(mixing, self.concentration1, self.concentration0, shape)
        return random.binomial(counting, self.total_count, ops.sigmoid(logits), complement=ops.sigmoid(-logits))

    def _log_prob(self, x: Array) -> Array:
        return log_polya_mass(paired(x, self.total_count - x), paired(self.concentration1, self.concentration0))

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        typical = ops.sigmoid(special.digamma(self.concentration1) - special.digamma(self.concentration0))
        is_lower = x + 0.5 < self.total_count * typical
        return numerical.both_tails(numerical.log_tail(self, x, is_lower), is_lower)

    def _mean(self) -> Array:
        return self.total_count * (self.concentration1 / (self.concentration1 + self.concentration0))

    def _variance(self) -> Array:
        weight = self.concentration1 + self.concentration0
        return self._mean() * (self.concentration0 / weight) * ((weight + self.total_count) / (weight + 1))

    def _mode(self) -> Array:
        n, a, b = [ops.stop_gradient(x) for x in (self.total_count, self.concentration1, self.concentration0)]
        peak = ops.clip(ops.floor((n + 1) * (a - 1) / (a + b - 2)), 0, n)
        return ops.where(a + b > 2, peak, ops.where(a > b, n, 0))
