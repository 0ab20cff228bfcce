from collections.abc import Sequence

from probabstract import ops
from probabstract.families import weighted
from probabstract.families.discrete.categories import Categories
from probabstract.families.discrete.labels import Labels
from probabstract.families.discrete.weights import Weights
from probabstract.ops import Array
from probabstract.ops.shapes import is_known


@ops.routine(keeps_integers=True)
def _log_share_at(logits: Array, position: Array) -> Array:
    return _with_log_shares(logits, position)[0]


def _with_log_shares(logits: Array, position: Array) -> list[Array]:
    logs = ops.log_softmax(logits)
    return [ops.pick_last(logs, position), logs]


def _slopes(wanted: Sequence[bool], outputs: Sequence[Array], logits: Array, position: Array) -> list[Array]:
    is_own = position[..., None] == ops.arange(ops.shape(logits)[-1])
    return [ops.where(is_own, -ops.expm1(outputs[0])[..., None], -ops.exp(outputs[1])), None]


_log_share_at.gradient(_with_log_shares, _slopes)


class Categorical(Labels, Weights, Categories):
    """One of the integers 0 to k − 1. Its weights lie along the last axis, and need not be normalised."""

    def _log_prob(self, x: Array) -> Array:
        is_one_for_each = (
            self.logits is not None
            and is_known((*ops.shape(x), *self.batch_shape))
            and ops.shape(x) == self.batch_shape
        )
        return _log_share_at(self.logits, self._position(x)) if is_one_for_each else super()._log_prob(x)

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "Categorical":
        return self._replaced({"probs": weighted.category_shares(x, weights, self._probs()), "logits": None})
