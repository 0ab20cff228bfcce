"""How the Numba loops over Markov chains fill their lanes.

A group is up to eight sequences, one to a lane. If lanes are left over, long sequences with fixed transitions are cut
into pieces. A piece starts from a guess at its message, made by running over some steps before it. Chains forget their
start, so the guess is usually what the piece before ends with, to rounding. If it is not, the pass is run again from
those ends, which makes at least one more piece right. No step along a chain can magnify the relative error of a
message, so the answer is that of a sequential pass, and at worst so is the time.
"""

import math
from collections import namedtuple
from typing import NamedTuple

from numpy import inf, ndarray as Array

from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract_numpy.grids import Grid, copy, fill, from_corner, in_lane, numbers, rows_of_lanes
from probabstract_numpy.lanes import WIDTH, Lanes, log, part, piece, splat
from probabstract_numpy.semirings import SCALED, Band

BLOCK = 64
"""Steps that are worked on at a time, so that they stay in the cache."""
AGREEMENT = 2e-13

Chains = namedtuple("Chains", "ring count steps initial matrices flaws emission loc scale members order ends memory")
"""A batch, laid out as `BatchedLoop` does. `order` brings members with the same matrices together, `ends` has their
lengths, `flaws` is NaN for matrices that hold one and else zero, and `loc` and `scale` may be empty."""
Group = namedtuple("Group", "start size pieces span warm_up band matrices is_mixed")
"""`size` members from position `start` of the order, each cut into `pieces` of `span` steps. They share the
`matrices`, unless the group `is_mixed`: then each has one matrix of its own, which is in the workspace."""


class Work(NamedTuple):
    """Grids of lanes, with a row for each state unless they say otherwise. Up to `factors`, a column is a step."""

    scores: Grid
    weights: Grid
    predicted: Grid
    filtered: Grid
    future: Grid
    """What later steps say of each state."""
    ahead: Grid
    """`future` times `weights`."""
    observed: Grid
    """Two rows: the observation, and whether it is seen."""
    peaks: Grid
    """One row: the log of what was divided out of `weights`."""
    factors: Grid
    """One row: what the next prediction was rescaled by."""
    message: Grid
    later: Grid
    """The message of the backward pass."""
    entering: Grid
    """The message that this pass began with."""
    initial: Grid
    normal: Grid
    """Three columns: loc, 1 / scale and the log of the density's peak."""
    in_normal: Grid
    """Two columns: the slopes in loc and scale."""
    matrix: Grid
    moves: Grid
    new_moves: Grid
    left: Grid
    """The steps from the start of the lane's piece to the end of its sequence. This and the rest hold one entry."""
    evidence: Grid
    faintest: Grid


def memory_size(count: int) -> int:
    return WIDTH * ((6 * count + 4) * (BLOCK + 1) + 10 * count + 2 * count * count + 3)


@piece
def workspace(memory: Array, count: int) -> Work:
    steps = rows_of_lanes(memory, 0, BLOCK + 1, 1)
    at = (6 * count + 4) * (BLOCK + 1)
    states, single = rows_of_lanes(memory, at + 3, 1, count), rows_of_lanes(memory, at, 1, 1)
    square = rows_of_lanes(memory, at + 3 + 10 * count, count, 1)
    return Work(
        steps,
        from_corner(steps, count, 0),
        from_corner(steps, 2 * count, 0),
        from_corner(steps, 3 * count, 0),
        from_corner(steps, 4 * count, 0),
        from_corner(steps, 5 * count, 0),
        from_corner(steps, 6 * count, 0),
        from_corner(steps, 6 * count + 2, 0),
        from_corner(steps, 6 * count + 3, 0),
        states,
        from_corner(states, 0, 1),
        from_corner(states, 0, 2),
        from_corner(states, 0, 3),
        from_corner(states, 0, 4),
        from_corner(states, 0, 7),
        square,
        from_corner(square, count, 0),
        from_corner(states, 0, 9),
        single,
        from_corner(single, 1, 0),
        from_corner(single, 2, 0),
    )


@piece
def place_of(chains: Chains, group: Group, lane: int) -> tuple[int, int]:
    """The lane's member, and the step that its piece starts at."""
    return chains.order[group.start + lane % group.size], lane // group.size * group.span


@piece
def block_length(group: Group, first: int) -> int:
    return BLOCK if group.pieces > 1 else min(BLOCK, group.span - first)


@piece
def matrix_after(chains: Chains, group: Group, step: int, count: int) -> Grid:
    return from_corner(group.matrices, max(min(step, chains.matrices.shape[1] - 1), 0) * count, 0)


@piece
def entry(group: Group, work: Work, shared: Grid, i: int, j: int) -> Lanes:
    return work.matrix[i, j] if group.is_mixed else splat(shared[i, j])


