"""Mixtures whose component is chosen by a Categorical."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Self

from probabstract import ops
from probabstract.families import numerical, weighted
from probabstract.families.combinators.batch_broadcast import BatchBroadcast
from probabstract.families.combinators.mixing import Mixing
from probabstract.families.combinators.reweighting import shift_by_weights
from probabstract.families.combinators.supports import hull_of_last_axis
from probabstract.families.combinators.transformed import TransformedDistribution
from probabstract.families.discrete.categorical import Categorical
from probabstract.families.distribution import Distribution
from probabstract.families.numerical.pieces import Atoms, Pieces, Share, has_mass
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, part, placed
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.runtime.arrays import is_native
from probabstract.runtime.placement import Placement


class _Chosen(Mixing):
    reparameterize: bool = option(default=True, kw_only=True)

    _scores_any_value = True

    def _choice(self) -> Categorical:
        raise NotImplementedError

    def _check_count(self, count: Any) -> None:
        title, choice = type(self).__name__, self._choice()
        if not isinstance(choice, Categorical):
            raise TypeError(f"{title}: the component must be chosen by a Categorical, got {choice!r:.80}")
        if isinstance(count, int) and isinstance(choice.num_categories, int) and count != choice.num_categories:
            raise InvalidParameterError(f"{title}: there are {choice.num_categories} weights for {count} components")

    def _placed(self, place: Placement) -> Self:
        copy = super()._placed(place)
        if copy is not self and not any(is_native(value) for value in self._choice()._deciding_values()):
            object.__setattr__(copy, "reparameterize", False)  # plain numbers take no gradient
        return copy

    def _weights(self) -> Array:
        return self._choice().probs_parameter()

    def _log_weights(self) -> Array:
        return self._choice().logits_parameter()

    def _may_lack_weight(self) -> bool:
        return self._choice().probs is not None

    def _sample(self, key: Key, shape: Shape) -> Array:
        draws = self._choice()._nan_if_invalid(super()._sample(key, shape), len(self.event_shape))
        if not self.reparameterize or has_mass(self):
            return draws
        return draws + shift_by_weights(self, draws)

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        if self.event_shape or has_mass(self) or self._support() is constraints.real:
            return super()._sample_and_log_prob(key, shape)
        return numerical.draws_and_scores(self, key, shape)

    def posterior_marginal(self, observations: Array, name: str | None = None) -> Categorical:
        """The distribution of the component that each observation came from."""
        return Categorical(logits=self._log_joint(observations))

    @placed()
    def posterior_mode(self, observations: Array) -> Array:
        """The component that each observation most likely came from."""
        return ops.astype(ops.argmax(self._log_joint(observations), -1), "int32")

    @placed()
    def _log_joint(self, observations: Array) -> Array:
        return self._log_weights() + self._each(lambda one, x: one.log_prob(x), 0, ops.astype(observations, float))


class Mixture(_Chosen):
    """A draw from the one of `components` that `cat` chooses. They may be of different families.

    Gradients of draws are as for `MixtureSameFamily`.
    """

    cat: Categorical = part()
    components: Sequence[Distribution] = part()

    def _check(self) -> None:
        if not isinstance(self.components, tuple):
            raise TypeError("Mixture: components must be a list. MixtureSameFamily takes one batched distribution.")
        self._check_count(len(self.components))
        shapes = [one.event_shape for one in self.components]
        if any(shape != shapes[0] for shape in shapes):
            raise InvalidParameterError(f"Mixture: the components must have one event shape, got {shapes}")

    @property
    def num_components(self) -> int:
        return len(self.components)

    def _choice(self) -> Categorical:
        return self.cat

    def _components(self) -> Sequence[Distribution]:
        return self.components

    def _joined(self, shares: Sequence[Share]) -> Share:
        log_weights = ops.stack(ops.broadcast_arrays(*[log_weight for _, log_weight in shares]), -1)
        return _mixed_share(Mixture, [one for one, _ in shares], log_weights)


class MixtureSameFamily(_Chosen):
    """A mixture whose components lie along the last batch axis of one distribution.

    Continuous draws carry the gradients of their components. They also carry the weights', by way of the distribution
    function, unless `reparameterize` is False. Asking for that gradient is an error where it could not be unbiased.
    """

    mixture_distribution: Categorical = part()
    components_distribution: Distribution = part(event_ndims=1)

    def _check(self) -> None:
        batch = self.components_distribution.batch_shape
        if not batch:
            raise InvalidParameterError("MixtureSameFamily: components_distribution needs a batch axis of components")
        self._check_count(batch[-1])

    def _choice(self) -> Categorical:
        return self.mixture_distribution

    def _components(self) -> Sequence[Distribution]:
        return [self.components_distribution]

    def _each(self, measure: Callable[..., Array], rank: int, *values: Array) -> Array:
        axis = -1 - len(self._value_shape())
        return measure(self.components_distribution, *[ops.expand_dims(x, axis) for x in values])

    def _support(self) -> Constraint:
        return hull_of_last_axis(self.components_distribution._support(), len(self._value_shape()))

    def _pieces_with_atoms(self) -> Pieces:
        each, batch = self.components_distribution._as_pieces().weighted(self._log_weights()), self.batch_shape
        count = self._choice().num_categories

        def flattened(x: Array, length: int) -> Array:
            return ops.reshape(ops.broadcast_to(x, (*batch, count, length)), (*batch, count * length))

        atoms = [Atoms(*[flattened(x, ops.shape(group.points)[-1]) for x in group]) for group in each.atoms]
        shares = [_mixed_share(MixtureSameFamily, BatchBroadcast(one, count), weights) for one, weights in each.shares]
        return Pieces(atoms, shares)

    def _sample(self, key: Key, shape: Shape) -> Array:
        each = self.components_distribution
        if type(each) is TransformedDistribution and each.event_shape and _shares_its_map(each):
            of_bases = self._replaced({"components_distribution": each.distribution})  # which has the weights' gradient
            return each.bijector.forward(of_bases._draw(key, shape))
        return super()._sample(key, shape)

    def _draw_chosen(self, key: Key, chosen: Array) -> Array:
        components, shape = self.components_distribution, ops.shape(chosen)
        batch, axis = components.batch_shape, -1 - len(self.event_shape)
        if _is_made_of_scalars(components):
            firsts = ops.reshape(ops.arange(math.prod(batch[:-1])), batch[:-1]) * batch[-1]
            return components._members(batch, firsts + ops.astype(chosen, int), 0)._draw(key, shape)
        draws = components._draw(key, (*shape, batch[-1]))
        return ops.squeeze(ops.take_along_axis(draws, ops.expand_dims(chosen, tuple(range(axis, 0))), axis), axis)

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "MixtureSameFamily":
        """One step towards the best: the points are shared out between the present components."""
        rank, mixture, components = len(self.event_shape), self.mixture_distribution, self.components_distribution
        points = ops.expand_dims(x, tuple(range(weights.ndim + rank - x.ndim)))
        terms = components.log_prob(ops.expand_dims(ops.moveaxis(points, -1 - rank, 0), -1 - rank))
        shares = ops.softmax(ops.moveaxis(terms + mixture.logits_parameter(), 0, -1), -2)
        weights = ops.where(weights[..., None, :] > 0, weights[..., None, :] * shares, 0)
        x, floor = (one if one.ndim == 1 + rank else ops.expand_dims(one, -2 - rank) for one in (x, floor))
        probs = weighted.shares(ops.sum(weights, -1), mixture.probs_parameter())
        return self._replaced(
            {
                "mixture_distribution": mixture._replaced({"probs": probs, "logits": None}),
                "components_distribution": components._weighted_fit(x, weights, floor),  # type: ignore[attr-defined]
            }
        )


def _mixed_share(kind: Callable[[Categorical, Any], Distribution], components: Any, log_weights: Array) -> Share:
    total = ops.logsumexp(log_weights, -1)
    mixed = kind(Categorical(logits=ops.where(total[..., None] > -math.inf, log_weights, 0)), components)
    if mixed.has_atoms:
        raise mixed._missing("mode or entropy over several transformed counts")
    return Share(mixed, total)


def _shares_its_map(batch: TransformedDistribution) -> bool:
    return len(batch.bijector.batch_shape) <= batch._rank() - batch.bijector.forward_min_event_ndims


def _is_made_of_scalars(distribution: Distribution) -> bool:
    """Whether picking each draw's parameters costs less than drawing from every component."""
    fields = [field for field in distribution.table.values() if field.kind != "option"]
    return distribution._is_built_in() and all(one.kind == "parameter" and one.event_ndims == 0 for one in fields)
