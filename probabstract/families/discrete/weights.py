"""The chances of several outcomes, given as `probs=` or as `logits=`."""

from collections.abc import Sequence

from probabstract import ops
from probabstract.families.discrete.categories import sum_after, sum_before
from probabstract.families.discrete.odds import log_of_chance, times_log
from probabstract.families.distribution import Distribution
from probabstract.ops import Array
from probabstract.ops.shapes import is_known
from probabstract.ops.stable import Exponentials, gradient_of_logits
from probabstract.parameters import constraints, parameter, placed
from probabstract.special.vectorised import sum_of_terms


def sum_of_others(x: Array) -> Array:
    """For each entry along the last axis, the sum of the rest. Subtracting it from the total would cancel."""
    return sum_before(x) + sum_after(x)


def covariance_of_choice(probs: Array) -> Array:
    """The covariance of a one-hot vector."""
    return ops.where(
        ops.eye(ops.shape(probs)[-1]) == 1, (probs * sum_of_others(probs))[..., None], -ops.outer(probs, probs)
    )


def are_alike(x: Array, y: Array) -> bool:
    """Whether they are known to have one shape. Slopes for each value then take no more room than the parameters."""
    return is_known((*ops.shape(x), *ops.shape(y))) and ops.shape(x) == ops.shape(y)


@ops.routine()
def _log_chance_at_logits(counts: Array, logits: Array) -> Array:
    each = Exponentials(logits, (logits.ndim - 1,))
    return sum_of_terms(times_log, counts, each.gaps) - ops.sum(counts, -1) * each.log_total()[..., 0]


def _slopes(wanted: Sequence[bool], _: Sequence[Array], counts: Array, logits: Array) -> list[Array]:
    return [
        ops.where((counts == 0) & ops.isinf(logits), 0, ops.log_softmax(logits)) if wanted[0] else None,
        gradient_of_logits(counts, ops.softmax(logits), (counts.ndim - 1,)) if wanted[1] else None,
    ]


_log_chance_at_logits.partials = _slopes


class Weights(Distribution):
    """A distribution with a weight for each of k outcomes along the last axis. The weights need not be normalised."""

    probs: Array = parameter(constraints.weights, default=None, kw_only=True)
    logits: Array = parameter(constraints.log_weights, default=None, kw_only=True)

    def _check(self) -> None:
        self._exactly_one("probs", "logits")

    @property
    def num_categories(self) -> int:
        return ops.shape(self.logits if self.probs is None else self.probs)[-1]

    @placed()
    def probs_parameter(self) -> Array:
        """The normalised probabilities."""
        return self._nan_if_invalid(self._probs(), 1)

    @placed()
    def logits_parameter(self) -> Array:
        """The normalised log probabilities. One that is -inf has a gradient of zero."""
        return self._nan_if_invalid(self._log_probs(), 1)

    def _probs(self) -> Array:
        return ops.softmax(self.logits) if self.probs is None else self.probs / ops.sum(self.probs, -1, keepdims=True)

    def _log_probs(self) -> Array:
        if self.probs is None:
            return ops.log_softmax(self.logits)
        probs = self._probs()
        is_large = probs > 0.75
        if ops.surely(~is_large):
            return log_of_chance(probs)
        rest = ops.sum(ops.where(is_large, 0, probs), -1, keepdims=True)
        return ops.where(is_large, ops.log1p(-ops.where(is_large, rest, 0)), log_of_chance(probs))

    def _log_chance(self, counts: Array) -> Array:
        """Σ count·log p, for one sequence of trials with so many of each outcome."""
        if self.probs is None and are_alike(counts, self.logits):
            return _log_chance_at_logits(counts, self.logits)
        return ops.sum(times_log(counts, self._log_probs()), -1)