@piece
def _band(ring: int, matrix: Grid, count: int, band: Band) -> Band:
    """The band, widened to hold the matrix."""
    below, above = band
    for i in range(count):
        for j in range(0 if min(below, above) == count - 1 else count):
            if matrix[i, j] != (0.0 if ring == SCALED else -inf):
                below, above = max(below, i - j), max(above, j - i)
    return below, above


@part
def group_from(chains: Chains, start: int) -> Group:
    """The next group, with its parameters put in the workspace."""
    members, order, count, steps = chains.members, chains.order, chains.count, chains.steps
    work, each = workspace(chains.memory, count), chains.matrices.shape[1]
    size, shared = min(WIDTH - start % WIDTH, len(order) - start), members[order[start], 1]
    while each > 1 and members[order[start + size - 1], 1] != shared:
        size -= 1
    is_mixed, matrices = members[order[start + size - 1], 1] != shared, numbers(chains.matrices, 0, count, 1)
    band, span = (0, 0) if each == 1 else (count - 1, count - 1), steps
    for lane in range(WIDTH if is_mixed else 1):
        own = from_corner(matrices, members[order[start + lane % size], 1] * each * count, 0)
        band = _band(chains.ring, own, count, band)
        copy(in_lane(work.matrix, lane), own, count if is_mixed else 0, count)
    if each == 1 and steps >= 4 * BLOCK and 2 * size <= WIDTH:
        span = math.ceil(steps / (WIDTH // size * BLOCK)) * BLOCK
    warm_up = BLOCK * min(span // (16 * BLOCK) + 1, 8) if span < steps else 0
    pieces, matrices = math.ceil(steps / span), from_corner(matrices, shared * each * count, 0)
    group = Group(start, size, pieces, span, warm_up, band, matrices, is_mixed)
    fill(work.initial, 0.0, count, 1)
    work.left[0, 0], work.faintest[0, 0] = -inf, 1.0
    for lane in range(size * pieces):
        n, step = place_of(chains, group, lane)
        in_lane(work.left, lane)[0, 0] = chains.ends[n] - step
        for k in range(0 if step else count):
            in_lane(work.initial, lane)[k, 0] = chains.initial[members[n, 0], k] + chains.flaws[members[n, 1]]
        for k in range(count if len(chains.loc) else 0):
            in_lane(work.normal, lane)[k, 0] = chains.loc[members[n, -2], k]
            in_lane(work.normal, lane)[k, 1] = 1 / chains.scale[members[n, -1], k]
    for k in range(count if len(chains.loc) else 0):
        work.normal[k, 2] = log(work.normal[k, 1]) - LOG_SQRT_2PI
    return group


@part
def is_settled(ring: int, group: Group, message: Grid, entering: Grid, count: int, forward: bool) -> bool:
    """Whether each piece was entered with the message that its neighbour left. If not, they are now."""
    agrees = True
    for earlier in range(group.size * (group.pieces - 1)):
        source, target = (earlier, earlier + group.size) if forward else (earlier + group.size, earlier)
        for k in range(count):
            found, guess = in_lane(message, source)[k, 0], in_lane(entering, target)[k, 0]
            size = min(found, guess) if ring == SCALED else 1 + min(abs(found), abs(guess))
            if abs(found - guess) > AGREEMENT * size or math.isnan(found) != math.isnan(guess):
                agrees = False
            in_lane(entering, target)[k, 0] = found
    copy(message, entering, count, 1)
    return agrees


@part
def write_steps(chains: Chains, group: Group, first: int, out: Array, by_step: bool, grid: Grid) -> None:
    """A block of each lane into `out`, which is (members, rows, steps), or (members, steps, rows) if `by_step`."""
    rows, steps = out.shape[2 if by_step else 1], chains.steps
    for lane in range(group.size * group.pieces):
        n, step = place_of(chains, group, lane)
        whole = numbers(out, n * rows * steps, 1 if by_step else steps, rows if by_step else 1)
        length = min(block_length(group, first), steps - step - first)
        copy(from_corner(whole, 0, step + first), in_lane(grid, lane), rows, length)


@part
def write_sums(chains: Chains, group: Group, out: Array, at: int, grid: Grid, size: int) -> None:
    """A column of each member, summed over its pieces, into its row of the matrix `out` from column `at`."""
    for lane in range(group.size * group.pieces - 1, -1, -1):
        if lane >= group.size:
            for i in range(size):
                in_lane(grid, lane - group.size)[i, 0] += in_lane(grid, lane)[i, 0]
        else:
            row = numbers(out, chains.order[group.start + lane] * out.shape[1] + at, 1, 1)
            copy(row, in_lane(grid, lane), size, 1)
