"""Passes over a block of steps of a Markov chain, short enough to stay in the cache, for the Numba loops in `hmm`."""

import math
from collections import namedtuple

import numpy as np
from numpy import inf, nan, ndarray as Array, uint64

from probabstract_numpy import lanes, semirings as rings
from probabstract_numpy.lanes import (
    WIDTH,
    exp,
    first_at_least,
    larger,
    largest,
    load,
    part,
    piece,
    smaller,
    splat,
    store,
    transpose,
)
from probabstract_numpy.semirings import LOGS, SCALED

BLOCK = 128
STRIDE = BLOCK + WIDTH
"""Of `by_state`, which has a row for each state. Other buffers have one for each step, and some to spare."""
Work = namedtuple(
    "Work", "width matrix transposed counts by_state weights predicted filtered future ahead peaks scales"
)


def padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def workspace(count: int) -> Work:
    width = padded(count)
    sizes = [width * width] * 3 + [STRIDE * width] * 6 + [BLOCK] * 2
    memory = np.empty(sum(sizes) + WIDTH)
    start, buffers = -memory.ctypes.data // 8 % WIDTH, []
    for size in sizes:
        buffers.append(memory[start : start + size])
        start += size
    return Work(width, *buffers)


@piece
def fill_row(row: Array, at: int, value: float, width: int) -> None:
    for j in range(at, at + width, WIDTH):
        store(row, j, splat(value))


@piece
def copy_row(out: Array, at: int, row: Array, start: int, width: int) -> None:
    for j in range(0, width, WIDTH):
        store(out, at + j, load(row, start + j))


@part
def load_matrix(ring: int, matrix: Array, work: Work) -> float:
    """Returns NaN if it holds one, and else 0."""
    count, flaw, width, zero = len(matrix), 0.0, work.width, 0.0 if ring == SCALED else -inf
    for i in range(width):
        for j in range(width):
            work.matrix[i * width + j] = matrix[i, j] if max(i, j) < count else zero
            work.transposed[i * width + j] = matrix[j, i] if max(i, j) < count else zero
            flaw = nan if math.isnan(work.matrix[i * width + j]) else flaw
    return flaw


