"""Functions along axes. `axis=None` is every axis and `axis=()` is none."""

import builtins
import math
from collections.abc import Sequence

from probabstract.ops.creation import full
from probabstract.ops.dispatch import axis_index, axis_indices, converted, floated
from probabstract.ops.elementwise import negative, sqrt, square, subtract
from probabstract.ops.shapes import concat, expand_dims, moveaxis, reshape, shape
from probabstract.plugin import Array
from probabstract.runtime.arrays import dtype_of
from probabstract.runtime.dtypes import is_float
from probabstract.runtime.placement import Placement

Axes = int | Sequence[int] | None


def _reduce(name: str, place: Placement, x: Array, axis: Axes, keepdims: bool) -> Array:
    axes = axis_indices(axis, x.ndim)
    if not axes:
        return x
    result = place.run(getattr(place.backend, name), x, axes)
    return place.run(expand_dims, result, axes) if keepdims else result


def _countable(x: Array) -> tuple[Placement, Array]:
    place, x = converted(x)
    return place, x if is_float(place.backend.dtype_of(x)) else place.cast(x, place.integers)


def _not_empty(x: Array, axis: Axes) -> tuple[Placement, Array]:
    lengths = shape(x)
    if builtins.any(isinstance(lengths[one], int) and lengths[one] == 0 for one in axis_indices(axis, len(lengths))):
        raise ValueError(f"an empty axis has no largest or smallest element (shape {lengths}, axis {axis})")
    place, x = converted(x)
    return place, place.cast(x, place.integers) if dtype_of(x) == "bool" else x


def sum(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Booleans count as integers. The rounding error does not grow in proportion to the length."""
    return _reduce("sum", *_countable(x), axis, keepdims)


def prod(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return _reduce("prod", *_countable(x), axis, keepdims)


def max(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """NaN wins, ties share the gradient equally, and an empty axis is an error."""
    return _reduce("max", *_not_empty(x, axis), axis, keepdims)


def min(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """With the rules of `max`."""
    return negative(max(negative(x), axis, keepdims=keepdims))


def any(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    place, x = converted(x)
    return _reduce("any", place, place.cast(x, "bool"), axis, keepdims)


def all(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    place, x = converted(x)
    if isinstance(axis, tuple) and not axis:
        return place.cast(x, "bool")
    return place.run(lambda: ~any(~place.cast(x, "bool"), axis, keepdims=keepdims))


def _count(place: Placement, x: Array, axis: Axes) -> Array:
    lengths = shape(x)
    return place.floats(math.prod([lengths[one] for one in axis_indices(axis, x.ndim)]))


def mean(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    place, (x,) = floated((x,))
    return place.run(lambda: sum(x, axis, keepdims=keepdims) / _count(place, x, axis))


def var(x: Array, /, axis: Axes = None, *, correction: float = 0.0, keepdims: bool = False) -> Array:
    place, (x,) = floated((x,))
    squares = square(subtract(x, mean(x, axis, keepdims=True)))
    return place.run(lambda: sum(squares, axis, keepdims=keepdims) / (_count(place, x, axis) - correction))


def std(x: Array, /, axis: Axes = None, *, correction: float = 0.0, keepdims: bool = False) -> Array:
    return sqrt(var(x, axis, correction=correction, keepdims=keepdims))


def argmax(x: Array, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first NaN, else of the first largest element."""
    place, x = _not_empty(x, axis)
    axes = axis_indices(axis, x.ndim)
    flat, along = (reshape(x, -1), 0) if axis is None else (x, axes[0])
    result = place.cast(place.run(place.backend.argmax, flat, along), place.integers)
    return place.run(expand_dims, result, axes) if keepdims else result


def argmin(x: Array, /, axis: int | None = None, *, keepdims: bool = False) -> Array:
    """The position of the first NaN, else of the first smallest element."""
    return argmax(negative(x), axis, keepdims=keepdims)


def cumulative_sum(x: Array, /, axis: int | None = None, *, include_initial: bool = False) -> Array:
    place, x = _countable(x)
    if axis is None and x.ndim != 1:
        raise ValueError(f"cumulative_sum needs an axis for an array of shape {shape(x)}")
    axis = axis_index(axis or 0, x.ndim)
    if include_initial:
        lengths = shape(x)
        x = concat([full((*lengths[:axis], 1, *lengths[axis + 1 :]), 0, dtype=dtype_of(x), like=x), x], axis)
    return place.run(place.backend.cumulative_sum, x, axis)


def argsort(x: Array, /, axis: int = -1, *, descending: bool = False) -> Array:
    """Stable, with NaN last."""
    place, x = _countable(moveaxis(negative(x) if descending else x, axis, -1))
    order = place.run(place.backend.argsort, place.backend.stop_gradient(x))
    return moveaxis(place.cast(order, place.integers), -1, axis)


def searchsorted(x1: Array, x2: Array, /, *, side: str = "left") -> Array:
    """Where each of `x2` belongs in the sorted vector `x1`."""
    place, arrays = floated((x1, x2))
    found = place.run(place.backend.searchsorted, *[place.backend.stop_gradient(x) for x in arrays], side)
    return place.cast(found, place.integers)
