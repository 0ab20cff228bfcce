from collections.abc import Sequence

from probabstract import ops, special
from probabstract.families import numerical
from probabstract.families.discrete.binomial import Binomial
from probabstract.families.discrete.poisson import log_poisson_mass
from probabstract.families.discrete.tallies import Tallies, likeliest_counts, multinomial
from probabstract.families.discrete.weights import Weights, covariance_of_choice, sum_of_others
from probabstract.ops import Array, Shape
from probabstract.random import Key


@ops.routine()
def _log_multinomial_mass(log_chance: Array, x: Array, n: Array, probs: Array, log_probs: Array) -> Array:
    """`log_chance` plus the log number of orders. As Poisson counts given their sum, large totals do not cancel."""
    log_means = ops.log(ops.maximum(n, 1))[..., None] + log_probs
    spread = ops.sum(log_poisson_mass(x, n[..., None] * probs, log_means), -1) - special.log_poisson_term(n, n)
    return ops.where(ops.max(x, -1) == n, log_chance, spread)


def _slopes(
    wanted: Sequence[bool], outputs: Sequence[Array], _: Array, x: Array, n: Array, *tables: Array
) -> list[Array]:
    ones = ops.ones_like(outputs[0])
    in_counts = ones[..., None] * -special.digamma(x + 1) if wanted[1] else None
    return [ones, in_counts, ones * special.digamma(n + 1) if wanted[2] else None, None, None]


_log_multinomial_mass.partials = _slopes


class Multinomial(Tallies, Weights):
    """How many of `total_count` trials fall in each category. A vector with another total has no mass."""

    def _event_shape(self) -> Shape:
        return (self.num_categories,)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return multinomial(key, self.total_count, self._probs(), shape)

    def _log_mass(self, x: Array) -> Array:
        tables = [ops.stop_gradient(table) for table in (self._probs(), self._log_probs())]
        return _log_multinomial_mass(self._log_chance(x), x, self.total_count, *tables)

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
