"""What all finite mixtures share."""

from collections.abc import Callable, Sequence

from probabstract import ops, random
from probabstract.families.combinators.supports import hull
from probabstract.families.distribution import Distribution
from probabstract.families.numerical.pieces import Pieces, Share, has_mass
from probabstract.ops import Array, Shape
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def _log_sum(log_terms: Array) -> Array:
    """`ops.logsumexp` along the last axis, without the costly care for a result near 0 that `_log_share` takes."""
    top = ops.stop_gradient(ops.max(log_terms, -1, keepdims=True))
    gaps = log_terms - top
    gaps = gaps if ops.surely(ops.isfinite(top)) else ops.where(ops.isfinite(top), gaps, 0)
    return top[..., 0] + ops.log(ops.sum(ops.exp(gaps), -1))


class Mixing(Distribution):
    """A weighted sum of distributions. A subclass gives the weights, and the components or else `_each`."""

    _has_several_modes = True

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        parts = self._components()
        return any(has_mass(one) for one in parts) and not all(one.support.is_discrete for one in parts)

    def _weights(self) -> Array:
        raise NotImplementedError

    def _log_weights(self) -> Array:
        raise NotImplementedError

    def _may_lack_weight(self) -> bool:
        """Whether the weights are given as probabilities, so that one of 0 has a gradient that its logarithm lacks."""
        raise NotImplementedError

    def _components(self) -> Sequence[Distribution]:
        raise NotImplementedError

    def _each(self, measure: Callable[..., Array], rank: int, *values: Array) -> Array:
        """`measure(component, *values)`, which has `rank` event axes, for each component along an axis before those."""
        return ops.stack(ops.broadcast_arrays(*[measure(one, *values) for one in self._components()]), -1 - rank)

    def _event_shape(self) -> Shape:
        return self._components()[0].event_shape

    def _value_shape(self) -> Shape:
        return self._components()[0]._value_shape()

    def _support(self) -> Constraint:
        return hull([one._support() for one in self._components()], len(self._value_shape()))

    def _pieces_with_atoms(self) -> Pieces:
        log_weights = ops.unstack(ops.moveaxis(self._log_weights(), -1, 0))
        each = [one._as_pieces().weighted(weight) for one, weight in zip(self._components(), log_weights, strict=True)]
        shares = [share for pieces in each for share in pieces.shares]
        kinds = [[one for one in shares if has_mass(one.distribution) == kind] for kind in (True, False)]
        joined = [alike[0] if len(alike) == 1 else self._joined(alike) for alike in kinds if alike]
        return Pieces([atoms for pieces in each for atoms in pieces.atoms], joined)

    def _joined(self, shares: Sequence[Share]) -> Share:
        """Shares of one kind from several components, as one."""
        raise NotImplementedError

    def _sample(self, key: Key, shape: Shape) -> Array:
        choosing, drawing = random.split(key)
        return self._draw_chosen(drawing, random.categorical(choosing, self._weights(), shape))

    def _draw_chosen(self, key: Key, chosen: Array) -> Array:
        """A draw from each of the `chosen` components."""
        shape, chosen = ops.shape(chosen), ops.expand_dims(chosen, tuple(range(-len(self.event_shape), 0)))
        draws = [one._draw(random.fold_in(key, index), shape) for index, one in enumerate(self._components())]
        kept = draws[0]
        for index in range(1, len(draws)):
            kept = ops.where(chosen == index, draws[index], kept)
        return kept

    def _log_mixed(self, log_terms: Array) -> Array:
        """log Σ weight · exp(term)."""
        total, weights = _log_sum(self._log_weights() + log_terms), self._weights()
        if not self._may_lack_weight() or ops.surely(weights > 0):
            return total
        is_counted = (weights == 0) & ops.isfinite(total)[..., None]
        gaps = ops.where(is_counted, log_terms, -ops.inf) - ops.where(is_counted, total[..., None], 0)
        return total + ops.log1p(ops.sum(weights * ops.exp(ops.minimum(gaps, ops.finfo(total).bits)), -1))

    def _log_prob(self, x: Array) -> Array:
        return self._log_mixed(self._each(lambda one, x: one.log_prob(x), 0, x))

    def _averaged(self, terms: Array, rank: int = 0) -> Array:
        """The weighted sum, to which a component without weight adds nothing even if its term is not finite."""
        weights = ops.expand_dims(self._weights(), tuple(range(-rank, 0)))
        return ops.sum(weights * ops.where((weights == 0) & ~ops.isfinite(terms), 0, terms), -1 - rank)

    def _survival_function(self, x: Array) -> Array:
        shares = self._each(lambda one, x: one.survival_function(x), 0, x)
        return self._averaged(shares) / self._averaged(ops.ones_like(shares))  # so that rounding cannot pass 1

    def _log_share(self, log_shares: Array) -> Array:
        short = self._averaged(ops.expm1(log_shares))
        return ops.where(short > -0.5, ops.log1p(ops.where(short > -0.5, short, 0)), self._log_mixed(log_shares))

    def _log_cdf(self, x: Array) -> Array:
        return self._log_share(self._each(lambda one, x: one.log_cdf(x), 0, x))

    def _log_survival_function(self, x: Array) -> Array:
        return self._log_share(self._each(lambda one, x: one.log_survival_function(x), 0, x))

    def _means(self) -> Array:
        return self._each(lambda one: one.mean(), len(self.event_shape))

    def _mean(self) -> Array:
        return self._averaged(self._means(), len(self.event_shape))

    def _offsets(self) -> Array:
        """Each component's mean less the mixture's, or 0 where that is infinite and so is the spread."""
        rank, means = len(self.event_shape), self._means()
        finite = ops.where(ops.isinf(means), 0, means)
        return finite - ops.expand_dims(self._averaged(finite, rank), -1 - rank)

    def _variance(self) -> Array:
        rank = len(self.event_shape)
        return self._averaged(self._each(lambda one: one.variance(), rank) + ops.square(self._offsets()), rank)

    def _covariance(self) -> Array:
        if len(self.event_shape) != 1:
            raise self._missing("covariance, as its events are not vectors")
        offsets = self._offsets()
        return self._averaged(self._each(lambda one: one.covariance(), 2) + ops.outer(offsets, offsets), 2)
