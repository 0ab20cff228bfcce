import math

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def joint_total(terms: Array, axes: tuple[int, ...]) -> Array:
    """A sum of log densities or entropies, in which one impossible part outweighs another's pole."""
    total = ops.sum(terms, axes)
    if ops.surely(~ops.isnan(total)):
        return total
    return ops.where(ops.isnan(total) & ~ops.any(ops.isnan(terms), axes), -ops.inf, total)


def covariance_or_variance(distribution: Distribution) -> Array:
    """With the event shape twice over, which for a scalar is no axes."""
    return distribution.covariance() if distribution.event_shape else distribution.variance()


def covariance_of_independent(each: Array, batch: Shape, members: Shape, event: Shape) -> Array:
    """The block-diagonal covariance of independent `members`, from `each` of the shape batch + members + 2·event."""
    count, size = math.prod(members), math.prod(event)
    blocks = ops.reshape(ops.broadcast_to(each, (*batch, *members, *event, *event)), (*batch, count, size, 1, size))
    full = ops.where(ops.eye(count)[:, None, :, None] == 1, blocks, 0)
    return ops.reshape(full, (*batch, *members, *event, *members, *event))


class Independent(Distribution):
    """The joint distribution of a batch: its last axes, by default all but the first, become event axes."""

    distribution: Distribution = part(event_ndims=lambda self: self._ndims())
    reinterpreted_batch_ndims: int | None = option(default=None)

    _scores_any_value = True

    def _ndims(self) -> int:
        count = self.reinterpreted_batch_ndims
        return max(len(self.distribution.batch_shape) - 1, 0) if count is None else int(count)

    def _check(self) -> None:
        batch = self.distribution.batch_shape
        if not 0 <= self._ndims() <= len(batch):
            raise InvalidParameterError(
                f"Independent: reinterpreted_batch_ndims must be from 0 to {len(batch)} "
                f"for the batch shape {batch}, got {self._ndims()}"
            )
        object.__setattr__(self, "reinterpreted_batch_ndims", self._ndims())  # slicing changes the rank

    def _joined_shape(self) -> Shape:
        batch = self.distribution.batch_shape
        return batch[len(batch) - self._ndims() :]

    def _total(self, terms: Array) -> Array:
        return joint_total(terms, tuple(range(-self._ndims(), 0)))

    def _event_shape(self) -> Shape:
        return (*self._joined_shape(), *self.distribution.event_shape)

    def _value_shape(self) -> Shape:
        return (*self._joined_shape(), *self.distribution._value_shape())

    def _support(self) -> Constraint:
        return constraints.Each(self.distribution._support(), self._ndims())

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self.distribution._draw(key, (*shape, *self._joined_shape()))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        draws, log_probs = self.distribution._draw_and_score(key, (*shape, *self._joined_shape()))
        return draws, self._total(log_probs)

    def _log_prob(self, x: Array) -> Array:
        return self._total(self.distribution.log_prob(x))

    def _mean(self) -> Array:
        return self.distribution.mean()

    def _variance(self) -> Array:
        return self.distribution.variance()

    def _stddev(self) -> Array:
        return self.distribution.stddev()

    def _covariance(self) -> Array:
        each, event = covariance_or_variance(self.distribution), self.distribution.event_shape
        return covariance_of_independent(each, self.batch_shape, self._joined_shape(), event)

    def _mode(self) -> Array:
        return self.distribution.mode()

    def _entropy(self) -> Array:
        return self._total(self.distribution.entropy())

    def _weighted_fit(self, x: Array, weights: Array, floor: Array) -> "Independent":
        rank = len(self.distribution.event_shape)
        x, floor = (ops.moveaxis(one, -1 - rank - self._ndims(), -1 - rank) for one in (x, floor))
        weights = ops.expand_dims(weights, tuple(range(-1 - self._ndims(), -1)))
        return self._replaced({"distribution": self.distribution._weighted_fit(x, weights, floor)})  # type: ignore[attr-defined]
