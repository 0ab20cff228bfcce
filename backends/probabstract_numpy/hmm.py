"""The hidden Markov recursions as Numba loops, in float64. `probabstract.hmm.chain` defines them.

Time is cut into blocks that stay in the cache. The forward pass keeps only the message that enters each block, and the
backward pass runs a block forward again before it goes back over it.
"""

import math
from collections import namedtuple
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy import inf, nan, uint64
from numpy import ndarray as Array

from probabstract.hmm.chain import TIES, Logs, steepest
from probabstract_numpy import semirings as rings
from probabstract_numpy.batched import BatchedLoop
from probabstract_numpy.lanes import (
    WIDTH,
    exp,
    first_at_least,
    kernel,
    larger,
    largest,
    lean_kernel,
    load,
    part,
    pasted,
    piece,
    smaller,
    splat,
    store,
)
from probabstract_numpy.semirings import BEST, LOGS, SCALED

BLOCK = 128
Work = namedtuple("Work", "matrix transposed counts weights predicted filtered future ahead peaks scales")


def _padded(count: int) -> int:
    return -(-count // WIDTH) * WIDTH


def _work(count: int) -> Work:
    width = _padded(count)
    sizes = [count * width] * 3 + [(BLOCK + 2) * width] * 5 + [BLOCK] * 2
    memory = np.empty(sum(sizes) + WIDTH)
    start, buffers = -memory.ctypes.data // 8 % WIDTH, []
    for size in sizes:
        buffers.append(memory[start : start + size])
        start += size
    return Work(*buffers)


@piece
def _fill(row: Array, at: int, value: float, width: int) -> None:
    for j in range(at, at + width, WIDTH):
        store(row, j, splat(value))


@piece
def _copy(out: Array, at: int, row: Array, start: int, width: int) -> None:
    for j in range(0, width, WIDTH):
        store(out, at + j, load(row, start + j))


@part
def _load_matrix(ring: int, matrix: Array, work: Work) -> float:
    """Returns NaN if it holds one, and else 0."""
    count, flaw = len(matrix), 0.0
    width, zero = len(work.matrix) // count, 0.0 if ring == SCALED else -inf
    for i in range(count):
        for j in range(width):
            work.matrix[i * width + j] = matrix[i, j] if j < count else zero
            work.transposed[i * width + j] = matrix[j, i] if j < count else zero
            flaw = nan if math.isnan(work.matrix[i * width + j]) else flaw
    return flaw


@part
def _forward_block(
    ring: int, initial: Array, matrices: Array, emission: Array, first: int, n: int, work: Work
) -> float:
    """Run n steps from the message in row `BLOCK` of `predicted`, where the next is left. Returns the log scale."""
    count, steps = emission.shape
    width, weights, is_flawed, log_scale = len(work.matrix) // count, work.weights, False, 0.0
    if count < width:
        for t in range(n):
            _fill(weights, (t + 1) * width - WIDTH, -inf, WIDTH)
    for k in range(count):
        row = emission[k, first:]
        for t in range(n):
            weights[uint64(t * width + k)] = row[uint64(t)]
            is_flawed |= not row[uint64(t)] < inf
    if first:
        _copy(work.predicted, 0, work.predicted, BLOCK * width, width)
    else:
        _fill(work.predicted, 0, 1.0 if ring == SCALED else 0.0, width)
        for k in range(count):
            weights[k] += initial[k]
            is_flawed |= math.isnan(initial[k])
    for t in range(n):
        work.peaks[t] = peak = max(rings.row_max(weights, t * width, width), -1e300)
        for j in range(t * width, (t + 1) * width, WIDTH):
            store(weights, j, exp(load(weights, j) - peak) if ring == SCALED else load(weights, j) - peak)
    for t in range(n):
        work.scales[t] = rings.weigh(ring, work.filtered, work.predicted, weights, t * width, width)
        log_scale += work.peaks[t] + work.scales[t]
        if len(matrices) > 1 and first + t < len(matrices):
            log_scale += _load_matrix(ring, matrices[first + t], work)
        if first + t < steps - 1:
            rings.advance(ring, work.predicted, (t + 1) * width, work.filtered, t * width, work.matrix, count, width)
    return nan if is_flawed else log_scale


@pasted
def _prepare(ring: int, matrices: Array, members: Array, n: int, flaw: float, work: Work) -> float:
    """Load member n's matrix, unless it is there already or changes with each step."""
    if matrices.shape[1] != 1 or (n and members[n, 1] == members[n - 1, 1]):
        return flaw
    return _load_matrix(ring, matrices[members[n, 1], 0], work)


@pasted
def _forward_pass(ring: int, initial: Array, matrices: Array, emission: Array, entering: Array, work: Work) -> float:
    """The log likelihood. The message that enters each block is kept if `entering` has room."""
    count, steps = emission.shape
    width, total = len(work.matrix) // count, 0.0
    for first in range(0, steps, BLOCK):
        if first and len(entering):
            _copy(entering, first // BLOCK * width, work.predicted, BLOCK * width, width)
        total += _forward_block(ring, initial, matrices, emission, first, min(BLOCK, steps - first), work)
    return total + rings.log_total(ring, work.filtered, (steps - 1) % BLOCK * width, width)


@lean_kernel
def _likelihood(
    ring: int, initial: Array, matrices: Array, emission: Array, members: Array, work: Work, out: Array
) -> None:
    flaw = 0.0
    for n in range(len(members)):
        at, flaw = members[n], _prepare(ring, matrices, members, n, flaw, work)
        out[n] = flaw + _forward_pass(ring, initial[at[0]], matrices[at[1]], emission[at[2]], work.peaks[:0], work)


@lean_kernel
def _filter(
    ring: int, initial: Array, matrices: Array, emission: Array, members: Array, work: Work, out: Array
) -> None:
    _, count, steps = emission.shape
    width, flaw = len(work.matrix) // count, 0.0
    for n in range(len(members)):
        at, flaw = members[n], _prepare(ring, matrices, members, n, flaw, work)
        so_far, scores = flaw, emission[at[2]]
        for first in range(0, steps, BLOCK):
            length = min(BLOCK, steps - first)
            so_far += _forward_block(ring, initial[at[0]], matrices[at[1]], scores, first, length, work)
            for t in range(length):
                evidence = work.scales[t] + rings.log_total(ring, work.filtered, t * width, width)
                for k in range(count):
                    # From the prediction, since a filtered probability may have underflowed.
                    before, score = work.predicted[t * width + k], scores[k, first + t]
                    before = initial[at[0], k] if first + t == 0 else math.log(before) if ring == SCALED else before
                    logit = before + (score - work.peaks[t]) - evidence if evidence > -inf else -inf
                    out[n, first + t, k] = nan if math.isnan(so_far) else logit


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


@part
def _backward_block(
    ring: int, matrices: Array, first: int, n: int, steps: int, counted: int, limit: float, work: Work, moves: Array
) -> None:
    """Fill `future` with what later steps say of each state, such that its product with `filtered` is the marginal."""
    count = moves.shape[1]
    width = len(work.matrix) // count
    _copy(work.ahead, n * width, work.ahead, 0, width)
    is_pooled = ring == SCALED and len(matrices) == 1
    for t in range(n - 1, -1, -1):
        at = t * width
        if first + t == steps - 1:
            _fill(work.future, at, 1.0 if ring == SCALED else 0.0, width)
        else:
            if len(matrices) > 1:
                _load_matrix(ring, matrices[first + t], work)
            rings.advance(ring, work.future, at, work.ahead, at + width, work.transposed, count, width)
        if t == n - 1:  # this starts the pass, and later keeps rounding from drifting
            rings.times(ring, work.ahead, work.filtered, work.future, at, width)
            rings.rescale(ring, work.future, at, rings.log_total(ring, work.ahead, at, width), width)
        rings.times(ring, work.ahead, work.weights, work.future, at, width)
        if work.scales[t]:
            rings.rescale(ring, work.ahead, at, work.scales[t], width)
        if t < counted and not is_pooled:
            if len(matrices) > 1 or t == min(n, counted) - 1:
                _fill(work.counts, 0, 0.0, count * width)
            _count_move(ring, t, limit, work, count, width)
            if len(matrices) > 1 or t == 0:
                _add_counts(moves[min(first + t, len(moves) - 1)], work, width)
    if is_pooled and counted > 0:
        for i in range(count):
            rings.sum_product(
                work.counts, i * width, work.filtered, i, width, work.ahead[width:], min(n, counted), width
            )
            for j in range(i * width, i * width + (0 if limit else width), WIDTH):
                store(work.counts, j, load(work.counts, j) * load(work.matrix, j))
        _add_counts(moves[0], work, width)


@piece
def _slope(ring: int, log_others: float, t: int, k: int, limit: float, work: Work, width: int) -> float:
    """A marginal divided by one of its factors, given the log of the others up to its step."""
    future = work.future[t * width + k]
    log_future = math.log(future) if ring == SCALED else future
    return math.exp(min((log_others - work.peaks[t]) - work.scales[t] + log_future, limit))


@lean_kernel
def _smooth(
    ring: int,
    initial: Array,
    matrices: Array,
    emission: Array,
    members: Array,
    work: Work,
    lengths: Array,
    limits: Any,
    results: Any,
    entering: Array,
) -> None:
    """`moves` must hold zeros. Nothing more is written for a sequence that is impossible."""
    totals, firsts, moves, marginals = results
    _, count, steps = emission.shape
    width, flaw = len(work.matrix) // count, 0.0
    for n in range(len(members)):
        at, flaw = members[n], _prepare(ring, matrices, members, n, flaw, work)
        start, given, scores = initial[at[0]], matrices[at[1]], emission[at[2]]
        totals[n] = total = flaw + _forward_pass(ring, start, given, scores, entering, work)
        if not total > -inf:
            continue
        for first in range((steps - 1) // BLOCK * BLOCK, -1, -BLOCK):
            length = min(BLOCK, steps - first)
            if first + length < steps:
                _copy(work.predicted, BLOCK * width, entering, first // BLOCK * width, width)
                _forward_block(ring, start, given, scores, first, length, work)
            counted = int(min(lengths[at[3]], steps)) - 1 - first
            _backward_block(ring, given, first, length, steps, counted, limits[1], work, moves[n])
            for j in range(0, length * width, WIDTH):
                now, later = load(work.filtered, j), load(work.future, j)
                store(work.filtered, j, now * later if ring == SCALED else exp(now + later))
            for k in range(count):
                row = marginals[n, k, first:]
                for t in range(0 if limits[2] else length):
                    row[uint64(t)] = work.filtered[uint64(t * width + k)]
                for t in range(length if limits[2] else 0):
                    before = work.predicted[t * width + k]
                    before = start[k] if first + t == 0 else math.log(before) if ring == SCALED else before
                    row[t] = _slope(ring, before, t, k, limits[2], work, width)
        for k in range(count):
            firsts[n, k] = _slope(ring, scores[k, 0], 0, k, limits[0], work, width) if limits[0] else work.filtered[k]


@lean_kernel
def _viterbi(
    ring: int,
    initial: Array,
    matrices: Array,
    emission: Array,
    members: Array,
    work: Work,
    lengths: Array,
    tie: float,
    scores: Array,
    out: Array,
) -> None:
    _, count, steps = emission.shape
    width, flaw = len(work.matrix) // count, 0.0
    # Rows overlap: what is read past a row's end meets the padding of the matrix, which is -inf.
    stay = work.future
    for k in range(width):
        stay[k] = 0 if k < count else -inf
    for n in range(len(members)):
        at, flaw = members[n], _prepare(ring, matrices, members, n, flaw, work)
        end, best, given = int(min(lengths[at[3]], steps)), flaw, matrices[at[1]]
        for first in range(0, end, BLOCK):
            length = min(BLOCK, end - first)
            best += _forward_block(ring, initial[at[0]], given, emission[at[2]], first, length, work)
            for t in range(length):
                _copy(scores, (first + t) * count, work.filtered, t * width, width)
        state, moves = np.int64(0), stay
        for t in range(end - 1 if best > -inf else -1, -1, -1):
            if len(given) > 1 and t < end - 1:
                _load_matrix(ring, given[t], work)
            out[n, t] = state = _first_best(scores, t * count, moves, state * width, tie, width)
            moves = work.transposed


@piece
def _first_best(scores: Array, at: int, moves: Array, start: int, tie: float, width: int) -> int:
    peaks = splat(-inf)
    for j in range(0, width, WIDTH):
        peaks = larger(load(scores, at + j) + load(moves, start + j), peaks)
    enough = largest(peaks) - tie
    for j in range(0, width, WIDTH):
        lane = first_at_least(load(scores, at + j) + load(moves, start + j), enough)
        if lane < WIDTH:
            return j + lane
    return 0


@kernel
def _draw(matrices: Array, weights: Array, uniforms: Array, members: Array, out: Array) -> None:
    edges = np.empty(weights.shape[2])
    for n in range(len(members)):
        at, state = members[n], -1
        for t in range(out.shape[1]):
            peak, total, row = -inf, 0.0, weights[at[1], t]
            for k in range(len(edges)):
                edges[k] = row[k] + (0 if state < 0 else matrices[at[0], min(t, matrices.shape[1]) - 1, state, k])
                peak = max(peak, edges[k])
            for k in range(len(edges)):
                total += math.exp(edges[k] - peak)
                edges[k] = total
            state = 0
            while state < len(edges) - 1 and edges[state] < uniforms[at[2], t] * total:
                state += 1
            out[n, t] = state = -1 if math.isnan(row[0]) else state


def _logarithms(x: Array, is_log: bool, dtype: Any) -> Array:
    result = np.asarray(x if is_log else np.log(x, dtype=dtype), dtype).view()
    result.flags.writeable = False
    return result


def _chain(arguments: Sequence[Array], members: Array, logs: Logs, ring: int | None = None) -> tuple[Any, ...]:
    """What every kernel starts with. Unless it is given, the arithmetic is the fastest that is exact."""
    initial, transition, emission = arguments[:3]
    matrices = _logarithms(transition, logs[1], float)
    if ring is None:
        ring = SCALED if matrices.min(initial=0) > math.log(rings.RAREST_MOVE) else LOGS
    if ring == SCALED:
        matrices = _logarithms(np.exp(matrices) if logs[1] else transition, True, float)
    scores = _logarithms(emission, logs[2], emission.dtype)
    return ring, _logarithms(initial, logs[0], float), matrices, scores, members, _work(initial.shape[-1])


def _with_one_result(loop: Callable[..., None]) -> Callable[..., None]:
    return lambda results, arguments, members, logs, **_: loop(*_chain(arguments, members, logs), results[0])


def _run_smoother(results: Any, arguments: Any, members: Array, logs: Logs, slopes: Logs, dtype: str, **_: Any) -> None:
    limits = tuple([steepest(dtype) if wanted else 0.0 for wanted in slopes])
    (totals, firsts, moves, marginals), (_, count, steps) = results, arguments[2].shape
    wide = moves if moves.dtype == float else np.empty(moves.shape)
    wide.fill(0)
    entering = np.empty((steps // BLOCK + 1) * _padded(count))
    _smooth(*_chain(arguments, members, logs), arguments[3], limits, (totals, firsts, wide, marginals), entering)
    if slopes[1] or wide is not moves:
        np.minimum(wide, math.exp(limits[1]) if slopes[1] else inf, out=moves)
    if (failed := np.flatnonzero(~(totals > -inf))).size:
        for counts in results[1:]:
            counts[failed] = np.where(np.isnan(totals[failed]), nan, 0).reshape(-1, *[1] * (counts.ndim - 1))


def _run_viterbi(results: Any, arguments: Any, members: Array, logs: Logs, dtype: str, **_: Any) -> None:
    (_, count, steps), tie = arguments[2].shape, TIES[dtype]
    results[0].fill(-1)
    scores = np.empty(steps * count + _padded(count))
    _viterbi(*_chain(arguments, members, logs, BEST), arguments[3], tie, scores, results[0])


_loop = partial(BatchedLoop, narrow_from=50_000)
forward = _loop((1, 3, 2), lambda dtype, *_: [((), dtype)], _with_one_result(_likelihood))
filtered = _loop((1, 3, 2), lambda dtype, *shapes: [(shapes[2][::-1], dtype)], _with_one_result(_filter))
smoothed = _loop((1, 3, 2, 0), lambda dtype, *shapes: [(one, dtype) for one in ((), *shapes[:3])], _run_smoother)
viterbi = _loop((1, 3, 2, 0), lambda _, *shapes: [(shapes[2][1:], np.int32)], _run_viterbi)
draw = BatchedLoop(
    (3, 2, 1),
    lambda _, *shapes: [(shapes[2], np.int32)],
    lambda results, arguments, members, **_: _draw(*arguments, members, results[0]),
)
