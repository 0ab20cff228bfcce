"""Passes over a block of steps of a group of Markov chains, for the Numba loops in `hmm`.

Steps are counted from the start of each lane's piece. Those outside its sequence are taken as missing.
"""

from collections.abc import Callable
from typing import Any

from numpy import inf

from probabstract_numpy import semirings as rings
from probabstract_numpy.grids import Grid, copy, fill, from_corner, in_lane, numbers, transposed
from probabstract_numpy.groups import (
    BLOCK,
    Chains,
    Group,
    Work,
    block_length,
    is_settled,
    matrix_after,
    place_of,
    workspace,
)
from probabstract_numpy.lanes import Lanes, any_less, exp, larger, part, pasted, piece, smaller, splat, where_less
from probabstract_numpy.semirings import SCALED

FAINTEST = 1e-100
"""While no entry of a `SCALED` message is smaller, what underflows is below 1e-100 of anything that it is added to."""


@piece
def is_exact(work: Work) -> bool:
    return not any_less(work.faintest[0, 0], FAINTEST)


@piece
def normal_score(x: Lanes, k: int, work: Work) -> Lanes:
    z = (x - work.normal[k, 0]) * work.normal[k, 1]
    return work.normal[k, 2] - 0.5 * z * z


@piece
def _load_scores(chains: Chains, group: Group, first: int, n: int, work: Work, count: int) -> None:
    rows, steps, is_normal = chains.emission.shape[1], chains.steps, len(chains.loc) > 0
    for lane in range(0 if first >= 0 else group.size, group.size * group.pieces):
        member, step = place_of(chains, group, lane)
        given = numbers(chains.emission, chains.members[member, 2] * rows * steps + step + first, steps, 1)
        copy(in_lane(work.observed if is_normal else work.scores, lane), given, rows, min(n, steps - step - first))
    for t in range(n):
        is_given = work.observed[1, t] if is_normal and rows == 2 else splat(1.0)
        work.observed[1, t] = is_seen = where_less(first + t, work.left[0, 0], is_given, 0.0)
        work.observed[0, t] = x = where_less(0.0, is_seen, work.observed[0, t], 0.0)
        for k in range(count):
            score = normal_score(x, k, work) if is_normal else work.scores[k, t]
            work.scores[k, t] = where_less(0.0, is_seen, score, 0.0)


@piece
def weigh_step(ring: int, step: int, t: int, work: Work, count: int) -> Lanes:
    """A step's emissions over their largest, or NaN if any is flawed. Returns the log of what was divided out."""
    peak, sums = splat(-1e300), splat(0.0)
    for k in range(count):
        work.weights[k, t] = score = work.scores[k, t] if step else work.scores[k, t] + work.initial[k, 0]
        peak, sums = larger(score, peak), sums + score
    work.peaks[0, t] = peak = peak + 0.0 * larger(-1.0, sums)
    for k in range(count):
        gap = work.weights[k, t] - peak
        work.weights[k, t] = exp(gap) if ring == SCALED else gap
    return peak


@piece
def weigh(ring: int, out: Grid, message: Grid, weights: Grid, t: int, count: int) -> tuple[Lanes, Lanes]:
    """A message times its step's weights. Returns the largest result, and the smallest entry of the message."""
    peak, least = splat(-inf), splat(1.0)
    for k in range(count):
        out[k, t] = product = rings.times(ring, message[k, t], weights[k, t])
        peak, least = larger(peak, product), smaller(message[k, t], least)
    return peak, least


