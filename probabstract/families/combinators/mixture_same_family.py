from probabstract import ops
from probabstract.families import weighted
from probabstract.families.discrete.categorical import Categorical
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import part
from probabstract.random import Key, split


class MixtureSameFamily(Distribution):
    """A mixture whose components lie along the last batch axis of one distribution."""

    mixture_distribution: Categorical = part()
    components_distribution: Distribution = part(event_ndims=1)

    def _event_shape(self) -> Shape:
        return self.components_distribution.event_shape

    def _sample(self, key: Key, shape: Shape) -> Array:
        choosing, drawing = split(key)
        count, rank = self.mixture_distribution.num_categories, len(self.event_shape)
        chosen = ops.expand_dims(self.mixture_distribution._draw(choosing, shape), tuple(range(-1 - rank, 0)))
        draws = self.components_distribution._draw(drawing, (*shape, count))
        return ops.squeeze(ops.take_along_axis(draws, chosen, -1 - rank), -1 - rank)

    def _log_prob(self, x: Array) -> Array:
        terms = self.components_distribution.log_prob(ops.expand_dims(x, -1 - len(self.event_shape)))
        return ops.logsumexp(self.mixture_distribution.logits_parameter() + terms, -1)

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
