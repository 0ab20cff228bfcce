from typing import Any, Self

from probabstract import ops
from probabstract.families.combinators.wrapper import Wrapper
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, option


class BatchBroadcast(Wrapper):
    """The distribution, with its batch broadcast `with_shape` or exactly `to_shape`. New members are independent."""

    with_shape: Any = option(default=None)
    to_shape: Any = option(default=None, kw_only=True)

    def _name(self) -> str:
        return "to_shape" if self.with_shape is None else "with_shape"

    def _check(self) -> None:
        self._exactly_one("with_shape", "to_shape")
        shape, batch = ops.as_shape(getattr(self, self._name())), self.distribution.batch_shape
        object.__setattr__(self, self._name(), shape)
        if any(isinstance(length, int) and length < 0 for length in shape):
            raise InvalidParameterError(f"BatchBroadcast: {self._name()} cannot be negative, got {shape}")
        pairs = zip(batch[::-1], shape[::-1], strict=False)
        widens = len(batch) > len(shape) or any(isinstance(a, int) and a != 1 and b == 1 for a, b in pairs)
        if self.to_shape is not None and widens:
            raise InvalidParameterError(f"BatchBroadcast: the batch shape {batch} does not broadcast to {shape}")

    def _batch_shapes(self) -> list[tuple[str, Shape]]:
        return [*super()._batch_shapes(), (self._name(), getattr(self, self._name()))]

    def _members(self, batch: Shape, positions: Array, inner: int) -> Self:
        own = (*[1] * inner, *self.batch_shape)
        shape = (*ops.shape(positions), *own[len(own) - inner :])
        return super()._members(batch, positions, inner)._replaced({self._name(): shape})
