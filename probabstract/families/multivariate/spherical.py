"""Distributions of unit vectors. Their densities are per unit of the sphere's surface."""

import math
from typing import NamedTuple

from probabstract import ops, random, special
from probabstract.families.discrete.weights import sum_of_others
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.events import needs_count, needs_length
from probabstract.families.multivariate.roots import squared_norm
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, option, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def log_area(dimension: int) -> float:
    """That of the unit sphere among vectors of this length."""
    return math.log(2) + dimension / 2 * math.log(math.pi) - math.lgamma(dimension / 2)


def unit(x: Array) -> Array:
    return x / ops.sqrt(squared_norm(x))[..., None]


class SphericalUniform(Distribution):
    """The uniform distribution over unit vectors of length `dimension`."""

    dimension: int = option()

    def _check(self) -> None:
        needs_count(self, "dimension")

    def _event_shape(self) -> Shape:
        return (self.dimension,)

    def _support(self) -> Constraint:
        return constraints.sphere

    def _sample(self, key: Key, shape: Shape) -> Array:
        return unit(random.normal(key, (*shape, self.dimension)))

    def _log_prob(self, x: Array) -> Array:
        return -self._entropy()

    def _mean(self) -> Array:
        return ops.zeros(self.dimension)

    def _variance(self) -> Array:
        return ops.ones(self.dimension) / self.dimension

    def _covariance(self) -> Array:
        return ops.eye(self.dimension) / self.dimension

    def _entropy(self) -> Array:
        return ops.asarray(log_area(self.dimension))


def _half_angle_squares(tangent: Array) -> tuple[Array, Array]:
    """sin²(θ/2) and cos²(θ/2), from tan(θ/2)."""
    far = 1 / (1 + tangent * tangent)
    return tangent * tangent * far, far


@ops.routine(fused=True)
def _tilted(axis: Array, tangent: Array, sideways: Array) -> Array:
    """The unit vector at the angle 2·atan(tangent) from `axis`, toward a direction among those across it."""
    near, far = _half_angle_squares(tangent)
    stretch = 2 * tangent * far / ops.sqrt(squared_norm(sideways))
    x = ops.concat([(far - near)[..., None], stretch[..., None] * sideways], -1)
    # A reflection takes the first coordinate axis to ∓axis, whichever is further from it.
    sign = ops.where(axis[..., :1] < 0, -1.0, 1.0)
    mirror = ops.concat([axis[..., :1] + sign, axis[..., 1:]], -1)
    return (sign * mirror / (1 + sign * axis[..., :1])) * ops.vecdot(mirror, x)[..., None] - sign * x


class AngleMoments(NamedTuple):
    """Moments of the angle θ between a draw and the mean direction."""

    cosine: Array
    """E cos θ."""
    versine: Array
    """E[1 − cos θ]."""
    along: Array
    """Var cos θ."""
    across: Array
    """E sin²θ."""


class Axial(Distribution):
    """A distribution that depends only on the angle θ from `mean_direction`, and is uniform at concentration 0."""

    mean_direction: Array = parameter(constraints.sphere)
    concentration: Array = parameter(constraints.nonnegative)

    def _half_tangent(self, key: Key, shape: Shape) -> Array:
        """Draws of tan(θ/2)."""
        raise NotImplementedError

    def _log_ratio(self, near: Array, far: Array) -> Array:
        """The log of the density over the uniform one, from sin²(θ/2) and cos²(θ/2)."""
        raise NotImplementedError

    def _mean_log_ratio(self) -> Array:
        raise NotImplementedError

    def _moments(self) -> AngleMoments:
        raise NotImplementedError

    def _check(self) -> None:
        needs_length(self, "mean_direction", 2)

    def _event_shape(self) -> Shape:
        return ops.shape(self.mean_direction)[-1:]

    def _support(self) -> Constraint:
        return constraints.sphere

    def _axis(self) -> Array:
        return unit(self.mean_direction)

    def _draw_with_tangent(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        first, second = random.split(key)
        tangent = self._half_tangent(first, shape)
        return _tilted(self._axis(), tangent, random.normal(second, (*shape, self.event_shape[0] - 1))), tangent

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._draw_with_tangent(key, shape)[0]

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        draws, tangent = self._draw_with_tangent(key, shape)
        return draws, self._log_ratio(*_half_angle_squares(tangent)) - log_area(*self.event_shape)

    def _log_prob(self, x: Array) -> Array:
        x, axis = unit(x), self._axis()
        return self._log_ratio(squared_norm(x - axis) / 4, squared_norm(x + axis) / 4) - log_area(*self.event_shape)

    def _mean(self) -> Array:
        return self._moments().cosine[..., None] * self._axis()

    def _mode(self) -> Array:
        return ops.where(self.concentration[..., None] > 0, self._axis(), ops.nan)

    def _spreads(self) -> tuple[Array, Array]:
        """The variance along the axis, and in each direction across it."""
        moments = self._moments()
        return moments.along[..., None], moments.across[..., None] / (self.event_shape[0] - 1)

    def _variance(self) -> Array:
        (along, across), squares = self._spreads(), ops.square(self._axis())
        return along * squares + across * sum_of_others(squares)

    def _covariance(self) -> Array:
        (along, across), axis = self._spreads(), self._axis()
        is_diagonal = ops.eye(*self.event_shape, dtype=ops.bool)
        return ops.where(is_diagonal, self._variance()[..., None], ops.outer((along - across) * axis, axis))

    def _entropy(self) -> Array:
        return log_area(*self.event_shape) - self._mean_log_ratio()


class PowerSpherical(Axial):
    """Unit vectors with density ∝ (1 + μ·x)^κ, for μ = `mean_direction` and κ = `concentration`.

    De Cao and Aziz (2020).
    """

    def _betas(self) -> tuple[Array, float]:
        """cos²(θ/2) is Beta with these concentrations."""
        half = (self.event_shape[0] - 1) / 2
        return self.concentration + half, half

    def _half_tangent(self, key: Key, shape: Shape) -> Array:
        (first, second), (a, b) = random.split(key), self._betas()
        return ops.exp((random.log_gamma(second, b, shape) - random.log_gamma(first, a, shape)) / 2)

    def _log_peak(self) -> Array:
        # lgamma(2b + κ) − lgamma(2b) − lgamma(b + κ) + lgamma(b), paired so that the smaller of b and κ is the step.
        b, kappa = self._betas()[1], self.concentration
        step, rest = ops.where(kappa < b, kappa, b), ops.where(kappa < b, b, kappa)
        return special.lgamma_ratio(b + rest, step) - special.lgamma_ratio(b, step)

    def _log_ratio(self, near: Array, far: Array) -> Array:
        power = ops.branch(
            near < far,
            lambda kappa, near, _: kappa * ops.log1p(-near),
            lambda kappa, _, far: special.xlogy(kappa, far),
            self.concentration,
            near,
            far,
        )
        return self._log_peak() + power

    def _mean_log_ratio(self) -> Array:
        return self._log_peak() - self.concentration * special.digamma_difference(*self._betas())

    def _moments(self) -> AngleMoments:
        a, b = self._betas()
        across = 4 * (a / (a + b)) * (b / (a + b + 1))
        return AngleMoments(self.concentration / (a + b), 2 * b / (a + b), across / (a + b), across)
