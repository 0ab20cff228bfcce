from collections.abc import Callable

from probabstract import ops
from probabstract.families.combinators.wrapper import Wrapper
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, option, parameter
from probabstract.random import Key


class Masked(Wrapper):
    """The distribution, without the batch members where `validity_mask` is False.

    Those score 0 at any value, NaN included, have no entropy, and pass on no gradient. Their draws are
    `safe_sample_fn(distribution)`, or by default ordinary draws. Their tails and moments are the distribution's.
    """

    validity_mask: Array = parameter(constraints.boolean, conversion="keep kind")
    safe_sample_fn: Callable[[Distribution], Array] | None = option(default=None)

    def _kept(self, kept: Array, otherwise: Array, rank: int = 0) -> Array:
        return ops.where(
            ops.expand_dims(ops.astype(self.validity_mask, "bool"), tuple(range(-rank, 0))), kept, otherwise
        )

    def _log_prob(self, x: Array) -> Array:
        safe = self._kept(x, self._support().inner_point(x), len(self._value_shape()))
        return self._kept(self.distribution.log_prob(safe), 0)

    def _safe(self, draws: Array) -> Array:
        filler = draws if self.safe_sample_fn is None else self.safe_sample_fn(self.distribution)
        return self._kept(draws, ops.stop_gradient(ops.astype(filler, ops.dtype_of(draws))), len(self.event_shape))

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._safe(super()._sample(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        draws, log_prob = super()._sample_and_log_prob(key, shape)
        return self._safe(draws), self._kept(log_prob, 0)

    def _entropy(self) -> Array:
        return self._kept(super()._entropy(), 0)
