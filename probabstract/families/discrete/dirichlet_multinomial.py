from probabstract import ops, random
from probabstract.families.discrete.polya import log_polya_mass
from probabstract.families.discrete.tallies import Tallies, multinomial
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
