"""The statistics of a distribution with atoms, from those atoms and from what is left without them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from probabstract import ops
from probabstract.ops import Array, Shape

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution


class Atoms(NamedTuple):
    """Points and their log masses, along the last axis. A point may be there twice, or have no mass."""

    points: Array
    log_masses: Array


class Share(NamedTuple):
    """A distribution that has only masses, too many to list, or only a density, and the log of its weight."""

    distribution: "Distribution"
    log_weight: Array


def has_mass(distribution: "Distribution") -> bool:
    """Whether single points have a chance of their own."""
    return distribution.has_atoms or distribution.support.is_discrete


def atom(point: Array, log_mass: Array) -> Atoms:
    return Atoms(ops.expand_dims(point, -1), ops.expand_dims(log_mass, -1))


def _average(log_masses: Array, values: Array) -> Array:
    """Along the first axis. An infinite value counts unless it has no mass at all."""
    is_finite = ops.isfinite(values)
    unbounded = ops.where(is_finite | (log_masses == -math.inf), 0, ops.stop_gradient(values))
    return ops.sum(ops.exp(log_masses) * ops.where(is_finite, values, 0) + unbounded, 0)


def _stacked(values: Sequence[Array], batch: Shape) -> list[Array]:
    return [ops.broadcast_to(ops.astype(value, float), batch)[None, ...] for value in values]


def _merged(points: Array, log_masses: Array) -> tuple[Array, Array, Array]:
    """Atoms along the first axis in order, and which is the last on its point. That one takes the mass of all there."""
    order = ops.argsort(points, 0)
    points, log_masses, reach = ops.take_along_axis(points, order, 0), ops.take_along_axis(log_masses, order, 0), 1
    while reach < ops.shape(points)[0]:
        earlier = ops.where(points[reach:, ...] == points[:-reach, ...], log_masses[:-reach, ...], -math.inf)
        log_masses = ops.concat([log_masses[:reach, ...], ops.logaddexp(log_masses[reach:, ...], earlier)])
        reach *= 2
    is_last = ops.concat([points[1:, ...] != points[:-1, ...], ops.ones_like(points[:1, ...], dtype="bool")])
    return points, ops.where(is_last, log_masses, -math.inf), is_last


class Pieces(NamedTuple):
    """A scalar distribution taken apart. It has at most one share of each kind."""

    atoms: Sequence[Atoms]
    shares: Sequence[Share]

    def weighted(self, log_weight: Array) -> "Pieces":
        return Pieces(
            [Atoms(points, log_masses + log_weight[..., None]) for points, log_masses in self.atoms],
            [Share(distribution, own + log_weight) for distribution, own in self.shares],
        )

    def _listed(self, batch: Shape) -> tuple[Array, Array]:
        """The points and log masses of all the atoms, along a new first axis."""
        groups = [
            [ops.moveaxis(x, -1, 0) for x in ops.broadcast_arrays(*group, ops.zeros((*batch, 1)))[:2]]
            for group in self.atoms or [atom(ops.zeros(()), ops.full((), -math.inf))]
        ]
        return ops.concat([points for points, _ in groups]), ops.concat([log_masses for _, log_masses in groups])

    def log_total(self, batch: Shape) -> Array:
        return ops.logsumexp(self._log_masses(batch), 0)

    def _log_masses(self, batch: Shape) -> Array:
        """Of each atom and then each share."""
        return ops.concat([self._listed(batch)[1], *_stacked([log_weight for _, log_weight in self.shares], batch)])

    def _means(self, batch: Shape) -> Array:
        return ops.concat([self._listed(batch)[0], *_stacked([one.mean() for one, _ in self.shares], batch)])

    def mean(self, batch: Shape) -> Array:
        return _average(self._log_masses(batch), self._means(batch))

    def variance(self, batch: Shape) -> Array:
        log_masses, means = self._log_masses(batch), self._means(batch)
        # Measured from the heaviest piece, so that the mean keeps its digits when that is nearly certain.
        finite = ops.where(ops.isfinite(means) & (log_masses > -math.inf), means, 0)
        steps = finite - ops.take_along_axis(finite, ops.argmax(log_masses, 0)[None, ...], 0)
        between = _average(log_masses, ops.square(steps - _average(log_masses, steps)))
        return sum([_average(*_stacked([weight, one.variance()], batch)) for one, weight in self.shares], between)

    def mode(self, whole: "Distribution") -> Array:
        """The atom or the mode of a share where `log_prob` is greatest, and of several the first."""
        peaks = _stacked([one.mode() for one, _ in self.shares], whole.batch_shape)
        points = ops.concat([self._listed(whole.batch_shape)[0], *peaks])
        fixed = ops.stop_gradient(points)
        heights = ops.where(ops.isnan(fixed), -math.inf, whole.log_prob(fixed))
        first = ops.argmin(ops.where(heights == ops.max(heights, 0), fixed, math.inf), 0)
        return ops.take_along_axis(points, first[None, ...], 0)[0, ...]

    def entropy(self, batch: Shape) -> Array:
        """The mean of −log mass at points that have one, and of −log density elsewhere."""
        points, log_masses, is_last = _merged(*self._listed(batch))
        total = 0.0
        for one, log_weight in self.shares:
            total = total + _average(*_stacked([log_weight, one.entropy() - log_weight], batch))
            if has_mass(one):  # what it has on an atom's point is counted with the atom
                own = ops.where(is_last, log_weight + one.log_prob(ops.stop_gradient(points)), -math.inf)
                total, log_masses = total + _average(own, own), ops.logaddexp(log_masses, own)
        return total - _average(log_masses, log_masses)