@piece
def _load_weights(ring: int, initial: Array, emission: Array, first: int, n: int, work: Work) -> float:
    """Each step's emissions over their largest. Returns the log of what was divided out, or NaN if any is flawed."""
    count, by_state, log_scale = len(emission), work.by_state, splat(0.0)
    for k in range(count):
        store(by_state, k * STRIDE + (n - 1) // WIDTH * WIDTH, splat(0.0))
        row = emission[k, first:]
        for t in range(n):
            by_state[uint64(k * STRIDE + t)] = row[uint64(t)]
        if not first:
            by_state[uint64(k * STRIDE)] += initial[k]
    for t in range(0, n, WIDTH):
        peaks = splat(-1e300)
        for k in range(count):
            peaks = larger(load(by_state, k * STRIDE + t), peaks)
        for k in range(count):
            gaps = load(by_state, k * STRIDE + t) - peaks
            log_scale = log_scale + 0.0 * larger(-1.0, gaps)
            store(by_state, k * STRIDE + t, exp(gaps) if ring == SCALED else gaps)
        for k in range(count, work.width):
            store(by_state, k * STRIDE + t, splat(0.0 if ring == SCALED else -inf))
        store(work.peaks, t, peaks)
        log_scale = log_scale + peaks
    transpose(work.weights, work.width, by_state, STRIDE, work.width, n)
    return lanes.total(log_scale)


@piece
def fits_one_register(ring: int, matrices: Array, work: Work) -> bool:
    return work.width == WIDTH and len(matrices) == 1 and ring != LOGS


@piece
def _forward_narrow(ring: int, n: int, count: int, work: Work) -> float:
    message, log_scale = load(work.predicted, 0), 0.0
    for t in range(n):
        at, scale = t * WIDTH, 0.0
        weighed = message * load(work.weights, at) if ring == SCALED else message + load(work.weights, at)
        store(work.filtered, at, weighed)
        if first_at_least(weighed, rings.faintest(ring)) == WIDTH:
            scale = rings.brighten(ring, work.filtered, at, largest(weighed), work.width)
            weighed = load(work.filtered, at)
        message = rings.advance_narrow(ring, weighed, work.matrix, count)
        store(work.predicted, at + WIDTH, message)
        work.scales[uint64(t)] = scale
        log_scale += scale
    return log_scale


@part
def forward_block(ring: int, initial: Array, matrices: Array, emission: Array, first: int, n: int, work: Work) -> float:
    """Run n steps from the message in row `BLOCK` of `predicted`, where the next is left. Returns the log scale."""
    count, steps = emission.shape
    width, log_scale = work.width, _load_weights(ring, initial, emission, first, n, work)
    if first:
        copy_row(work.predicted, 0, work.predicted, BLOCK * width, width)
    else:
        fill_row(work.predicted, 0, 1.0 if ring == SCALED else 0.0, width)
    if fits_one_register(ring, matrices, work):
        return log_scale + _forward_narrow(ring, n, count, work)
    for t in range(n):
        work.scales[t] = rings.weigh(ring, work.filtered, work.predicted, work.weights, t * width, width)
        log_scale += work.scales[t]
        if len(matrices) > 1 and first + t < len(matrices):
            log_scale += load_matrix(ring, matrices[first + t], work)
        if first + t < steps - 1:
            rings.advance(ring, work.predicted, (t + 1) * width, work.filtered, t * width, work.matrix, count, width)
    return log_scale


@piece
def _count_move(ring: int, t: int, limit: float, work: Work, count: int, width: int) -> None:
    """Add the move from step t of a block: as a slope, without its own probability, if there is a `limit`."""
    for i in range(count):
        before = work.filtered[t * width + i]
        for j in range(0, width, WIDTH):
            ahead, matrix = load(work.ahead, (t + 1) * width + j), load(work.matrix, i * width + j)
            if ring == SCALED:
                share = before * ahead if limit else before * ahead * matrix
            else:
                share = before + ahead if limit else before + ahead + matrix
                if first_at_least(share, -708.0) == WIDTH:
                    continue
                share = exp(smaller(share, limit) if limit else share)
            store(work.counts, i * width + j, load(work.counts, i * width + j) + share)


@piece
def _add_counts(out: Array, work: Work, width: int) -> None:
    for i in range(len(out)):
        for j in range(len(out)):
            out[i, j] += work.counts[uint64(i * width + j)]


@piece
def _backward_narrow(last: int, count: int, work: Work) -> None:
    ahead = load(work.ahead, last * WIDTH)
    for t in range(last - 1, -1, -1):
        future = rings.advance_narrow(SCALED, ahead, work.transposed, count)
        ahead = future * load(work.weights, t * WIDTH)
        if work.scales[uint64(t)]:
            ahead = ahead * math.exp(-work.scales[uint64(t)])
        store(work.future, t * WIDTH, future)
        store(work.ahead, t * WIDTH, ahead)


@part
def backward_block(
    ring: int, matrices: Array, first: int, n: int, steps: int, counted: int, limit: float, work: Work, moves: Array
) -> None:
    """Fill `future` with what later steps say of each state, such that its product with `filtered` is the marginal."""
    count = matrices.shape[2]
    width = work.width
    copy_row(work.ahead, n * width, work.ahead, 0, width)
    is_pooled = ring == SCALED and len(matrices) == 1
    for t in range(n - 1, -1, -1):
        at = t * width
        if first + t == steps - 1:
            fill_row(work.future, at, 1.0 if ring == SCALED else 0.0, width)
        else:
            if len(matrices) > 1:
                load_matrix(ring, matrices[first + t], work)
            rings.advance(ring, work.future, at, work.ahead, at + width, work.transposed, count, width)
        if t == n - 1:  # this starts the pass, and later keeps rounding from drifting
            rings.times(ring, work.ahead, work.filtered, work.future, at, width)
            rings.rescale(ring, work.future, at, rings.log_total(ring, work.ahead, at, width), width)
        rings.times(ring, work.ahead, work.weights, work.future, at, width)
        if work.scales[t]:
            rings.rescale(ring, work.ahead, at, work.scales[t], width)
        if t < counted and not is_pooled:
            if len(matrices) > 1 or t == min(n, counted) - 1:
                fill_row(work.counts, 0, 0.0, count * width)
            _count_move(ring, t, limit, work, count, width)
            if len(matrices) > 1 or t == 0:
                _add_counts(moves[min(first + t, len(moves) - 1)], work, width)
        if fits_one_register(ring, matrices, work):
            _backward_narrow(t, count, work)
            break
    if is_pooled and counted > 0:
        for i in range(count):
            rings.sum_product(
                work.counts, i * width, work.filtered, i, width, work.ahead[width:], min(n, counted), width
            )
            for j in range(i * width, i * width + (0 if limit else width), WIDTH):
                store(work.counts, j, load(work.counts, j) * load(work.matrix, j))
        _add_counts(moves[0], work, width)
