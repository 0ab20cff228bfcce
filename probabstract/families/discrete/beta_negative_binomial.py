from probabstract import ops, random, special
from probabstract.families import numerical
from probabstract.families.discrete.poisson import counts_at_log_rate
from probabstract.families.discrete.polya import beta_logits, log_polya_mass, paired
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.logarithms import log_ratio


class BetaNegativeBinomial(Distribution):
    """The number of successes before `n` failures, at a chance drawn from Beta(concentration1, concentration0).

    Its tail falls as the power −concentration0.
    """

    concentration1: Array = parameter(constraints.positive)
    concentration0: Array = parameter(constraints.positive)
    n: Array = parameter(constraints.positive)

    def _support(self) -> Constraint:
        return constraints.nonnegative_integer

    def _sample(self, key: Key, shape: Shape) -> Array:
        mixing, waiting, counting = random.split(key, 3)
        logits = beta_logits(mixing, self.concentration1, self.concentration0, shape)
        return counts_at_log_rate(counting, random.log_gamma(waiting, self.n, shape) + logits)

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        return numerical.draws_and_scores(self, key, shape)

    def _log_prob(self, x: Array) -> Array:
        concentration = paired(self.concentration1, self.concentration0)
        return log_polya_mass(paired(x, self.n), concentration) - log_ratio(x + self.n, self.n, x)

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        """Far out, where a sum would have to reach across all the floats, the upper one is a power of x."""
        a, b, n = self.concentration1, self.concentration0, self.n
        is_far = x * ops.finfo(x).eps > (1 + a + b) * (1 + n + b)
        log_factor = special.lgamma_ratio(a, b) + special.lgamma_ratio(n, b) - special.lgamma_ratio(1.0, b)
        far = numerical.both_tails(log_factor - b * ops.log(ops.where(is_far, x, ops.finfo(x).max)), False)
        near = self._summed_tails(ops.where(is_far, 0, x))
        return ops.where(is_far, far[0], near[0]), ops.where(is_far, far[1], near[1])

    def _summed_tails(self, x: Array) -> tuple[Array, Array]:
        a, b = self.concentration1, self.concentration0
        is_lower = ops.log(x + 0.5) < special.digamma(self.n) + special.digamma(a) - special.digamma(b)
        # The upper tail may reach past the largest float. It is that at b + 1, which does not, and one more term.
        summed = numerical.log_tail(BetaNegativeBinomial(a, ops.where(is_lower, b, b + 1), self.n), x, is_lower)
        upper = ops.logaddexp(summed, self._log_prob(x + 1) + ops.log1p(x) - ops.log(b))
        return numerical.both_tails(ops.where(is_lower, summed, upper), is_lower)

    def _above(self, order: int) -> Array:
        """How far concentration0 is above the order of a moment, and 1 where that moment is infinite."""
        return ops.where(self.concentration0 > order, self.concentration0 - order, 1)

    def _mean(self) -> Array:
        return ops.where(self.concentration0 > 1, self.n * self.concentration1 / self._above(1), ops.inf)

    def _variance(self) -> Array:
        a, rest = self.concentration1, self._above(1)
        finite = self.n * a / self._above(2) * (1 + self.n / rest) * (1 + a / rest)
        return ops.where(self.concentration0 > 2, finite, ops.inf)

    def _mode(self) -> Array:
        rise = ops.maximum(self.n - 1, 0) * ops.maximum(self.concentration1 - 1, 0)
        return ops.floor(rise / (self.concentration0 + 1))
