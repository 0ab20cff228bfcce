from probabstract import ops, special
from probabstract.families import numerical
from probabstract.families.discrete.binomial import Binomial
from probabstract.families.discrete.odds import times_log
from probabstract.families.discrete.poisson import log_poisson_mass
from probabstract.families.discrete.tallies import Tallies, likeliest_counts, multinomial
from probabstract.families.discrete.weights import Weights, covariance_of_choice, sum_of_others
from probabstract.ops import Array, Shape
from probabstract.random import Key


class Multinomial(Tallies, Weights):
    """How many of `total_count` trials fall in each category. A vector with another total has no mass."""

    def _event_shape(self) -> Shape:
        return (self.num_categories,)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return multinomial(key, self.total_count, self._probs(), shape)

    def _log_mass(self, x: Array) -> Array:
        """Independent Poisson counts given their sum, a form that does not cancel at large totals."""
        n, log_probs = self.total_count, self._log_probs()
        log_means = None if self.logits is None else ops.log(ops.maximum(n, 1))[..., None] + log_probs
        spread = ops.sum(log_poisson_mass(x, self._mean(), log_means), -1) - special.log_poisson_term(n, n)
        is_lumped = ops.max(x, -1) == n
        if ops.surely(~is_lumped):
            return spread
        return ops.where(is_lumped, ops.sum(times_log(x, log_probs), -1), spread)

    def _mean(self) -> Array:
        return self.total_count[..., None] * self._probs()

    def _variance(self) -> Array:
        return self._mean() * sum_of_others(self._probs())

    def _covariance(self) -> Array:
        return self.total_count[..., None, None] * covariance_of_choice(self._probs())

    def _mode(self) -> Array:
        return likeliest_counts(ops.stop_gradient(self.total_count), ops.stop_gradient(self._probs()))

    def _entropy(self) -> Array:
        """Each Poisson term of the mass depends on one count, which is Binomial."""
        n, probs = self.total_count, self._probs()
        probs = ops.where(probs < 1e4 * ops.finfo(probs).smallest_normal, 0, probs)  # whose reciprocal would overflow
        marginals, means = Binomial(n[..., None], probs=ops.minimum(probs, 1)), n[..., None] * probs
        terms = numerical.expectation(marginals, lambda k: special.log_poisson_term(k, means))
        return special.log_poisson_term(n, n) - ops.sum(terms, -1)
