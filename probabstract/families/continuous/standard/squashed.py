"""Sigmoids of a symmetric standard form, whose moments have no closed form."""

from probabstract import ops
from probabstract.families.continuous.logistic import LOGISTIC
from probabstract.families.continuous.standard.quadrature import LONG_RULE
from probabstract.families.continuous.standard.warped import Warped
from probabstract.ops import Array

_AROUND_PEAK = (-40.0, -10.0, -4.0, 0.0, 4.0, 10.0, 20.0, 40.0)
_AROUND_BEND = (-40.0, -5.0, 0.0, 5.0, 40.0)
_AFTER_BEND = (1.0, 5.0, 40.0)


class Squashed(Warped):
    """X = sigmoid(centre + spread·Z). It is integrated over z, since x rounds much of the mass to 1."""

    def _centre_and_spread(self) -> tuple[Array, Array]:
        raise NotImplementedError

    def _x(self, z: Array) -> Array:
        centre, spread = self._centre_and_spread()
        return ops.sigmoid(centre + spread * z)

    def _log_stretch(self, z: Array) -> Array:
        centre, spread = self._centre_and_spread()
        return ops.log(spread) + LOGISTIC.log_kernel(centre + spread * z)

    def _nodes(self) -> tuple[Array, Array, Array]:
        """The centre, mirrored to below 0, with steps from it and their weights along a new last axis.

        The panels follow both the peak of the density and the bend of the sigmoid.
        """
        centre, spread = [one[..., None] for one in ops.broadcast_arrays(*self._centre_and_spread())]
        centre = ops.where(centre > 0, -centre, centre)
        bend = -centre / spread
        edges = [
            ops.zeros_like(bend) + ops.asarray(_AROUND_PEAK),
            bend + ops.asarray(_AROUND_BEND) / spread,
            bend + ops.asarray(_AFTER_BEND),
        ]
        ordered = ops.sort(ops.stop_gradient(ops.clip(ops.concat(edges, -1), -40, 800)))[..., None]
        starts, widths = ordered[..., :-1, :], ordered[..., 1:, :] - ordered[..., :-1, :]
        flat = (*ops.shape(bend)[:-1], (ops.shape(ordered)[-2] - 1) * len(LONG_RULE[0]))
        z = ops.reshape(starts + widths * ops.asarray(LONG_RULE[0]), flat)
        density = ops.exp(self._standard.log_kernel(z) - self._standard.log_normalizer)
        return centre, spread * z, density * ops.reshape(widths * ops.asarray(LONG_RULE[1]), flat)

    def _mean(self) -> Array:
        centre, steps, weights = self._nodes()
        mean = ops.sum(weights * ops.sigmoid(centre + steps), -1)
        return ops.where(self._centre_and_spread()[0] > 0, 1 - mean, mean)

    def _variance(self) -> Array:
        centre, steps, weights = self._nodes()
        side = ops.where(steps > 0, 1.0, -1.0)
        # sigmoid(centre + step) − sigmoid(centre), as a product.
        gaps = -side * ops.sigmoid(side * (centre + steps)) * ops.sigmoid(-side * centre) * ops.expm1(-side * steps)
        return ops.sum(weights * gaps * gaps, -1) - ops.sum(weights * gaps, -1) ** 2

    def _entropy(self) -> Array:
        centre, steps, weights = self._nodes()
        log_slope = ops.sum(weights * LOGISTIC.log_kernel(centre + steps), -1)
        return self._standard.entropy + ops.log(self._centre_and_spread()[1]) + log_slope
