"""Symmetric families that are given by the distribution of their distance from the centre."""

from probabstract import ops
from probabstract.families.continuous.standard import LocationScale, Symmetric
from probabstract.families.continuous.standard.form import LOG_2
from probabstract.ops import Array, Shape
from probabstract.random import Key


class Bell(Symmetric):
    """A symmetric standard form with a shape parameter."""

    def log_beyond(self, distance: Array) -> Array:
        """log P(|Z| > distance), for a positive distance."""
        raise NotImplementedError

    def distance(self, beyond: Array) -> Array:
        """The distance that |Z| exceeds with the chance `beyond`, which is below 1."""
        raise NotImplementedError

    def draw_and_kernel(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        """Draws, and their `log_kernel`, which is finite even where a draw has overflowed."""
        raise NotImplementedError

    # At the centre |Z| has a kink, so there the tangent stands in for the sake of the gradient.

    def log_cdf(self, z: Array) -> Array:
        log_beyond = self.log_beyond(ops.where(z == 0, 1, ops.abs(z)))
        log_twice = ops.where(z < 0, log_beyond, ops.log1p(2 * ops.where(z == 0, z, 0) * self.peak()))
        return ops.where(z > 0, ops.log1p(-ops.exp(log_beyond) / 2), log_twice - LOG_2)

    def quantile(self, p: Array) -> Array:
        distance = self.distance(2 * ops.where(p < 0.5, p, ops.where(p > 0.5, 1 - p, 0.25)))
        tangent = (p - 0.5) / ops.where(p == 0.5, self.peak(), 1)
        return ops.where(p == 0.5, tangent, ops.where(p < 0.5, -distance, distance))

    def peak(self) -> Array:
        """The density at the centre."""
        return ops.exp(-self.log_normalizer)


class ScoredDraws(LocationScale):
    """A family whose standard form has `draw_and_kernel`."""

    @property
    def _standard(self) -> Bell:
        raise NotImplementedError

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        standard = self._standard
        z, log_kernel = standard.draw_and_kernel(key, shape)
        return self._x(z), log_kernel - (ops.log(self.scale) + standard.log_normalizer)
