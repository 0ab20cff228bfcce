"""Shapes, and rearranging arrays."""

import math
import operator
from collections.abc import Sequence
from typing import Any

from probabstract.ops.dispatch import assembled, axis_index, axis_indices, converted, on_numbers, promoted
from probabstract.plugin import Array, Shape
from probabstract.runtime.arrays import is_native, peek, shape_of
from probabstract.runtime.settings import thread

_longer = on_numbers("maximum")


def shape(x: Array, /) -> Shape:
    """The shape as a tuple. Under a trace, a length that is not known yet is a scalar tensor."""
    place = thread.placement
    is_its_own = place is not None and isinstance(x, place.backend.array_types)
    return place.backend.shape(x) if is_its_own else shape_of(assembled(x))


def ndim(x: Array, /) -> int:
    """The number of axes, of neutral data too."""
    return len(shape(x))


def size(x: Array, /) -> Any:
    """The number of elements. Under a trace it may be a scalar tensor."""
    return math.prod(shape(x))


def as_shape(lengths: Any) -> Shape:
    """A shape given as an integer, a sequence or an array, as a tuple."""
    if not isinstance(lengths, (tuple, list)):
        if isinstance(lengths, int):
            return (lengths,)
        if len(shape_of(lengths)) == 1:
            return as_shape([lengths[axis] for axis in range(len(lengths))])
        lengths = [lengths]
    return tuple(lengths if is_known(lengths) else [_as_length(length) for length in lengths])


def _as_length(length: Any) -> Any:
    if not is_native(length):
        return length if isinstance(length, int) else operator.index(length)
    seen = peek(length)
    return length if seen is None else operator.index(seen)


def broadcast_shapes(*shapes: Shape) -> Shape:
    """The shape that all of these broadcast to. A length may be a scalar tensor, as from `shape`."""
    result: Shape = ()
    for other in shapes:
        if not other or not result or same_shape(other, result):
            result = result or tuple(other)
            continue
        lengths = [1] * (len(other) - len(result)) + list(result)
        for axis in range(-len(other), 0):
            a, b = lengths[axis], other[axis]
            if isinstance(a, int) and isinstance(b, int):
                if a != b and a != 1 and b != 1:
                    raise ValueError(f"the shapes {' and '.join(str(one) for one in shapes)} do not broadcast")
                lengths[axis] = b if a == 1 else a
            elif isinstance(a, int) or isinstance(b, int):
                known, unknown = (a, b) if isinstance(a, int) else (b, a)
                lengths[axis] = unknown if known == 1 else known
            else:
                lengths[axis] = _longer(a, b)
        result = tuple(lengths)
    return result


def same_shape(a: Shape, b: Shape) -> bool:
    """Whether two shapes are known to be equal."""
    return len(a) == len(b) and is_known((*a, *b)) and tuple(a) == tuple(b)


def is_known(lengths: Shape) -> bool:
    """Whether every length is a Python integer."""
    for length in lengths:  # noqa: SIM110, since `all` over a generator takes several times as long
        if not isinstance(length, int):
            return False
    return True


def reshape(x: Array, /, shape: Any) -> Array:
    place, x = converted(x)
    return place.run(place.backend.reshape, x, as_shape(shape))


def broadcast_to(x: Array, /, shape: Any) -> Array:
    place, x = converted(x)
    shape = as_shape(shape)
    return x if same_shape(place.backend.shape(x), shape) else place.run(place.backend.broadcast_to, x, shape)


def broadcast_arrays(*arrays: Array) -> list[Array]:
    place, _ = promoted(arrays)
    common = broadcast_shapes(*[shape(x) for x in arrays])
    return [place.run(broadcast_to, x, common) for x in arrays]


def expand_dims(x: Array, /, axis: int | Sequence[int] = 0) -> Array:
    """`x` with axes of length 1 at these positions of the result."""
    place, x = converted(x)
    rank = x.ndim + (1 if isinstance(axis, int) else len(axis))
    added = axis_indices(axis, rank)
    return place.run(lambda: x[tuple([None if one in added else slice(None) for one in range(rank)])]) if added else x


def squeeze(x: Array, /, axis: int | Sequence[int] | None = None) -> Array:
    """`x` without these axes, or by default without every axis that is known to have length 1."""
    lengths = shape(x)
    ones = [one for one, length in enumerate(lengths) if isinstance(length, int) and length == 1]
    dropped = ones if axis is None else axis_indices(axis, len(lengths))
    if any(one not in ones for one in dropped):
        raise ValueError(f"cannot squeeze axis {axis} of the shape {lengths}: its length is not 1")
    return reshape(x, [length for one, length in enumerate(lengths) if one not in dropped])


def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    place, x = converted(x)
    order = axis_indices(axes, x.ndim)
    return x if order == tuple(range(x.ndim)) else place.run(place.backend.permute_dims, x, order)


def moveaxis(x: Array, source: int, destination: int, /) -> Array:
    """`x` with one axis moved."""
    rank = ndim(x)
    order = [axis for axis in range(rank) if axis != axis_index(source, rank)]
    order.insert(axis_index(destination, rank), source)
    return permute_dims(x, order)


def matrix_transpose(x: Array, /) -> Array:
    return moveaxis(x, -1, -2)


def flip(x: Array, /, axis: int | Sequence[int] | None = None) -> Array:
    place, x = converted(x)
    for one in axis_indices(axis, x.ndim):
        x = place.run(place.backend.flip, x, one)
    return x


def concat(arrays: Sequence[Array], /, axis: int = 0) -> Array:
    place, arrays = promoted(arrays)
    return place.run(place.backend.concat, arrays, axis_index(axis, arrays[0].ndim))


def stack(arrays: Sequence[Array], /, axis: int = 0) -> Array:
    place, arrays = promoted(arrays)
    return place.run(place.backend.stack, arrays, axis_index(axis, arrays[0].ndim + 1))


def unstack(x: Array, /, axis: int = 0) -> tuple[Array, ...]:
    place, x = converted(moveaxis(x, axis, 0))
    return tuple(place.run(place.backend.unstack, x))
