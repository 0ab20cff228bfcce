"""Maps that move entries about."""

import math
from collections.abc import Sequence

from probabstract import ops
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.linear import AlongAxis, KeepsVolume
from probabstract.ops import Array, Shape
from probabstract.parameters import option


def _keep_order(owner: Bijector, name: str, given: Sequence[int]) -> None:
    """Store a permutation as a tuple, which compiled code can be specialised to."""
    order = ops.as_shape(given)
    if sorted(order) != list(range(len(order))):
        raise ValueError(f"{type(owner).__name__}: {name} must hold each of 0 to {len(order) - 1} once, got {order}")
    object.__setattr__(owner, name, order)


def _undone(order: Sequence[int]) -> list[int]:
    return [position for _, position in sorted([(source, position) for position, source in enumerate(order)])]


class Permute(AlongAxis):
    """y[i] = x[permutation[i]], along `axis`."""

    permutation: Sequence[int] = option()
    axis: int = option(default=-1)

    def _check(self) -> None:
        super()._check()
        _keep_order(self, "permutation", self.permutation)

    def _forward(self, x: Array) -> Array:
        return ops.take(x, list(self.permutation), self.axis)

    def _inverse(self, y: Array) -> Array:
        return ops.take(y, _undone(self.permutation), self.axis)

    def _forward_event_shape(self, shape: Shape) -> Shape:
        length = len(self.permutation)
        self._require(shape[self.axis] == length, f"a length of {length} on axis {self.axis}", shape)
        return shape


class Transpose(KeepsVolume):
    """The last axes in the order `perm`, or the last `rightmost_transposed_ndims` of them reversed."""

    perm: Sequence[int] | None = option(default=None)
    rightmost_transposed_ndims: int | None = option(default=None)

    def _check(self) -> None:
        self._exactly_one("perm", "rightmost_transposed_ndims")
        if self.perm is not None:
            _keep_order(self, "perm", self.perm)

    def _order(self) -> Sequence[int]:
        return list(range(self.rightmost_transposed_ndims or 0))[::-1] if self.perm is None else self.perm

    @property
    def forward_min_event_ndims(self) -> int:
        return len(self._order())

    def _forward(self, x: Array) -> Array:
        return ops.permute_dims(x, _reordered(tuple(range(x.ndim)), self._order()))

    def _inverse(self, y: Array) -> Array:
        return ops.permute_dims(y, _reordered(tuple(range(y.ndim)), _undone(self._order())))

    def _forward_event_shape(self, shape: Shape) -> Shape:
        return _reordered(shape, self._order())

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        return _reordered(shape, _undone(self._order()))


def _reordered(items: Shape, order: Sequence[int]) -> Shape:
    kept = len(items) - len(order)
    return (*items[:kept], *[items[kept + axis] for axis in order])


class Reshape(KeepsVolume):
    """Events of the shape `event_shape_in` as events of the shape `event_shape_out`. Each may hold one −1."""

    event_shape_out: Sequence[int] = option()
    event_shape_in: Sequence[int] = option(default=(-1,))

    def _check(self) -> None:
        for name in ("event_shape_out", "event_shape_in"):
            shape = ops.as_shape(getattr(self, name))
            if shape.count(-1) > 1 or any(length < -1 for length in shape):
                raise ValueError(f"Reshape: {name} must be lengths, of which one may be -1, got {shape}")
            object.__setattr__(self, name, shape)
        if -1 not in self.event_shape_in:
            self._forward_event_shape(tuple(self.event_shape_in))

    @property
    def forward_min_event_ndims(self) -> int:
        return len(self.event_shape_in)

    @property
    def inverse_min_event_ndims(self) -> int:
        return len(self.event_shape_out)

    def _forward(self, x: Array) -> Array:
        return ops.reshape(x, self._forward_event_shape(ops.shape(x)))

    def _inverse(self, y: Array) -> Array:
        return ops.reshape(y, self._inverse_event_shape(ops.shape(y)))

    def _forward_event_shape(self, shape: Shape) -> Shape:
        return self._reshaped(shape, self.event_shape_in, self.event_shape_out)

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        return self._reshaped(shape, self.event_shape_out, self.event_shape_in)

    def _reshaped(self, shape: Shape, old: Sequence[int], new: Sequence[int]) -> Shape:
        kept = len(shape) - len(old)
        for length, wanted in zip(shape[kept:], old, strict=True):
            self._require(wanted == -1 or length == wanted, f"events of the shape {old}", shape)
        size, fixed = math.prod(shape[kept:]), abs(math.prod(new))
        self._require(size % fixed == 0 if -1 in new else size == fixed, f"events that fill the shape {new}", shape)
        return (*shape[:kept], *[size // fixed if length == -1 else length for length in new])
