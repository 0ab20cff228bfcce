"""The hidden Markov recursions as Numba loops, in float64. `probabstract.hmm.chain` defines them.

Time is cut into blocks that stay in the cache. The forward pass keeps only the message that enters each block, and the
backward pass runs a block forward again before it goes back over it.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy import inf, nan, ndarray as Array, uint64

from probabstract.hmm.chain import TIES, Logs, steepest
from probabstract_numpy import semirings as rings
from probabstract_numpy.batched import BatchedLoop
from probabstract_numpy.blocks import (
    BLOCK,
    STRIDE,
    Work,
    backward_block,
    copy_row,
    fits_one_register,
    forward_block,
    load_matrix,
    padded,
    workspace,
)
from probabstract_numpy.lanes import (
    WIDTH,
    Lanes,
    exp,
    first_at_least,
    kernel,
    larger,
    largest,
    lean_kernel,
    load,
    pasted,
    piece,
    splat,
    store,
    transpose,
    where_at_least,
)
from probabstract_numpy.semirings import BEST, LOGS, SCALED


@pasted
def _prepare(ring: int, matrices: Array, members: Array, n: int, flaw: float, work: Work) -> float:
    """Load member n's matrix, unless it is there already or changes with each step."""
    if matrices.shape[1] != 1 or (n and members[n, 1] == members[n - 1, 1]):
        return flaw
    return load_matrix(ring, matrices[members[n, 1], 0], work)


