"""The routines `free_spline` and `given_spline` as Numba loops, which take eight values at a time, in float64.

The arrays have a row of numbers for each value, and a tile has a row of lanes for each of those numbers. A `bound` of 0
means a given spline, whose numbers are its parts in turn. In the gradient, `in_x` is the slope of the result in x.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy import ndarray as Array

from probabstract.bijectors.spline import LEAST_SHARE
from probabstract_numpy.grids import Grid, in_lane, rows_of_lanes
from probabstract_numpy.lanes import (
    LOG_2,
    WIDTH,
    Lanes,
    exp,
    lane_memory,
    larger,
    lean_kernel,
    log,
    piece,
    splat,
    sqrt,
    where_less,
)

STEEPNESS = (1 - LEAST_SHARE) / LOG_2


class Point(NamedTuple):
    """A share t of the way across the bin that `index` numbers. The slope is d0 and d1 at its ends, s on average."""

    beyond: Lanes
    """How far the value is outside the knots, which is negative inside them."""
    index: Lanes
    x0: Lanes
    y0: Lanes
    width: Lanes
    height: Lanes
    s: Lanes
    d0: Lanes
    d1: Lanes
    t: Lanes


@piece
def _loaded(memory: Array, at: int, table: Array, start: int) -> Grid:
    """The table's rows from `start`, as a tile. Lanes past its end repeat the last."""
    tile = rows_of_lanes(memory, at, 1, 1)
    for lane in range(WIDTH):
        for j in range(table.shape[1]):
            in_lane(tile, lane)[j, 0] = table[min(start + lane, len(table) - 1), j]
    return tile


@piece
def _store(table: Array, start: int, tile: Grid) -> None:
    for lane in range(min(WIDTH, len(table) - start)):
        for j in range(table.shape[1]):
            table[start + lane, j] = in_lane(tile, lane)[j, 0]


@piece
def _if_outside(beyond: Lanes, outside: Lanes, inside: Lanes) -> Lanes:
    return where_less(-1e-300, beyond, outside, inside)


@piece
def _softmax(tile: Grid, first: int, end: int) -> None:
    peak, total = tile[first, 0], splat(0.0)
    for j in range(first, end):
        peak = larger(peak, tile[j, 0])
    for j in range(first, end):
        tile[j, 0] = exp(tile[j, 0] - peak)
        total += tile[j, 0]
    for j in range(first, end):
        tile[j, 0] = tile[j, 0] * (1.0 / total)


@piece
def _knot_slope(raw: Lanes) -> Lanes:
    return LEAST_SHARE + STEEPNESS * (larger(0.0, raw) + log(1.0 + exp(0.0 - larger(raw, 0.0 - raw))))


@piece
def _located(value: Lanes, tile: Grid, bins: int, bound: float, inverts: bool) -> Point:
    """It leaves the shares of a free spline's bins in the tile, in place of their logits."""
    if bound:
        for first in (0, bins):
            _softmax(tile, first, first + bins)
        low, length, flat = splat(-bound), splat(2 * bound), splat(0.0)
        least, stretch = 2 * bound * LEAST_SHARE / bins, 2 * bound * (1 - LEAST_SHARE)
    else:
        low, length, flat, least, stretch = tile[3 * bins - 1, 0], splat(0.0), splat(1.0), 0.0, 1.0
        for j in range(bins):
            length += tile[inverts * bins + j, 0]
    beyond = larger(low - value, value - (low + length))
    value, x, y = _if_outside(beyond, low, value), low, low
    index = x0 = y0 = width = height = splat(0.0)
    raw0 = raw1 = flat
    for j in range(bins):
        knot, wide, high = y if inverts else x, least + stretch * tile[j, 0], least + stretch * tile[bins + j, 0]
        raw = tile[2 * bins + j, 0] if j < bins - 1 else flat  # which gives the ends their slope of 1
        index = where_less(value, knot, index, j)
        x0, y0 = where_less(value, knot, x0, x), where_less(value, knot, y0, y)
        width, height = where_less(value, knot, width, wide), where_less(value, knot, height, high)
        raw0, raw1 = where_less(value, knot, raw0, raw1), where_less(value, knot, raw1, raw)
        x, y = x + wide, y + high
    s, (d0, d1) = height / width, (_knot_slope(raw0), _knot_slope(raw1)) if bound else (raw0, raw1)
    if inverts:  # as in `Bin.inverse`
        p, q = value - y0, larger(0.0, y0 + height - value)
        b = d0 * q - d1 * p
        root = sqrt(b * b + 4.0 * s * s * p * q)
        t, u = where_less(b, 0.0, root - b, 2.0 * s * p), where_less(b, 0.0, 2.0 * s * q, root + b)
    else:
        t, u = value - x0, larger(0.0, x0 + width - value)
    return Point(beyond, index, x0, y0, width, height, s, d0, d1, t / (t + u))


@piece
def _quadratics(point: Point) -> tuple[Lanes, Lanes, Lanes]:
    """The share of the bin's height that is climbed, its denominator, and the numerator of its slope."""
    s, d0, d1, t, u = point.s, point.d0, point.d1, point.t, 1.0 - point.t
    below = s * (t * t + u * u) + (d0 + d1) * t * u
    return t * (s * t + d0 * u) / below, below, d1 * t * t + 2.0 * s * t * u + d0 * u * u


