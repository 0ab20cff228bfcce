import math

from probabstract import ops
from probabstract.families.discrete.discrete_uniform import uniform_below
from probabstract.families.discrete.odds import log_of_chance
from probabstract.families.discrete.steps import rank_among
from probabstract.families.distribution import Distribution
from probabstract.families.numerical.pieces import Atoms, Pieces
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Empirical(Distribution):
    """Equally likely `samples`, whose axes are the batch, one along the samples, and `event_ndims` of the event."""

    samples: Array = parameter(
        constraints.real, event_ndims=lambda self: self.event_ndims + 1, trainable=False, conversion="keep kind"
    )
    event_ndims: int = option(default=0)

    _has_several_modes = True

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return "float" in ops.dtype_of(self.samples)

    def _check(self) -> None:
        shape = ops.shape(self.samples)
        if not 0 <= self.event_ndims < len(shape) or (isinstance(self._count(), int) and self._count() == 0):
            raise InvalidParameterError(
                f"Empirical: samples needs an axis of one or more samples before {self.event_ndims} event axes, "
                f"got shape {shape}"
            )

    def _axis(self) -> int:
        return -1 - self.event_ndims

    def _count(self) -> int:
        return ops.shape(self.samples)[self._axis()]

    def _values(self) -> Array:
        return ops.astype(self.samples, float)

    def _event_shape(self) -> Shape:
        shape = ops.shape(self.samples)
        return shape[len(shape) - self.event_ndims :]

    def _support(self) -> Constraint:
        values = ops.stop_gradient(self._values())
        span = constraints.Interval(
            ops.min(values, self._axis()), ops.max(values, self._axis()), whole=not self.has_atoms
        )
        return constraints.Each(span, self.event_ndims) if self.event_ndims else span

    def _pieces_with_atoms(self) -> Pieces:
        return Pieces([Atoms(self._values(), self._log_fraction(ops.ones((1,))))], [])

    def _at(self, position: Array) -> Array:
        """The sample of each batch member at a position."""
        members = ops.reshape(ops.arange(math.prod(self.batch_shape)), self.batch_shape)
        return ops.take(ops.reshape(self.samples, (-1, *self.event_shape)), members * self._count() + position, 0)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._at(ops.astype(uniform_below(key, ops.astype(self._count(), float), shape), int))

    def _at_most(self, x: Array) -> Array:
        if self.samples.ndim == 1:
            return ops.astype(ops.searchsorted(ops.sort(self._values()), x, side="right"), float)
        return ops.astype(ops.sum(self._values() <= x[..., None], -1), float)

    def _equal_to(self, x: Array) -> Array:
        if self.samples.ndim == 1:
            ordered = ops.sort(self._values())
            return ops.astype(ops.searchsorted(ordered, x, side="right") - ops.searchsorted(ordered, x), float)
        is_equal = ops.all(self._values() == ops.expand_dims(x, self._axis()), tuple(range(-self.event_ndims, 0)))
        return ops.astype(ops.sum(is_equal, -1), float)

    def _repeats(self) -> Array:
        """How often each sample occurs, along the first axis."""
        return self._equal_to(ops.moveaxis(self._values(), self._axis(), 0))

    def _log_fraction(self, part: Array) -> Array:
        count = ops.astype(self._count(), float)
        return ops.where(2 * part > count, ops.log1p((part - count) / count), log_of_chance(part / count))

    def _log_prob(self, x: Array) -> Array:
        return self._log_fraction(self._equal_to(x))

    def _cdf(self, x: Array) -> Array:
        return self._at_most(x) / ops.astype(self._count(), float)

    def _survival_function(self, x: Array) -> Array:
        count = ops.astype(self._count(), float)
        return (count - self._at_most(x)) / count

    def _log_cdf(self, x: Array) -> Array:
        return self._log_fraction(self._at_most(x))

    def _log_survival_function(self, x: Array) -> Array:
        return self._log_fraction(ops.astype(self._count(), float) - self._at_most(x))

    def _quantile(self, p: Array) -> Array:
        return ops.pick_last(ops.sort(self._values()), ops.astype(rank_among(ops.astype(self._count(), float), p), int))

    def _mean(self) -> Array:
        return ops.mean(self._values(), self._axis())

    def _variance(self) -> Array:
        return ops.var(self._values(), self._axis())

    def _covariance(self) -> Array:
        if self.event_ndims != 1:
            raise self._missing("covariance, as its events are not vectors")
        centred = self._values() - self._mean()[..., None, :]
        return ops.matmul(ops.matrix_transpose(centred), centred) / ops.astype(self._count(), float)

    def _mode(self) -> Array:
        return self._at(ops.argmax(self._repeats(), 0))

    def _entropy(self) -> Array:
        return -ops.mean(self._log_fraction(self._repeats()), 0)