@pasted
def _forward_pass(ring: int, initial: Array, matrices: Array, emission: Array, entering: Array, work: Work) -> float:
    """The log likelihood. The message that enters each block is kept if `entering` has room."""
    steps = emission.shape[1]
    width, total = work.width, 0.0
    for first in range(0, steps, BLOCK):
        if first and len(entering):
            copy_row(entering, first // BLOCK * width, work.predicted, BLOCK * width, width)
        total += forward_block(ring, initial, matrices, emission, first, min(BLOCK, steps - first), work)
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
    width, flaw = work.width, 0.0
    for n in range(len(members)):
        at, flaw = members[n], _prepare(ring, matrices, members, n, flaw, work)
        so_far, scores = flaw, emission[at[2]]
        for first in range(0, steps, BLOCK):
            length = min(BLOCK, steps - first)
            so_far += forward_block(ring, initial[at[0]], matrices[at[1]], scores, first, length, work)
            for t in range(length):
                evidence = work.scales[t] + rings.log_total(ring, work.filtered, t * width, width)
                for k in range(count):
                    # From the prediction, since a filtered probability may have underflowed.
                    before, score = work.predicted[t * width + k], scores[k, first + t]
                    before = initial[at[0], k] if first + t == 0 else math.log(before) if ring == SCALED else before
                    logit = before + (score - work.peaks[t]) - evidence if evidence > -inf else -inf
                    out[n, first + t, k] = nan if math.isnan(so_far) else logit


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
    """`moves` must hold zeros. Nothing more is written for a sequence that is impossible.

    If `moves` has no room, none are counted and the marginals are laid out by step.
    """
    totals, firsts, moves, marginals = results
    by_step = moves.shape[2] == 0
    _, count, steps = emission.shape
    width, flaw = work.width, 0.0
    for n in range(len(members)):
        at, flaw = members[n], _prepare(ring, matrices, members, n, flaw, work)
        start, given, scores = initial[at[0]], matrices[at[1]], emission[at[2]]
        totals[n] = total = flaw + _forward_pass(ring, start, given, scores, entering, work)
        if not total > -inf:
            continue
        for first in range((steps - 1) // BLOCK * BLOCK, -1, -BLOCK):
            length = min(BLOCK, steps - first)
            if first + length < steps:
                copy_row(work.predicted, BLOCK * width, entering, first // BLOCK * width, width)
                forward_block(ring, start, given, scores, first, length, work)
            counted = 0 if by_step else int(min(lengths[at[3]], steps)) - 1 - first
            backward_block(ring, given, first, length, steps, counted, limits[1], work, moves[n])
            for j in range(0, length * width, WIDTH):
                now, later = load(work.filtered, j), load(work.future, j)
                store(work.filtered, j, now * later if ring == SCALED else exp(now + later))
            for t in range(length if by_step else 0):
                for k in range(count):
                    marginals[n, uint64(first + t), uint64(k)] = work.filtered[uint64(t * width + k)]
            transpose(work.by_state, STRIDE, work.filtered, width, 0 if by_step else length, width)
            for k in range(0 if by_step else count):
                row = marginals[n, k, first:]
                for t in range(0 if limits[2] else length):
                    row[uint64(t)] = work.by_state[uint64(k * STRIDE + t)]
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
    width, flaw = work.width, 0.0
    # Rows overlap: what is read past a row's end meets the padding of the matrix, which is -inf.
    stay = work.future
    for k in range(width):
        stay[k] = 0 if k < count else -inf
    for n in range(len(members)):
        at, flaw = members[n], _prepare(ring, matrices, members, n, flaw, work)
        end, best, given = int(min(lengths[at[3]], steps)), flaw, matrices[at[1]]
        is_narrow = fits_one_register(ring, given, work)
        for first in range(0, end, BLOCK):
            length = min(BLOCK, end - first)
            best += forward_block(ring, initial[at[0]], given, emission[at[2]], first, length, work)
            for t in range(length):
                if is_narrow and first + t < end - 1:
                    store(scores, (first + t) * count, _pointers(t, count, tie, work))
                else:
                    copy_row(scores, (first + t) * count, work.filtered, t * width, width)
        state, moves = 0, stay
        for t in range(end - 1 if best > -inf else -1, -1, -1):
            if is_narrow and t < end - 1:
                out[n, uint64(t)] = state = int(scores[uint64(t * count + state)])
                continue
            if len(given) > 1 and t < end - 1:
                load_matrix(ring, given[t], work)
            out[n, t] = state = _first_best(scores, t * count, moves, state * width, tie, width)
            moves = work.transposed


@piece
def _pointers(t: int, count: int, tie: float, work: Work) -> Lanes:
    """For each next state, the first best state at step t. For few states this beats looking on the way back."""
    enough, pointers = load(work.predicted, (t + 1) * WIDTH) - tie, splat(0.0)
    for i in range(count - 1, -1, -1):
        pointers = where_at_least(
            work.filtered[uint64(t * WIDTH + i)] + load(work.matrix, i * WIDTH), enough, i, pointers
        )
    return pointers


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
    return ring, _logarithms(initial, logs[0], float), matrices, scores, members, workspace(initial.shape[-1])


def _with_one_result(loop: Callable[..., None]) -> Callable[..., None]:
    return lambda results, arguments, members, logs, **_: loop(*_chain(arguments, members, logs), results[0])


def _smoothed(results: Any, arguments: Any, members: Array, logs: Logs, limits: tuple[float, ...]) -> Array:
    """Returns the members whose sequences are impossible or flawed."""
    _, count, steps = arguments[2].shape
    entering = np.empty((steps // BLOCK + 1) * padded(count))
    _smooth(*_chain(arguments, members, logs), arguments[3], limits, results, entering)
    return np.flatnonzero(~(results[0] > -inf))


def _run_marginals(results: Any, arguments: Any, members: Array, logs: Logs, **_: Any) -> None:
    (marginals,), size = results, len(members)
    totals, firsts = np.empty(size, marginals.dtype), np.empty((size, marginals.shape[-1]), marginals.dtype)
    unused = _logarithms(totals, True, totals.dtype)
    outputs = totals, firsts, np.empty((size, 1, 0, 0)), marginals
    marginals[_smoothed(outputs, [*arguments, unused], members, logs, (0.0, 0.0, 0.0))] = nan


def _run_smoother(results: Any, arguments: Any, members: Array, logs: Logs, slopes: Logs, dtype: str, **_: Any) -> None:
    totals, firsts, moves, marginals = results
    limits = tuple([steepest(dtype) if wanted else 0.0 for wanted in slopes])
    wide = moves if moves.dtype == float else np.empty(moves.shape)
    wide.fill(0)
    failed = _smoothed((totals, firsts, wide, marginals), arguments, members, logs, limits)
    if slopes[1] or wide is not moves:
        np.minimum(wide, math.exp(limits[1]) if slopes[1] else inf, out=moves)
    for counts in results[1:] if failed.size else ():
        counts[failed] = np.where(np.isnan(totals[failed]), nan, 0).reshape(-1, *[1] * (counts.ndim - 1))


def _run_viterbi(results: Any, arguments: Any, members: Array, logs: Logs, dtype: str, **_: Any) -> None:
    (_, count, steps), tie = arguments[2].shape, TIES[dtype]
    results[0].fill(-1)
    scores = np.empty(steps * count + padded(count))
    _viterbi(*_chain(arguments, members, logs, BEST), arguments[3], tie, scores, results[0])


_loop = partial(BatchedLoop, narrow_from=50_000)
forward = _loop((1, 3, 2), lambda dtype, *_: [((), dtype)], _with_one_result(_likelihood))
filtered = _loop((1, 3, 2), lambda dtype, *shapes: [(shapes[2][::-1], dtype)], _with_one_result(_filter))
marginals = _loop((1, 3, 2), lambda dtype, *shapes: [(shapes[2][::-1], dtype)], _run_marginals)
smoothed = _loop((1, 3, 2, 0), lambda dtype, *shapes: [(one, dtype) for one in ((), *shapes[:3])], _run_smoother)
viterbi = _loop((1, 3, 2, 0), lambda _, *shapes: [(shapes[2][1:], np.int32)], _run_viterbi)
draw = BatchedLoop(
    (3, 2, 1),
    lambda _, *shapes: [(shapes[2], np.int32)],
    lambda results, arguments, members, **_: _draw(*arguments, members, results[0]),
)
