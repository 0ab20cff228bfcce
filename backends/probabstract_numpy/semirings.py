"""The three arithmetics that the Numba loops over a Markov chain run in, on lanes.

A message is a column of a grid, with a row for each state.
"""

from collections.abc import Callable
from typing import Any

from numpy import inf

from probabstract_numpy.grids import Grid
from probabstract_numpy.lanes import (
    LOG_2,
    Lanes,
    any_less,
    exp,
    exponent,
    larger,
    log,
    piece,
    splat,
    times_power_of_two,
)

SCALED, LOGS, BEST = 0, 1, 2
Band = tuple[int, int]
"""How far below and above the diagonal a matrix has entries that are not the arithmetic's zero."""


@piece
def one(ring: int) -> float:
    return 1.0 if ring == SCALED else 0.0


@piece
def times(ring: int, a: Lanes, b: Lanes) -> Lanes:
    return a * b if ring == SCALED else a + b


@piece
def inverse(ring: int, x: Lanes) -> Lanes:
    """It is finite at zero, so that the message of an impossible sequence stays zero."""
    return 1.0 / larger(1e-300, x) if ring == SCALED else 0.0 - larger(-1e300, x)


@piece
def rough_inverse(ring: int, x: Lanes) -> tuple[Lanes, Lanes]:
    """Within a factor of two, which needs no division; and the log of what it is the inverse of."""
    if ring == SCALED:
        return times_power_of_two(1.0, 0.0 - exponent(x)), exponent(x) * LOG_2
    return inverse(ring, x), x


@piece
def to_log(ring: int, x: Lanes) -> Lanes:
    return log(x) if ring == SCALED else x


@piece
def total(ring: int, message: Grid, t: int, count: int) -> Lanes:
    result = message[0, t]
    for k in range(1, count):
        result = result + message[k, t] if ring == SCALED else larger(result, message[k, t])
    if ring != LOGS:
        return result
    peak, sums = larger(-1e300, result), splat(0.0)
    for k in range(count):
        sums += exp(message[k, t] - peak)
    return peak + log(sums)


def _product(accumulate: Callable[..., Lanes], scale: Callable[..., Lanes], zero: float) -> Any:
    @piece
    def product(out: Grid, vector: Grid, matrix: Grid, factor: Lanes, rows: int, columns: int, band: Band) -> None:
        """out[j, 0] = factor Σᵢ vector[i, 0] matrix[i, j]."""
        for j in range(0, columns - 3, 4):  # four sums at once hide the latency of each
            a = b = c = d = splat(zero)
            for i in range(max(j - band[1], 0), min(j + 4 + band[0], rows)):
                x = vector[i, 0]
                a, b = accumulate(a, x, matrix[i, j]), accumulate(b, x, matrix[i, j + 1])
                c, d = accumulate(c, x, matrix[i, j + 2]), accumulate(d, x, matrix[i, j + 3])
            out[j, 0], out[j + 1, 0] = scale(a, factor), scale(b, factor)
            out[j + 2, 0], out[j + 3, 0] = scale(c, factor), scale(d, factor)
        for j in range(columns & -4, columns):
            a = splat(zero)
            for i in range(rows):
                a = accumulate(a, vector[i, 0], matrix[i, j])
            out[j, 0] = scale(a, factor)

    return product


sum_product = _product(piece(lambda sums, x, entry: sums + x * entry), piece(lambda x, factor: x * factor), 0.0)
_best_sum = _product(piece(lambda best, x, entry: larger(best, x + entry)), piece(lambda x, factor: x + factor), -inf)


@piece
def advance(ring: int, out: Grid, message: Grid, matrix: Grid, factor: Lanes, count: int, band: Band) -> None:
    """out[j, 0] = factor Σᵢ message[i, 0] matrix[i, j]."""
    if ring == SCALED:
        sum_product(out, message, matrix, factor, count, count, band)
        return
    _best_sum(out, message, matrix, factor, count, count, band)
    for j in range(count if ring == LOGS else 0):
        peak, sums = larger(-1e300, out[j, 0]), splat(0.0)
        for i in range(max(j - band[1], 0), min(j + 1 + band[0], count)):
            gap = ((message[i, 0] + matrix[i, j]) + factor) - peak
            if any_less(-45.0, gap):  # most of a sparse matrix adds nothing
                sums += exp(gap)
        out[j, 0] = peak + log(sums)
