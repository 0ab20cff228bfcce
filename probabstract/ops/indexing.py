"""Picking elements by position."""

from collections.abc import Callable
from typing import Any

from probabstract.ops import reductions
from probabstract.ops.creation import arange
from probabstract.ops.dispatch import assembled, axis_index, converted
from probabstract.ops.elementwise import clip, where
from probabstract.ops.shapes import broadcast_shapes, broadcast_to, expand_dims, ndim, reshape, same_shape, shape
from probabstract.plugin import Array
from probabstract.runtime.arrays import dtype_of, peek
from probabstract.runtime.dtypes import is_float
from probabstract.runtime.placement import Placement, decide


def _placed(x: Array, indices: Array) -> tuple[Placement, Array, Array]:
    x, indices = assembled(x), assembled(indices)
    if "int" not in dtype_of(indices) and 0 not in shape(indices):
        raise TypeError(f"indices must be integers, not {dtype_of(indices)}")
    place = decide([x, indices])
    return place, place.convert(x), place.cast(indices, place.integers)


def _guarded(pick: Callable[[Array], Array], indices: Array, given: Array, length: Any, trailing: int) -> Array:
    """`pick(indices)`. An index out of range is an error if it can be seen, and otherwise picks NaN."""
    seen = peek(given)
    if seen is not None and isinstance(length, int):
        if ((seen < 0) | (seen >= length)).any():
            index = seen.min() if seen.min() < 0 else seen.max()
            hint = " (pandas codes a missing group as -1)" if index == -1 else ""
            raise IndexError(f"index {index} is outside the range 0 to {length - 1}{hint}")
        return pick(indices)
    safe = clip(indices, 0, length - 1)
    picked = pick(safe)
    if not is_float(dtype_of(picked)):
        return picked
    return where(expand_dims(safe == indices, tuple(range(-trailing, 0))), picked, float("nan"))


def take(x: Array, indices: Array, /, axis: int | None = None) -> Array:
    """The slices of `x` at `indices`, whose axes replace `axis`. Indices count from 0 and are never negative."""
    place, array, positions = _placed(x, indices)
    if axis is None and array.ndim != 1:
        raise ValueError(f"take needs an axis for an array of shape {shape(array)}")
    along = axis_index(axis or 0, array.ndim)

    def pick(safe: Array) -> Array:
        return place.backend.take(array, safe, along)

    return place.run(_guarded, pick, positions, assembled(indices), shape(array)[along], array.ndim - 1 - along)


def take_along_axis(x: Array, indices: Array, /, axis: int = -1) -> Array:
    """One element of `x` along `axis` for each index. The operands have equal rank, and their other axes broadcast."""
    place, array, positions = _placed(x, indices)
    if array.ndim != positions.ndim:
        raise ValueError(f"take_along_axis needs equal ranks, got shapes {shape(array)} and {shape(positions)}")
    along = axis_index(axis, array.ndim)
    others = broadcast_shapes(*[shape(one)[:along] + shape(one)[along + 1 :] for one in (array, positions)])

    def widened(one: Array) -> Array:
        return broadcast_to(one, (*others[:along], shape(one)[along], *others[along:]))

    def pick(safe: Array) -> Array:
        return place.backend.take_along_axis(widened(array), widened(safe), along)

    return place.run(_guarded, pick, positions, assembled(indices), shape(array)[along], 0)


def pick_last(table: Array, indices: Array, /) -> Array:
    """`table[..., i]` for each index i, where the indices broadcast against the table's leading axes."""
    place, table, indices = _placed(table, indices)

    def pick() -> Array:
        *leading, length = shape(table)
        if leading and same_shape(tuple(leading), shape(indices)):
            return take_along_axis(table, indices[..., None])[..., 0]
        # Flat positions, so that the table is never broadcast to the shape of the indices.
        flat = reshape(table, -1)
        starts = reshape(arange(shape(flat)[0] // length), leading) * length
        return _guarded(lambda safe: place.backend.take(flat, starts + safe, 0), indices, indices, length, 0)

    return place.run(pick)


def sort(x: Array, /, axis: int = -1, *, descending: bool = False) -> Array:
    """With NaN last."""
    place, x = converted(x)
    order = reductions.argsort(x, axis, descending=descending)
    return place.run(place.backend.take_along_axis, x, order, axis_index(axis, ndim(x)))


def one_hot(indices: Array, depth: int, /) -> Array:
    """Floats with a new last axis of length `depth`, 1 at each index and 0 elsewhere."""
    place, indices = converted(indices)
    return place.run(lambda: place.floats(indices[..., None] == arange(depth, dtype=dtype_of(indices))))
