"""Distributions over a few ordered outcomes, worked out from a table of their probabilities."""

from probabstract import ops, random
from probabstract.families.discrete.odds import times_log
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def sum_before(x: Array) -> Array:
    """For each entry along the last axis, the sum of the earlier ones."""
    return ops.cumulative_sum(x, -1, include_initial=True)[..., :-1]


def sum_after(x: Array) -> Array:
    """For each entry along the last axis, the sum of the later ones."""
    return ops.flip(sum_before(ops.flip(x, -1)), -1)


def padded(x: Array, before: float | None = None, after: float | None = None) -> Array:
    """`x` with one more entry at the start or the end of its last axis, or at both."""
    first, last = [[] if end is None else [ops.full((*ops.shape(x)[:-1], 1), end)] for end in (before, after)]
    return ops.concat([*first, x, *last], -1)


def _running_logsumexp(terms: Array) -> Array:
    """The log of the running sum of exp(terms) along the last axis, in rounds that each double its reach."""
    reach = 1
    while reach < ops.shape(terms)[-1]:
        joined = ops.logaddexp(terms[..., reach:], terms[..., :-reach])
        terms, reach = ops.concat([terms[..., :reach], joined], -1), 2 * reach
    return terms


class Categories(Distribution):
    """A subclass gives `num_categories` and `_log_probs`. The outcomes are 0, 1, … unless it says otherwise."""

    @property
    def num_categories(self) -> int:
        raise NotImplementedError

    def _log_probs(self) -> Array:
        raise NotImplementedError

    def _probs(self) -> Array:
        return ops.exp(self._log_probs())

    def _outcomes(self) -> Array:
        return ops.arange(self.num_categories, dtype=float)

    def _position(self, x: Array) -> Array:
        """The position of the last outcome that is at most `x`."""
        return ops.astype(x, int)

    def _labelled(self, position: Array) -> Array:
        """The outcome at a position, as it is drawn."""
        raise NotImplementedError

    def _support(self) -> Constraint:
        return constraints.Interval(0, self.num_categories - 1, whole=True)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._labelled(random.categorical(key, self._probs(), shape))

    def _log_prob(self, x: Array) -> Array:
        return ops.pick_last(self._log_probs(), self._position(x))

    def _shares(self) -> tuple[Array, Array]:
        """The distribution and survival functions at each outcome. Each is exactly 1 where the other is 0."""
        probs = self._probs()
        below, above = ops.cumulative_sum(probs, -1), sum_after(probs)
        return ops.where(above < 0.25, 1 - above, below), ops.where(below < 0.25, 1 - below, above)

    def _cdf(self, x: Array) -> Array:
        return ops.pick_last(self._shares()[0], self._position(x))

    def _survival_function(self, x: Array) -> Array:
        return ops.pick_last(self._shares()[1], self._position(x))

    def _log_tail(self, x: Array, log_sums: Array, rest: Array) -> Array:
        table = ops.where(rest < 0.5, ops.log1p(-ops.where(rest < 0.5, rest, 0)), log_sums)
        return ops.pick_last(table, self._position(x))

    def _log_cdf(self, x: Array) -> Array:
        return self._log_tail(x, _running_logsumexp(self._log_probs()), self._shares()[1])

    def _log_survival_function(self, x: Array) -> Array:
        later = padded(self._log_probs()[..., 1:], after=-ops.inf)
        return self._log_tail(x, ops.flip(_running_logsumexp(ops.flip(later, -1)), -1), self._shares()[0])

    def _quantile(self, p: Array) -> Array:
        return ops.take(self._outcomes(), ops.sum(self._shares()[0] < p[..., None], -1))

    def _mean(self) -> Array:
        return ops.sum(self._probs() * self._outcomes(), -1)

    def _variance(self) -> Array:
        # Measured from the mode, so that the mean keeps its digits when the mode is nearly certain.
        probs, outcomes = self._probs(), self._outcomes()
        steps = outcomes - ops.take(outcomes, ops.argmax(probs, -1))[..., None]
        return ops.sum(probs * ops.square(steps - ops.sum(probs * steps, -1, keepdims=True)), -1)

    def _mode(self) -> Array:
        return self._labelled(ops.argmax(self._log_probs(), -1))

    def _entropy(self) -> Array:
        return -ops.sum(times_log(self._probs(), self._log_probs()), -1)
