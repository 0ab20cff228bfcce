from probabstract import ops, random
from probabstract.families import numerical
from probabstract.families.discrete.beta_binomial import BetaBinomial
from probabstract.families.discrete.polya import log_polya_mass, log_polya_term
from probabstract.families.discrete.tallies import Tallies, likeliest_counts, multinomial
from probabstract.families.discrete.weights import covariance_of_choice, sum_of_others
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.random import Key


class DirichletMultinomial(Tallies):
    """A Multinomial whose probabilities are drawn from Dirichlet(concentration)."""

    concentration: Array = parameter(constraints.positive_vector)

    def _event_shape(self) -> Shape:
        return ops.shape(self.concentration)[-1:]

    def _sample(self, key: Key, shape: Shape) -> Array:
        mixing, counting = random.split(key)
        logits = random.log_gamma(mixing, ops.stop_gradient(self.concentration), (*shape, *self.event_shape))
        return multinomial(counting, self.total_count, ops.softmax(logits), shape)

    def _log_mass(self, x: Array) -> Array:
        return log_polya_mass(x, self.concentration)

    def _shares(self) -> Array:
        return self.concentration / ops.sum(self.concentration, -1, keepdims=True)

    def _spread(self) -> Array:
        """The covariance over that of a single trial."""
        weight = ops.sum(self.concentration, -1)
        return self.total_count * ((weight + self.total_count) / (weight + 1))

    def _mean(self) -> Array:
        return self.total_count[..., None] * self._shares()

    def _variance(self) -> Array:
        return self._spread()[..., None] * self._shares() * sum_of_others(self._shares())

    def _covariance(self) -> Array:
        return self._spread()[..., None, None] * covariance_of_choice(self._shares())

    def _mode(self) -> Array:
        """One more count in a category multiplies the mass by 1 + (concentration − 1) / (count + 1).

        So concentrations above 1 share the trials as a Multinomial's chances do. Without one, the largest takes all.
        """
        concentration = ops.stop_gradient(self.concentration)
        excess, largest = (
            ops.maximum(concentration - 1, 0),
            ops.one_hot(ops.argmax(concentration, -1), *self.event_shape),
        )
        weights = ops.where(ops.any(excess > 0, -1, keepdims=True), excess, largest)
        return likeliest_counts(ops.stop_gradient(self.total_count), weights / ops.sum(weights, -1, keepdims=True))

    def _entropy(self) -> Array:
        """Each negative binomial term of the mass depends on one count, which is BetaBinomial."""
        n, a = self.total_count[..., None], self.concentration
        weight = ops.sum(a, -1, keepdims=True)
        marginals = BetaBinomial(n, a, ops.maximum(sum_of_others(a), ops.finfo(a).eps ** 2 * a))
        terms = numerical.expectation(marginals, lambda k: log_polya_term(k, a, n, weight))
        return log_polya_term(n, weight, n, weight)[..., 0] - ops.sum(terms, -1)