@lean_kernel
def _map(results: Array, values: Array, numbers: Array, memory: Array, bound: float, inverts: bool) -> None:
    """Each row of `results` gets the mapped value and the log-determinant."""
    for start in range(0, len(values), WIDTH):
        pair, tile = _loaded(memory, 0, values, start), _loaded(memory, 3, numbers, start)
        value = pair[0, 0]
        point = _located(value, tile, (numbers.shape[1] + 1) // 3, bound, inverts)
        climbed, below, above = _quadratics(point)
        log_slope, nan_or_zero = log(above * (point.s / below) * (point.s / below)), 0.0 * point.s
        moved = point.x0 + point.width * point.t if inverts else point.y0 + point.height * climbed
        pair[0, 0] = _if_outside(point.beyond, value + nan_or_zero, moved)
        pair[1, 0] = _if_outside(point.beyond, nan_or_zero, 0.0 - log_slope if inverts else log_slope)
        _store(results, start, pair)


@piece
def _at(j: int, index: Lanes, slope: Lanes) -> Lanes:
    return where_less(j - 0.5, index, where_less(index, j + 0.5, slope, 0.0), 0.0)


@piece
def _pull_back_bins(
    tile: Grid, first: int, bins: int, bound: float, index: Lanes, in_start: Lanes, in_size: Lanes
) -> None:
    """The slopes in the sizes, or in the logits of their shares. A bin starts at the sum of the sizes before it."""
    mean, stretch = splat(0.0), 2 * bound * (1 - LEAST_SHARE)
    for j in range(bins if bound else 0):
        mean += tile[first + j, 0] * (where_less(j, index, in_start, 0.0) + _at(j, index, in_size))
    for j in range(bins):
        in_this = where_less(j, index, in_start, 0.0) + _at(j, index, in_size)
        tile[first + j, 0] = stretch * tile[first + j, 0] * (in_this - mean) if bound else in_this


@piece
def _pull_back_knot_slope(slope: Lanes, in_slope: Lanes) -> Lanes:
    return in_slope * STEEPNESS * (1.0 - exp((LEAST_SHARE - slope) / STEEPNESS))


@lean_kernel
def _pull_back(
    in_values: Array, in_numbers: Array, given: Array, numbers: Array, memory: Array, bound: float, inverts: bool
) -> None:
    """Each row of `given` has a value, and the cotangents of its two results."""
    bins = (numbers.shape[1] + 1) // 3
    for start in range(0, len(given), WIDTH):
        three, tile = _loaded(memory, 0, given, start), _loaded(memory, 3, numbers, start)
        point = _located(three[0, 0], tile, bins, bound, inverts)
        beyond, index, _, _, width, height, s, d0, d1, t = point
        in_y, in_log = _if_outside(beyond, 0.0, three[1, 0]), _if_outside(beyond, 0.0, three[2, 0])
        (climbed, below, above), u = _quadratics(point), 1.0 - t
        slope = above * (s / below) * (s / below)
        bend = 2.0 * ((d1 * t + s * (u - t) - d0 * u) / above - (d0 + d1 - 2.0 * s) * (u - t) / below) / width
        if inverts:  # moving the curve up is as moving y down
            in_y, in_log = (in_log * bend - in_y) / slope, 0.0 - in_log
        in_x = in_y * slope + in_log * bend
        in_rise, in_above = in_y * height / below, in_log / above
        in_below = 0.0 - in_rise * climbed - 2.0 * in_log / below
        in_s = in_rise * t * t + in_below * (t * t + u * u) + 2.0 * (in_above * t * u + in_log / s)
        in_raw0, in_raw1 = (in_rise + in_below) * t * u + in_above * u * u, in_below * t * u + in_above * t * t
        if bound:
            in_raw0, in_raw1 = _pull_back_knot_slope(d0, in_raw0), _pull_back_knot_slope(d1, in_raw1)
        else:
            tile[3 * bins - 1, 0] = in_y - in_x
        _pull_back_bins(tile, 0, bins, bound, index, 0.0 - in_x, 0.0 - in_x * t - in_s * s / width)
        _pull_back_bins(tile, bins, bins, bound, index, in_y, in_y * climbed + in_s / width)
        for j in range(bins - 1):
            tile[2 * bins + j, 0] = _at(j, index, in_raw1) + _at(j + 1, index, in_raw0)
        three[0, 0] = _if_outside(beyond, three[1, 0], 0.0 - in_y if inverts else in_x)
        _store(in_values, start, three)
        _store(in_numbers, start, tile)


def _tables(parts: Sequence[Array], *columns: Array) -> tuple[Array, Array, Array]:
    """The columns side by side, the numbers as rows, and memory for a tile of each."""
    numbers = np.concatenate(parts, -1) if len(parts) > 1 else parts[0]
    rows, given = np.ascontiguousarray(numbers).reshape(-1, numbers.shape[-1]), np.stack(columns, -1)
    return given.reshape(-1, len(columns)), rows, lane_memory(WIDTH * (3 + numbers.shape[-1]))


def mapped(value: Array, *parts: Array, bound: float = 0, inverts: bool) -> tuple[Array, Array]:
    results = np.empty((*value.shape, 2), value.dtype)
    _map(results.reshape(-1, 2), *_tables(parts, value), float(bound), inverts)
    return results[..., 0].copy(), results[..., 1].copy()


def gradients(cotangents: Sequence[Array], value: Array, *parts: Array, bound: float = 0, inverts: bool) -> list[Array]:
    *ends, count = accumulate(x.shape[-1] for x in parts)
    in_value, in_numbers = np.empty(value.shape, value.dtype), np.empty((*value.shape, count), value.dtype)
    slopes = in_value.reshape(-1, 1), in_numbers.reshape(-1, count)
    _pull_back(*slopes, *_tables(parts, value, *cotangents), float(bound), inverts)
    return [in_value, *np.split(in_numbers, ends, -1)]
