"""One step along a Markov chain in each arithmetic, for the Numba loops in `hmm`.

Buffers are flat and hold a row of `width` numbers for each step or state: the states, padded to whole lanes with the
arithmetic's zero. A row is passed as its buffer and its offset.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import inf, ndarray as Array, uint64

from probabstract_numpy.lanes import (
    WIDTH,
    Lanes,
    exp,
    first_at_least,
    lane,
    larger,
    largest,
    load,
    piece,
    splat,
    store,
    total,
)

SCALED, LOGS, BEST = 0, 1, 2
FAINTEST = 1e-30
"""A message is rescaled only once it has faded to this, which keeps a division out of most steps."""
RAREST_MOVE = 1e-100
"""With no rarer transition, whatever underflows in `SCALED` is below 1e-70 of anything that it is added to."""


def _matrix_product(accumulate: Callable[..., Any], join: Callable[..., Any], zero: float) -> Any:
    @piece
    def product(
        out: Array, at: int, vector: Array, start: int, stride: int, matrix: Array, rows: int, width: int
    ) -> None:
        # Four sums at once hide the latency of each: side by side where there are enough columns, else over rows.
        j = 0
        while j + 4 * WIDTH <= width:
            a = b = c = d = splat(zero)
            for i in range(rows):
                x, entry = vector[uint64(start + i * stride)], i * width + j
                a, b = accumulate(a, x, load(matrix, entry)), accumulate(b, x, load(matrix, entry + WIDTH))
                c = accumulate(c, x, load(matrix, entry + 2 * WIDTH))
                d = accumulate(d, x, load(matrix, entry + 3 * WIDTH))
            store(out, at + j, a)
            store(out, at + j + WIDTH, b)
            store(out, at + j + 2 * WIDTH, c)
            store(out, at + j + 3 * WIDTH, d)
            j += 4 * WIDTH
        while j < width:
            a = b = splat(zero)
            i = 0
            while i < rows - 1:
                a = accumulate(a, vector[uint64(start + i * stride)], load(matrix, i * width + j))
                b = accumulate(b, vector[uint64(start + (i + 1) * stride)], load(matrix, (i + 1) * width + j))
                i += 2
            if i < rows:
                a = accumulate(a, vector[uint64(start + i * stride)], load(matrix, i * width + j))
            store(out, at + j, join(a, b))
            j += WIDTH

    return product


sum_product = _matrix_product(piece(lambda sums, x, row: sums + x * row), piece(lambda a, b: a + b), 0.0)
_best_sum = _matrix_product(piece(lambda best, x, row: larger(best, x + row)), piece(lambda a, b: larger(a, b)), -inf)


@piece
def advance(ring: int, out: Array, at: int, message: Array, start: int, matrix: Array, count: int, width: int) -> None:
    """out[j] = Σᵢ message[i] matrix[i, j]. The last lanes of `out` must be spare."""
    if ring == SCALED:
        sum_product(out, at, message, start, 1, matrix, count, width)
        return
    _best_sum(out, at, message, start, 1, matrix, count, width)
    for j in range(0, width if ring == LOGS else 0, WIDTH):
        peaks, sums = larger(load(out, at + j), -1e308), splat(0.0)
        for i in range(count):
            gaps = message[uint64(start + i)] + load(matrix, i * width + j) - peaks
            if first_at_least(gaps, -45.0) < WIDTH:  # most of a sparse matrix adds nothing
                sums = sums + exp(gaps)
        spare = len(out) - WIDTH
        store(out, spare, sums)
        for k in range(WIDTH):
            if out[spare + k] > 1:
                out[at + j + k] += math.log(out[spare + k])


@piece
def _two_rows(ring: int, message: Lanes, matrix: Array, i: int) -> Lanes:
    a, b, first, second = lane(message, i), lane(message, i + 1), load(matrix, i * WIDTH), load(matrix, (i + 1) * WIDTH)
    return a * first + b * second if ring == SCALED else larger(a + first, b + second)


@piece
def advance_narrow(ring: int, message: Lanes, matrix: Array, count: int) -> Lanes:
    """`advance` in `SCALED` or `BEST` for states that fit one register, which the message then never leaves."""
    result = _two_rows(ring, message, matrix, np.intp(0))
    for i in range(2, WIDTH, 2):
        if i < count:
            more = _two_rows(ring, message, matrix, i)
            result = result + more if ring == SCALED else larger(result, more)
    return result


@piece
def row_max(row: Array, at: int, width: int) -> float:
    peaks = load(row, at)
    for j in range(WIDTH, width, WIDTH):
        peaks = larger(peaks, load(row, at + j))
    return largest(peaks)


@piece
def log_total(ring: int, row: Array, at: int, width: int) -> float:
    peak, sums = 0.0 if ring == SCALED else max(row_max(row, at, width), -1e308), splat(0.0)
    for j in range(0, width, WIDTH):
        sums = sums + (load(row, at + j) if ring == SCALED else exp(load(row, at + j) - peak))
    return peak + math.log(total(sums))


@piece
def rescale(ring: int, row: Array, at: int, log_scale: float, width: int) -> None:
    factor = math.exp(-log_scale) if ring == SCALED else 0.0
    for j in range(at, at + width, WIDTH):
        store(row, j, load(row, j) * factor if ring == SCALED else load(row, j) - log_scale)


@piece
def times(ring: int, out: Array, a: Array, b: Array, at: int, width: int) -> float:
    """out = a b, at one offset in all three. Returns the largest entry."""
    peaks = splat(-inf)
    for j in range(at, at + width, WIDTH):
        product = load(a, j) * load(b, j) if ring == SCALED else load(a, j) + load(b, j)
        store(out, j, product)
        peaks = larger(peaks, product)
    return largest(peaks)


@piece
def weigh(ring: int, out: Array, message: Array, weights: Array, at: int, width: int) -> float:
    """out = message · weights, over a scale whose log is returned. That is -inf if no weight is left."""
    peak = times(ring, out, message, weights, at, width)
    return 0.0 if peak >= faintest(ring) else brighten(ring, out, at, peak, width)


@piece
def faintest(ring: int) -> float:
    return FAINTEST if ring == SCALED else math.log(FAINTEST)


@piece
def brighten(ring: int, out: Array, at: int, peak: float, width: int) -> float:
    log_scale = math.log(peak) if ring == SCALED else peak
    if log_scale > -inf:
        rescale(ring, out, at, log_scale, width)
    return log_scale
