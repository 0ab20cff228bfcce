"""The Viterbi recursion for many short sequences of one model with few states.

A step is then so little arithmetic that passing blocks through memory would take most of the time. This loop is
compiled for each number of states, and takes a whole step in registers.
"""

import math
from collections.abc import Sized

from numpy import float64, inf, nan, ndarray as Array

from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.hmm.chain import Logs
from probabstract_numpy import semirings as rings
from probabstract_numpy.blocks import normal_score, weigh, weigh_step
from probabstract_numpy.grids import (
    Grid,
    copy,
    fill,
    from_corner,
    in_lane,
    numbers,
    on_stack,
    rows_of_lanes,
    store_column,
)
from probabstract_numpy.groups import Work, memory_size, workspace
from probabstract_numpy.lanes import WIDTH, Lanes, lean_kernel, log, piece, splat, where_less
from probabstract_numpy.semirings import BEST

MOST_STATES, MOST_STEPS, FEWEST_SEQUENCES = 8, 4096, 64
_MEMORY = memory_size(MOST_STATES)

Model = tuple[Array, Array, Array, Array, Logs]
"""The initial distribution, the transitions, loc and scale, which may be dummies, and what is in logarithms."""
Sequences = tuple[Array, Array, Array]
"""The emission in logarithms, the lengths, and the members."""


def suits(paths: Array, initial: Array, transition: Array, emission: Array, _: Array, *normal: Array) -> bool:
    """Whether the arguments of `hmm_viterbi` have one model, and a sequence of its own for each path."""
    count, (rows, steps) = initial.shape[-1], emission.shape[-2:]
    is_one_model = transition.size == count * count and all(x.size == count for x in (initial, *normal))
    is_many = emission.size == rows * paths.size and paths.size >= FEWEST_SEQUENCES * steps
    return is_one_model and is_many and count <= MOST_STATES and steps <= MOST_STEPS


@piece
def _load(model: Model, work: Work, count: int) -> None:
    initial, transition, loc, scale, logs = model
    flaw = 0.0
    for i in range(count):
        for j in range(count):
            given = float64(transition[0, 0, i, j])
            work.matrix[i, j] = move = given if logs[1] else math.log(given)
            flaw = flaw if move < inf else nan
    for k in range(count):
        work.initial[k, 0] = flaw + (initial[0, k] if logs[0] else math.log(float64(initial[0, k])))
        work.normal[k, 0], work.normal[k, 1] = float64(loc[0, k]), 1 / float64(scale[0, k])
        work.normal[k, 2] = log(work.normal[k, 1]) - LOG_SQRT_2PI


@piece
def _forward(sequences: Sequences, start: int, kept: Grid, work: Work, count: int, observed: int) -> None:
    """Keep each step's message. A flaw, like an impossible step, shows in all the later ones."""
    emission, _, members = sequences
    steps, rows, loaded = emission.shape[2], observed or count, work.observed if observed else work.scores
    given = numbers(emission, members[start, 2] * rows * steps, rows * steps, 1)
    fill(work.predicted, 0.0, count, 1)
    for t in range(steps):
        for row in range(rows):
            for lane in range(WIDTH):
                in_lane(loaded, lane)[row, 0] = given[lane, row * steps + t]
        for k in range(count if observed else 0):
            score = normal_score(work.observed[0, 0], k, work)
            work.scores[k, 0] = where_less(0.0, work.observed[1, 0], score, 0.0) if observed == 2 else score
        weigh_step(BEST, t, 0, work, count)
        factor = rings.inverse(BEST, weigh(BEST, work.filtered, work.predicted, work.weights, 0, count)[0])
        copy(from_corner(kept, 0, t), work.filtered, count, 1)
        rings.advance(BEST, work.predicted, work.filtered, work.matrix, factor, count, (count, count))


@piece
def _state_before(state: Lanes, message: Grid, tie: float, work: Work, count: int) -> Lanes:
    """The first best one. Past a sequence's end the state is −1, and every move to that is free."""
    for i in range(count):
        move = splat(0.0)
        for j in range(count):
            move = where_less(state, j, move, work.matrix[i, j])
        work.ahead[i, 0] = message[i, 0] + move
    enough, best = rings.total(BEST, work.ahead, 0, count) - tie, splat(count - 1)
    for i in range(count - 2, -1, -1):
        best = where_less(work.ahead[i, 0], enough, best, i)
    return best


@piece
def _backward(sequences: Sequences, start: int, kept: Grid, tie: float, out: Array, work: Work, count: int) -> None:
    """A sequence whose last message is NaN or all −inf is taken to have no steps."""
    (_, lengths, members), steps = sequences, out.shape[1]
    for lane in range(WIDTH):
        length = lengths[members[start + lane, 3]]
        end = int(max(length, 0)) if length < steps else steps
        in_lane(work.left, lane)[0, 0] = end
        copy(in_lane(work.message, lane), from_corner(in_lane(kept, lane), 0, max(end, 1) - 1), count, 1)
    ends = where_less(-inf, rings.total(BEST, work.message, 0, count), work.left[0, 0], 0.0)
    paths, state = numbers(out, start * steps, steps, 1), splat(-1.0)
    for t in range(steps - 1, -1, -1):
        state = where_less(t, ends, _state_before(state, from_corner(kept, 0, t), tie, work, count), -1.0)
        store_column(paths, t, state)


@piece
def _decode(sequences: Sequences, tie: float, kept: Grid, out: Array, work: Work, count: int, observed: int) -> None:
    for member in range(0, len(out), WIDTH):
        start = min(member, len(out) - WIDTH)  # the last group overlaps the one before
        _forward(sequences, start, kept, work, count, observed)
        _backward(sequences, start, kept, tie, out, work, count)


@lean_kernel
def viterbi(
    model: Model, sequences: Sequences, states: Sized, observed: Sized, tie: float, memory: Array, out: Array
) -> None:
    """The lengths of two tuples give constants: the states, and the rows of observations if emissions are Gaussian."""
    work, kept = workspace(on_stack(_MEMORY), len(states)), rows_of_lanes(memory, 0, 1, len(states))
    _load(model, work, len(states))
    _decode(sequences, tie, kept, out, work, len(states), len(observed))
