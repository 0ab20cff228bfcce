from probabstract import ops, random
from probabstract.families.discrete.labels import Labels
from probabstract.families.discrete.weights import Weights, covariance_of_choice, sum_of_others
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key

FEW = 32
one_hot = constraints.Rule(
    "a vector of zeros with a single 1",
    1,
    lambda x: ops.all((x == 0) | (x == 1), -1) & (ops.sum(x, -1) == 1),
    lambda x: ops.astype(ops.arange(ops.shape(x)[-1]) == 0, float),
    whole=True,
)


class OneHotCategorical(Labels, Weights):
    """A vector with a 1 at the chosen category and 0 elsewhere."""

    def _event_shape(self) -> Shape:
        return (self.num_categories,)

    def _support(self) -> Constraint:
        return one_hot

    def _marked(self, position: Array) -> Array:
        count = self.num_categories
        if ops.peek(position) is not None and count <= FEW:  # eager code is slow to compare along a short axis
            return ops.take(self._labelled(ops.eye(count)), position, 0)
        return self._labelled(ops.one_hot(position, count))

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._marked(random.categorical(key, self._probs(), shape))

    def _log_prob(self, x: Array) -> Array:
        return self._log_chance(x)

    def _mean(self) -> Array:
        return self._probs()

    def _variance(self) -> Array:
        return self._probs() * sum_of_others(self._probs())

    def _covariance(self) -> Array:
        return covariance_of_choice(self._probs())

    def _mode(self) -> Array:
        return self._marked(ops.argmax(self._log_probs(), -1))

    def _entropy(self) -> Array:
        return -self._log_prob(self._probs())
