"""The Viterbi recursion for many short sequences of one model with few states.

A step is then so little arithmetic that passing blocks through memory would take most of the time. This loop is
compiled for each number of states, and takes a whole step in registers.
"""

from collections.abc import Sized

from numpy import inf, ndarray as Array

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
from probabstract_numpy.groups import Chains, Work, complete_normal, memory_size, put_initial, put_normal, workspace
from probabstract_numpy.lanes import WIDTH, Lanes, lean_kernel, piece, splat, where_less
from probabstract_numpy.semirings import BEST

MOST_STATES, MOST_STEPS, FEWEST_SEQUENCES = 8, 4096, 64
_MEMORY = memory_size(MOST_STATES)


def suits(paths: Array, initial: Array, transition: Array, emission: Array, _: Array, *normal: Array) -> bool:
    """Whether the arguments of `hmm_viterbi` have one model, and a sequence of its own for each path."""
    count, (rows, steps) = initial.shape[-1], emission.shape[-2:]
    is_one_model = transition.size == count * count and all(x.size == count for x in (initial, *normal))
    is_many = emission.size == rows * paths.size and paths.size >= FEWEST_SEQUENCES * steps
    return is_one_model and is_many and count <= MOST_STATES and steps <= MOST_STEPS


@piece
def _forward(chains: Chains, start: int, kept: Grid, work: Work, count: int, observed: int) -> None:
    """Keep each step's message. A flaw, like an impossible step, shows in all the later ones."""
    steps, rows, given = chains.steps, observed or count, work.observed if observed else work.scores
    sequences = numbers(chains.emission, chains.members[start, 2] * rows * steps, rows * steps, 1)
    fill(work.predicted, 0.0, count, 1)
    for t in range(steps):
        for row in range(rows):
            for lane in range(WIDTH):
                in_lane(given, lane)[row, 0] = sequences[lane, row * steps + t]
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
def _backward(chains: Chains, start: int, kept: Grid, tie: float, out: Array, work: Work, count: int) -> None:
    """A sequence whose last message is NaN or all −inf is taken to have no steps."""
    for lane in range(WIDTH):
        end = numbers(chains.ends, start, 1, 0)[lane, 0]
        in_lane(work.left, lane)[0, 0] = end
        copy(in_lane(work.message, lane), from_corner(in_lane(kept, lane), 0, max(end, 1) - 1), count, 1)
    ends = where_less(-inf, rings.total(BEST, work.message, 0, count), work.left[0, 0], 0.0)
    paths, state = numbers(out, start * chains.steps, chains.steps, 1), splat(-1.0)
    for t in range(chains.steps - 1, -1, -1):
        state = where_less(t, ends, _state_before(state, from_corner(kept, 0, t), tie, work, count), -1.0)
        store_column(paths, t, state)


@piece
def _decode(chains: Chains, tie: float, kept: Grid, out: Array, work: Work, count: int, observed: int) -> None:
    put_initial(chains, 0, work.initial, count)
    put_normal(chains, 0, work.normal, count)
    complete_normal(chains, work.normal, count)
    copy(work.matrix, numbers(chains.matrices, 0, count, 1), count, count)
    for member in range(0, len(out), WIDTH):
        start = min(member, len(out) - WIDTH)  # the last group overlaps the one before
        _forward(chains, start, kept, work, count, observed)
        _backward(chains, start, kept, tie, out, work, count)


@lean_kernel
def viterbi(chains: Chains, states: Sized, observed: Sized, tie: float, out: Array) -> None:
    """The lengths of two tuples give constants: the states, and the rows of observations if emissions are Gaussian.

    The chains' memory holds a message for each step.
    """
    work, kept = workspace(on_stack(_MEMORY), len(states)), rows_of_lanes(chains.memory, 0, 1, len(states))
    _decode(chains, tie, kept, out, work, len(states), len(observed))
