"""Reductions of host arrays. Along short axes they go from left to right, an order that a compiled loop can keep."""

import math
from functools import lru_cache, reduce
from itertools import accumulate

import numpy as np

from probabstract_numpy.long_arrays import LONG, ROWS, SHORT_AXIS

LONG_SUM = 64
"""NumPy adds one element at a time along all but the last axis. Past this many, float32 sums run in float64."""
LONG_ROW = 256
Axes = tuple[int, ...]


def _columns(x: np.ndarray, axis: int) -> list[np.ndarray]:
    return [x[(slice(None),) * axis + (i,)] for i in range(x.shape[axis])]


def folded(join: np.ufunc, x: np.ndarray, axes: Axes) -> np.ndarray:
    """The last axis first. NumPy would start a loop for each row, so a long array goes a column at a time."""
    for axis in sorted(axes, reverse=True):
        if x.size < LONG or x.shape[axis] == 1:
            x = join.accumulate(x, axis, x.dtype).take(-1, axis)
        else:
            x = reduce(join, _columns(x, axis))
    return x


@lru_cache(maxsize=1024)
def _are_short(shape: tuple[int, ...], axes: Axes) -> bool:
    lengths = [shape[axis] for axis in axes]
    return 0 < max(lengths, default=0) <= SHORT_AXIS and 0 < math.prod(lengths) <= LONG_SUM


def _are_rows(x: np.ndarray, axes: Axes) -> bool:
    """A ufunc's `reduce` would spend most of its time on starting each of these."""
    return axes == (x.ndim - 1,) and x.shape[-1] <= LONG_ROW and x.flags.c_contiguous


def total(x: np.ndarray, axes: Axes) -> np.ndarray:
    if _are_short(x.shape, axes):
        return folded(np.add, x, axes)
    if _are_rows(x, axes) and x.dtype.kind == "f":  # however few, so that a row rounds alike in any batch
        return np.einsum("...i->...", x)
    terms, is_contiguous = math.prod([x.shape[axis] for axis in axes]), x.flags.c_contiguous
    is_pairwise = is_contiguous and min(axes, default=0) == x.ndim - len(axes)
    if terms <= LONG_SUM or is_pairwise:
        return np.add.reduce(x, axes, x.dtype)
    if is_contiguous and terms >= LONG and max(axes) == len(axes) - 1 and 0 < x.size < ROWS * terms:
        return _total_of_short_rows(x.reshape(terms, -1)).reshape(x.shape[len(axes) :])
    return np.add.reduce(x, axes, _widened(x)).astype(x.dtype, copy=False)


def _total_of_short_rows(rows: np.ndarray) -> np.ndarray:
    """Many side by side make one long row."""
    whole, width = len(rows) // ROWS * ROWS, rows.shape[1]
    sums = np.add.reduce(rows[:whole].reshape(-1, ROWS * width), 0, _widened(rows)).reshape(ROWS, width)
    sums[: len(rows) - whole] += rows[whole:]
    return np.add.reduce(sums).astype(rows.dtype, copy=False)


def _widened(x: np.ndarray) -> np.dtype:
    return np.dtype(float) if x.dtype == np.float32 else x.dtype


def largest(x: np.ndarray, axes: Axes) -> np.ndarray:
    return _in_any_order(np.maximum, x, axes)


def any_of(x: np.ndarray, axes: Axes) -> np.ndarray:
    return _in_any_order(np.logical_or, x.astype(bool, copy=False), axes)


def _in_any_order(join: np.ufunc, x: np.ndarray, axes: Axes) -> np.ndarray:
    if x.size >= LONG and _are_short(x.shape, axes):
        return folded(join, x, axes)
    if x.size >= LONG and _are_rows(x, axes):
        return join.reduceat(x.reshape(-1), np.arange(0, x.size, x.shape[-1])).reshape(x.shape[:-1])
    return join.reduce(x, axes)


def cumulative_sum(x: np.ndarray, axis: int) -> np.ndarray:
    if x.size >= LONG and _are_short(x.shape, (axis,)):
        return np.stack([*accumulate(_columns(x, axis))], axis)
    return np.cumsum(x, axis, _widened(x) if x.shape[axis] > LONG_SUM else x.dtype).astype(x.dtype, copy=False)
