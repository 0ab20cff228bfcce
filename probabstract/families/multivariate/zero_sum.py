import math
from typing import Any

from probabstract import ops, random
from probabstract.bijectors import ZeroSum
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class _GivenShape(Distribution):
    """Lets `event_shape` be a field."""

    event_shape: Any = ()

    def _event_shape(self) -> Shape:
        return self.event_shape


class ZeroSumNormal(_GivenShape):
    """Independent Normal(0, `scale`) entries, conditioned to sum to zero along each axis of `event_shape`.

    The density is per unit of volume in that subspace.
    """

    scale: Array = parameter(constraints.positive)
    event_shape: Any = option()

    def _check(self) -> None:
        shape = ops.as_shape(self.event_shape)
        if not shape or min(shape) < 1:
            raise InvalidParameterError(f"ZeroSumNormal: event_shape needs one or more positive lengths, got {shape}")
        object.__setattr__(self, "event_shape", shape)

    def _axes(self) -> tuple[int, ...]:
        return tuple(range(-len(self.event_shape), 0))

    def _support(self) -> Constraint:
        return ZeroSum(len(self.event_shape)).codomain

    def _freedom(self) -> int:
        return math.prod([length - 1 for length in self.event_shape])

    def _sample(self, key: Key, shape: Shape) -> Array:
        z = random.normal(key, (*shape, *self.event_shape))
        for axis in self._axes() * 2:  # the second pass removes the first one's rounding
            z = z - ops.mean(z, axis, keepdims=True)
        return ops.expand_dims(self.scale, self._axes()) * z

    def _log_prob(self, x: Array) -> Array:
        z = x / ops.expand_dims(self.scale, self._axes())
        return -0.5 * ops.sum(z * z, self._axes()) - self._freedom() * (ops.log(self.scale) + LOG_SQRT_2PI)

    def _mean(self) -> Array:
        return ops.zeros(self.event_shape)

    _mode = _mean

    def _stddev(self) -> Array:
        return ops.expand_dims(self.scale, self._axes()) * math.sqrt(self._freedom() / math.prod(self.event_shape))

    def _covariance(self) -> Array:
        rank = len(self.event_shape)
        result = ops.expand_dims(ops.square(self.scale), tuple(range(-2 * rank, 0)))
        for axis, length in enumerate(self.event_shape):
            spread = [length if other == axis else 1 for other in range(rank)]
            result = result * ops.reshape(ops.eye(length) - 1 / length, spread * 2)
        return result

    def _entropy(self) -> Array:
        return self._freedom() * (ops.log(self.scale) + (LOG_SQRT_2PI + 0.5))
