"""The hidden Markov recursions as Numba loops, in float64. `probabstract.hmm.chain` defines them.

Time is cut into blocks that stay in the cache. The forward pass keeps only the message that enters each block, and the
backward pass runs a block forward again before it goes back over it. A loop in the `SCALED` arithmetic gives up, and
returns False, as soon as underflow might reach its answer.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy import inf, nan, ndarray as Array

from probabstract.hmm.chain import TIES, Logs, steepest
from probabstract_numpy import expectations, few_states, semirings as rings
from probabstract_numpy.batched import BatchedLoop, Job
from probabstract_numpy.blocks import backward_block, forward_block, forward_pass, is_exact
from probabstract_numpy.grids import Grid, copy, fill, from_corner, in_lane, numbers, rows_of_lanes, transposed
from probabstract_numpy.groups import (
    BLOCK,
    Chains,
    Group,
    block_length,
    group_from,
    is_settled,
    memory_size,
    workspace,
    write_steps,
    write_sums,
)
from probabstract_numpy.lanes import WIDTH, kernel, lane_memory, lean_kernel, pasted, piece
from probabstract_numpy.long_arrays import ELEMENTARY
from probabstract_numpy.memory import Layout
from probabstract_numpy.semirings import BEST, LOGS, SCALED


@forward_pass
@pasted
def _write_filtered(chains: Chains, group: Group, first: int, logits: Array) -> None:
    if len(logits):
        work = workspace(chains.memory, chains.count)
        found = expectations.log_filtered(chains.ring, first, block_length(group, first), work, chains.count)
        write_steps(chains, group, first, logits, True, found)


@forward_pass
@piece
def _keep_messages(chains: Chains, group: Group, first: int, kept: Grid) -> None:
    """The one that enters each block."""
    copy(from_corner(kept, 0, first // BLOCK), workspace(chains.memory, chains.count).predicted, chains.count, 1)


_write_pointers = forward_pass(expectations.write_pointers)


@lean_kernel
def _filter(chains: Chains, totals: Array, logits: Array) -> bool:
    """`logits` may be empty."""
    work, start = workspace(chains.memory, chains.count), 0
    while start < len(totals):
        group = group_from(chains, start)
        _write_filtered(chains, group, logits)
        if not is_exact(work):
            return False
        write_sums(chains, group, totals, 0, work.evidence, 1)
        start += group.size
    return True


@piece
def _read_block(chains: Chains, group: Group, first: int, limits: Any, by_step: bool, results: Any) -> None:
    _, firsts, moves, states, in_loc, _ = results
    ring, count, n = chains.ring, chains.count, block_length(group, first)
    work, varies = workspace(chains.memory, count), chains.matrices.shape[1] > 1
    if first == 0:
        starts = Group(
            group.start, group.size, 1, group.span, group.warm_up, group.band, group.matrices, group.is_mixed
        )
        write_sums(chains, starts, firsts, 0, expectations.first_states(ring, limits[0], work, count), count)
    found = expectations.states(ring, first, n, 0.0 if len(in_loc) else limits[2], work, count)
    if len(in_loc):
        found = expectations.normal_slopes(found, n, work, count)
    write_steps(chains, group, first, states, by_step, found)
    for t in range(0 if not moves.shape[1] else min(n, chains.steps - 1 - first) if varies else 1):
        expectations.add_moves(chains, group, first, t, t + 1 if varies else n, limits[1])
        if varies:
            write_sums(chains, group, moves, (first + t) * count * count, transposed(work.moves), count * count)
            fill(work.moves, 0.0, count, count)


@piece
def _backward_pass(chains: Chains, group: Group, kept: Grid, limits: Any, by_step: bool, results: Any) -> None:
    ring, count, last = chains.ring, chains.count, (group.span - 1) // BLOCK * BLOCK
    work, first, is_read = workspace(chains.memory, count), last + group.warm_up, True
    fill(work.later, rings.one(ring), count, 1)
    while first >= 0 and is_exact(work):
        if first == last:
            copy(work.entering, work.later, count, 1)
            fill(work.moves, 0.0, count if results[2].size else 0, count)
            fill(work.in_normal, 0.0, count, 2)
        if chains.steps > BLOCK:
            copy(work.message, from_corner(kept, 0, min(first, last) // BLOCK), count, 1)
            forward_block(chains, group, first)
        backward_block(chains, group, first)
        if first <= last and is_read:
            _read_block(chains, group, first, limits, by_step, results)
        first -= BLOCK
        if first < 0:  # after a wrong guess, nothing is read until the pieces meet
            is_right = is_settled(ring, group, work.later, work.entering, count, False)
            first, is_read = first if is_right and is_read else last, is_right


@lean_kernel
def _smooth(chains: Chains, limits: Any, by_step: bool, results: Any, memory: Array) -> bool:
    """The moves, and the slopes in loc and scale, may be empty. A sequence that is impossible gets arbitrary counts."""
    totals, _, moves, _, in_loc, in_scale = results
    count, start = chains.count, 0
    work, kept = workspace(chains.memory, count), rows_of_lanes(memory, 0, 1, count)
    while start < len(totals):
        group = group_from(chains, start)
        _keep_messages(chains, group, kept)
        write_sums(chains, group, totals, 0, work.evidence, 1)
        _backward_pass(chains, group, kept, limits, by_step, results)
        if not is_exact(work):
            return False
        if moves.shape[1] and chains.matrices.shape[1] == 1:
            write_sums(chains, group, moves, 0, transposed(work.moves), count * count)
        if len(in_loc):
            write_sums(chains, group, in_loc, 0, work.in_normal, count)
            write_sums(chains, group, in_scale, 0, from_corner(work.in_normal, 0, 1), count)
        start += group.size
    return True


@piece
def _follow(chains: Chains, group: Group, pointers: Array, walkers: Array, out: Array) -> None:
    """The members take turns at each step, so that each one's wait for its pointer overlaps with the others'."""
    count, steps, size, lanes = chains.count, chains.steps, group.size, group.size * group.pieces
    state, row, end = numbers(walkers, 0, 1, 0), numbers(walkers, WIDTH, 1, 0), numbers(walkers, 2 * WIDTH, 1, 0)
    for m in range(size):
        is_possible = in_lane(workspace(chains.memory, count).evidence, m)[0, 0] > -inf
        state[m, 0], row[m, 0] = count, chains.order[group.start + m]
        end[m, 0] = chains.ends[row[m, 0]] if is_possible else 0
    for part in range(group.pieces - 1, -1, -1):
        offset = part * group.span
        for t in range(min(group.span, steps - offset) - 1, -1, -1):
            before = numbers(pointers, t * (count + 1) * lanes + part * size, lanes, 1)
            paths = numbers(out, offset + t, steps, 1)
            for m in range(size):
                if offset + t < end[m, 0]:
                    paths[row[m, 0], 0] = state[m, 0] = before[state[m, 0], m]
                else:
                    paths[row[m, 0], 0] = -1


@lean_kernel
def _viterbi(chains: Chains, tie: float, totals: Array, pointers: Array, walkers: Array, out: Array) -> None:
    work, start = workspace(chains.memory, chains.count), 0
    while start < len(out):
        group = group_from(chains, start)
        _write_pointers(chains, group, (tie, pointers))
        write_sums(chains, group, totals, 0, work.evidence, 1)
        _follow(chains, group, pointers, walkers, out)
        start += group.size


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


def _in_form(x: Array, is_log: bool, as_log: bool, dtype: Any = float) -> Array:
    """Read-only like the arguments, or Numba would compile again for each mix of the two kinds."""
    result = np.asarray(x, dtype)
    result = result if is_log == as_log else ELEMENTARY["log"](result) if as_log else np.exp(result)
    result.setflags(write=False)
    return result


_ABSENT = _in_form(np.empty((0, 0)), True, True)


def _chains(ring: int, arguments: Sequence[Array], members: Array, logs: Logs, dtype: str, **_: Any) -> Chains:
    initial, transition, emission, *rest = arguments
    count, steps, has_lengths = initial.shape[1], emission.shape[2], len(rest) % 2  # loc and scale come as a pair
    if not transition.shape[1]:
        transition = np.full((len(transition), 1, count, count), -math.log(count) if logs[1] else 1 / count)
    matrices = _in_form(transition, logs[1], ring != SCALED)
    if dtype == "float32":  # rows that sum to one only in float32 would drift over a long gap
        sums = (matrices if ring == SCALED else np.exp(matrices)).sum(-1, keepdims=True)
        matrices = _in_form(matrices / sums if ring == SCALED else matrices - np.log(sums), True, True)
    ends = np.minimum(rest[0], steps).astype(int)[members[:, 3]] if has_lengths else np.full(len(members), steps)
    loc, scale = [_in_form(x, True, True) for x in rest[has_lengths:]] or [_ABSENT, _ABSENT]
    return Chains(
        ring,
        count,
        steps,
        _in_form(initial, logs[0], True),
        matrices,
        np.multiply(np.maximum.reduce(transition, (1, 2, 3), initial=0), 0, dtype=float),
        _in_form(emission, logs[2], True, emission.dtype),
        loc,
        scale,
        members,
        members[:, 1].argsort(kind="stable") if len(matrices) > 1 else np.arange(len(members)),
        ends,
        lane_memory(memory_size(count)),
    )


def _exactly(loop: Callable[..., bool], arguments: Sequence[Array], members: Array, options: Any, *others: Any) -> Job:
    scaled = _chains(SCALED, arguments, members, **options)
    return lambda: loop(scaled, *others) or loop(_chains(LOGS, arguments, members, **options), *others)


def _scoring(results: Any, arguments: Any, members: Array, **options: Any) -> Job:
    return _exactly(_filter, arguments, members, options, results[0][:, None], np.empty((0, 0, 0), results[0].dtype))


def _filtering(results: Any, arguments: Any, members: Array, **options: Any) -> Job:
    return _exactly(_filter, arguments, members, options, np.empty((len(members), 1), results[0].dtype), results[0])


def _both_passes(results: Any, arguments: Any, members: Array, options: Any, limits: Any, by_step: bool) -> Job:
    """The job returns the members whose sequences are impossible or flawed."""
    totals, firsts, moves, states, *normal = results
    absent = np.empty((0, 0), totals.dtype)
    rows = totals[:, None], firsts, moves.reshape(len(moves), -1), states, *(normal or [absent, absent])
    kept = lane_memory((arguments[2].shape[2] // BLOCK + 1) * firsts.shape[1] * WIDTH)
    passes = _exactly(_smooth, arguments, members, options, limits, by_step, rows, kept)

    def job() -> Array:
        passes()
        return np.flatnonzero(~(totals > -inf))

    return job


def _smoothing(results: Any, arguments: Any, members: Array, **options: Any) -> Job:
    (marginals,), size = results, len(members)
    unused = [np.empty(shape, marginals.dtype) for shape in (size, (size, marginals.shape[-1]), (size, 0))]
    passes = _both_passes([*unused, marginals], arguments, members, options, (0.0, 0.0, 0.0), True)

    def job() -> None:
        marginals[passes()] = nan

    return job


def _counting(results: Any, arguments: Any, members: Array, slopes: Logs, **options: Any) -> Job:
    limits = tuple([steepest(options["dtype"]) if wanted else 0.0 for wanted in slopes])
    passes = _both_passes(results, arguments, members, options, limits, False)

    def job() -> None:
        failed = passes()
        for counts in results[1:] if failed.size else ():
            counts[failed] = np.where(np.isnan(results[0][failed]), nan, 0).reshape(-1, *[1] * (counts.ndim - 1))

    return job


def _decoding(results: Any, arguments: Any, members: Array, **options: Any) -> Job:
    chains = _chains(BEST, arguments, members, **options)
    pointers = np.empty((chains.steps + WIDTH * BLOCK) * (chains.count + 1) * min(len(members), WIDTH), np.uint16)
    totals, walkers = np.empty((len(members), 1)), np.empty(3 * WIDTH, int)
    return partial(_viterbi, chains, TIES[options["dtype"]], totals, pointers, walkers, results[0])


def _decoding_few(results: Any, arguments: Any, members: Array, **options: Any) -> Job:
    if len(members) < WIDTH:  # the last thread's share
        return _decoding(results, arguments, members, **options)
    (initial, transition, emission, lengths, *normal), logs = arguments, options["logs"]
    count, (_, rows, steps) = initial.shape[1], emission.shape
    model = initial, transition, *(normal or [initial, initial]), logs
    sequences = _in_form(emission, logs[2], True, emission.dtype), lengths, members
    sizes, kept = ((0,) * count, (0,) * (rows if normal else 0)), lane_memory(steps * count * WIDTH)
    return partial(few_states.viterbi, model, sequences, *sizes, TIES[options["dtype"]], kept, results[0])


def _by_step(dtype: Any, initial: Any, _: Any, emission: Any, *__: Any, **___: Any) -> list[Layout]:
    return [((emission[1], *initial), dtype)]


def _counts(dtype: Any, *shapes: Any, slopes: Logs, **_: Any) -> list[Layout]:
    of_emission = (shapes[2], *shapes[4:]) if slopes[2] else ((*shapes[0], shapes[2][1]),)
    return [(shape, dtype) for shape in ((), *shapes[:2], *of_emission)]


def _cost(initial: Any, _: Any, emission: Any, *__: Any) -> int:
    return emission[1] * (initial[0] + 4) * (initial[0] + 12) // 40


_loop = partial(BatchedLoop, narrow_from=50_000, cost=_cost, together=WIDTH)
forward = _loop((1, 3, 2, 1, 1), lambda dtype, *_, **__: [((), dtype)], _scoring)
filtered = _loop((1, 3, 2, 1, 1), _by_step, _filtering)
marginals = _loop((1, 3, 2, 1, 1), _by_step, _smoothing)
smoothed = _loop((1, 3, 2, 0, 1, 1), _counts, _counting)
_of_any = _loop((1, 3, 2, 0, 1, 1), lambda _, *shapes, **__: [(shapes[2][1:], np.int32)], _decoding)
_of_few = _of_any._replace(job=_decoding_few, cost=lambda k, _, emission, *__: emission[1] * k[0] * (k[0] + 2) // 16)
viterbi = _of_any._replace(instead=lambda *arrays: _of_few if few_states.suits(*arrays) else None)
draw = BatchedLoop(
    (3, 2, 1),
    lambda _, *shapes, **__: [(shapes[2], np.int32)],
    lambda results, arguments, members, **_: partial(_draw, *arguments, members, results[0]),
)