@part
def forward_block(chains: Chains, group: Group, first: int) -> None:
    """Carry `message` over the block, and add its log likelihood to `evidence`."""
    ring, count, n = chains.ring, chains.count, block_length(group, first)
    work = workspace(chains.memory, count)
    _load_scores(chains, group, first, n, work, count)
    evidence, faintest = splat(0.0), work.faintest[0, 0]
    for t in range(n):
        evidence += weigh_step(ring, first + t, t, work, count)
    copy(work.predicted, work.message, count, 1)
    before = rings.total(SCALED, work.message, 0, count)
    for t in range(n):
        peak, least = weigh(ring, work.filtered, work.predicted, work.weights, t, count)
        faintest = where_less(0.0, before, smaller(least, faintest), faintest)  # an impossible sequence is exact
        before = peak
        if t < n - 1:
            factor, log_scale = rings.rough_inverse(ring, peak)
        else:
            total = rings.total(ring, work.filtered, t, count)
            factor, log_scale = rings.inverse(ring, total), rings.to_log(ring, total)
        work.factors[0, t], evidence = factor, evidence + log_scale
        following, now = from_corner(work.predicted, 0, t + 1), from_corner(work.filtered, 0, t)
        if group.is_mixed:
            rings.advance(ring, following, now, work.matrix, factor, count, group.band)
        else:
            rings.advance(
                ring, following, now, matrix_after(chains, group, first + t, count), factor, count, group.band
            )
    copy(work.message, from_corner(work.predicted, 0, n), count, 1)
    work.evidence[0, 0] += evidence
    if ring == SCALED:
        work.faintest[0, 0] = faintest


@part
def _next_block(chains: Chains, group: Group, first: int) -> int:
    """The first step of the block to run after this one, which is at least the span once the pass is over."""
    ring, count = chains.ring, chains.count
    work = workspace(chains.memory, count)
    following = first + BLOCK
    if not is_exact(work):
        return group.span
    if following >= group.span and not is_settled(ring, group, work.message, work.entering, count, True):
        following = 0
    if following == 0:
        for lane in range(group.size):
            fill(in_lane(work.message, lane), rings.one(ring), count, 1)
        copy(work.entering, work.message, count, 1)
        work.evidence[0, 0] = 0.0
    return following


def forward_pass(read: Callable[..., None]) -> Any:
    """From `read(chains, group, first, given)`, a pass `(chains, group, given)` that calls it after each block."""

    @pasted
    def run(chains: Chains, group: Group, given: Any) -> None:
        fill(workspace(chains.memory, chains.count).message, rings.one(chains.ring), chains.count, 1)
        first = _next_block(chains, group, -group.warm_up - BLOCK)
        while first < group.span:
            forward_block(chains, group, first)
            if first >= 0:  # past the warm-up
                read(chains, group, first, given)
            first = _next_block(chains, group, first)

    return run


@piece
def _rescale(ring: int, message: Grid, t: int, factor: Lanes, count: int) -> None:
    for k in range(count):
        message[k, t] = rings.times(ring, message[k, t], factor)


@part
def backward_block(chains: Chains, group: Group, first: int) -> None:
    """Carry `later` back over the block that was last run forward. `filtered` times `future` is then the marginal."""
    ring, count, n = chains.ring, chains.count, block_length(group, first)
    work, band = workspace(chains.memory, count), (group.band[1], group.band[0])
    copy(from_corner(work.ahead, 0, n), work.later, count, 1)
    faintest = work.faintest[0, 0]
    for t in range(n - 1, -1, -1):
        future, ahead = from_corner(work.future, 0, t), from_corner(work.ahead, 0, t + 1)
        if group.is_mixed:
            rings.advance(ring, future, ahead, transposed(work.matrix), work.factors[0, t], count, band)
        else:
            matrix = transposed(matrix_after(chains, group, first + t, count))
            rings.advance(ring, future, ahead, matrix, work.factors[0, t], count, band)
        if t == n - 1:  # this starts the pass, and later keeps rounding from drifting
            least = weigh(ring, work.ahead, work.future, work.filtered, t, count)[1]
            factor, faintest = rings.inverse(ring, rings.total(ring, work.ahead, t, count)), smaller(least, faintest)
            _rescale(ring, work.future, t, factor, count)
            _rescale(ring, work.factors, t, factor, 1)
        faintest = smaller(weigh(ring, work.ahead, work.future, work.weights, t, count)[1], faintest)
    copy(work.later, work.ahead, count, 1)
    _rescale(ring, work.later, 0, rings.inverse(ring, rings.total(ring, work.later, 0, count)), count)
    if ring == SCALED:
        work.faintest[0, 0] = faintest
