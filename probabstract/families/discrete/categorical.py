from probabstract import ops, random
from probabstract.families import weighted
from probabstract.families.discrete.labels import Labels
from probabstract.families.discrete.weights import Weights, sum_after
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def _running_logsumexp(terms: Array) -> Array:
    """The log of the running sum of exp(terms) along the last axis, in rounds that each double its reach."""
    reach = 1
    while reach < ops.shape(terms)[-1]:
        joined = ops.logaddexp(terms[..., reach:], terms[..., :-reach])
        terms, reach = ops.concat([terms[..., :reach], joined], -1), 2 * reach
    return terms


class Categorical(Labels, Weights):
    """One of the integers 0 to k − 1. Its weights lie along the last axis, and need not be normalised."""

    def _support(self) -> Constraint:
        return constraints.Interval(0, self.num_categories - 1, whole=True)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._labelled(random.categorical(key, self._probs(), shape))

    def _log_prob(self, x: Array) -> Array:
        return ops.pick_last(self._log_probs(), ops.astype(x, int))

    def _shares(self) -> tuple[Array, Array]:
        """The distribution and survival functions at each category, each exact where the other is 0."""
        probs = self._probs()
        below, above = ops.cumulative_sum(probs, -1), sum_after(probs)
        return ops.where(above < 0.25, 1 - above, below), ops.where(below < 0.25, 1 - below, above)

    def _log_shares(self) -> tuple[Array, Array]:
        log_probs = self._log_probs()
        later = ops.concat([log_probs[..., 1:], ops.full_like(log_probs[..., :1], -ops.inf)], -1)
        return _running_logsumexp(log_probs), ops.flip(_running_logsumexp(ops.flip(later, -1)), -1)

    def _cdf(self, x: Array) -> Array:
        return ops.pick_last(self._shares()[0], ops.astype(x, int))

    def _survival_function(self, x: Array) -> Array:
        return ops.pick_last(self._shares()[1], ops.astype(x, int))

    def _log_tail(self, x: Array, side: int) -> Array:
        rest = self._shares()[1 - side]
        table = ops.where(rest < 0.5, ops.log1p(-ops.where(rest < 0.5, rest, 0)), self._log_shares()[side])
        return ops.pick_last(table, ops.astype(x, int))

    def _log_cdf(self, x: Array) -> Array:
        return self._log_tail(x, 0)

    def _log_survival_function(self, x: Array) -> Array:
        return self._log_tail(x, 1)

    def _quantile(self, p: Array) -> Array:
        return ops.astype(ops.sum(self._shares()[0] < p[..., None], -1), float)

    def _mean(self) -> Array:
        return ops.sum(self._probs() * ops.arange(self.num_categories, dtype=float), -1)

    def _variance(self) -> Array:
        # Measured from the mode, so that the mean keeps its digits when that is nearly certain.
        probs = self._probs()
        steps = ops.astype(ops.arange(self.num_categories) - self._likeliest()[..., None], float)
        return ops.sum(probs * ops.square(steps - ops.sum(probs * steps, -1, keepdims=True)), -1)

    def _mode(self) -> Array:
        return self._labelled(self._likeliest())

    def _entropy(self) -> Array:
        return self._entropy_of_weights()

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "Categorical":
        return self._replaced({"probs": weighted.category_shares(x, weights, self._probs()), "logits": None})
