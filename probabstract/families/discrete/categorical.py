from collections.abc import Sequence

from probabstract import ops
from probabstract.families import weighted
from probabstract.families.discrete.categories import Categories
from probabstract.families.discrete.labels import Labels
from probabstract.families.discrete.odds import times_log
from probabstract.families.discrete.weights import Weights, are_alike
from probabstract.ops import Array
from probabstract.ops.stable import Exponentials


@ops.routine(keeps_integers=True)
def _log_share_at(logits: Array, position: Array) -> Array:
    return _against_others(logits, position)[0]


def _against_others(logits: Array, position: Array) -> list[Array]:
    """The log share, the other outcomes' terms, their sum, and that of all. Apart, a share near 1 loses nothing."""
    each = Exponentials(logits, (logits.ndim - 1,))
    terms = each.terms * ops.astype(position[..., None] != ops.arange(ops.shape(logits)[-1]), float)
    own, others = ops.pick_last(logits, position) - each.peak[..., 0], ops.sum(terms, -1)
    total_less_one = others + (ops.exp(own) - 1)
    return [own - ops.log1p(total_less_one), terms, others, 1 + total_less_one]


def _slopes(wanted: Sequence[bool], outputs: Sequence[Array], logits: Array, position: Array) -> list[Array]:
    (_, terms, others, total), is_own = outputs, position[..., None] == ops.arange(ops.shape(logits)[-1])
    return [ops.where(is_own, (others / total)[..., None], terms * (-1 / total)[..., None]), None]


_log_share_at.gradient(_against_others, _slopes)


@ops.routine()
def _entropy_at(logits: Array) -> Array:
    """As the sum of two terms that are not negative."""
    each = Exponentials(logits, (logits.ndim - 1,))
    log_total = each.log_total()[..., 0]
    return log_total - ops.sum(times_log(each.terms, each.gaps), -1) * ops.exp(-log_total)


def _entropy_slopes(wanted: Sequence[bool], outputs: Sequence[Array], logits: Array) -> list[Array]:
    return [-times_log(ops.softmax(logits), ops.log_softmax(logits) + outputs[0][..., None])]


_entropy_at.partials = _entropy_slopes


class Categorical(Labels, Weights, Categories):
    """One of the integers 0 to k − 1. Its weights lie along the last axis, and need not be normalised."""

    def _log_prob(self, x: Array) -> Array:
        if self.probs is None and are_alike(x, self.logits[..., 0]):
            return _log_share_at(self.logits, self._position(x))
        return super()._log_prob(x)

    def _entropy(self) -> Array:
        return _entropy_at(self.logits) if self.probs is None else super()._entropy()

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "Categorical":
        return self._replaced({"probs": weighted.category_shares(x, weights, self._probs()), "logits": None})
