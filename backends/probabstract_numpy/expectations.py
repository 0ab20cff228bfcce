"""What the Numba loops in `hmm` read off a block, once it has been run forward or both ways.

A count becomes a slope where it is given a `limit`: the count divided by its probability, zero or not, and at most the
exponential of the limit.
"""

from numpy import inf, ndarray as Array

from probabstract_numpy import semirings as rings
from probabstract_numpy.grids import Grid, fill, from_corner, transposed
from probabstract_numpy.groups import Chains, Group, Work, block_length, entry, matrix_after, workspace
from probabstract_numpy.lanes import Lanes, any_less, exp, part, piece, smaller, splat, store_whole, where_less
from probabstract_numpy.semirings import SCALED


@piece
def _log_predicted(ring: int, first: int, k: int, t: int, work: Work) -> Lanes:
    return rings.to_log(ring, work.predicted[k, t]) + (splat(0.0) if first + t else work.initial[k, 0])


@piece
def log_filtered(ring: int, first: int, n: int, work: Work, count: int) -> Grid:
    """From the prediction, since a filtered probability may have underflowed. It takes the place of the weights."""
    for t in range(n):
        evidence = rings.to_log(ring, rings.total(ring, work.filtered, t, count))
        for k in range(count):
            logit = _log_predicted(ring, first, k, t, work) + (work.scores[k, t] - work.peaks[0, t]) - evidence
            work.weights[k, t] = where_less(evidence, -1e308, -inf, logit)
    return work.weights


@piece
def _marginal(ring: int, k: int, t: int, work: Work) -> Lanes:
    return work.filtered[k, t] * work.future[k, t] if ring == SCALED else exp(work.filtered[k, t] + work.future[k, t])


@piece
def _slope(ring: int, log_others: Lanes, k: int, t: int, limit: float, work: Work) -> Lanes:
    """A marginal divided by one of its factors, given the log of the others up to its step."""
    return exp(smaller(limit, (log_others - work.peaks[0, t]) + rings.to_log(ring, work.future[k, t])))


@piece
def first_states(ring: int, limit: float, work: Work, count: int) -> Grid:
    """The count of each initial state, in the lanes that hold the start of a sequence."""
    for k in range(count):
        work.weights[k, 0] = (
            _slope(ring, work.scores[k, 0], k, 0, limit, work) if limit else _marginal(ring, k, 0, work)
        )
    return work.weights


@piece
def states(ring: int, first: int, n: int, limit: float, work: Work, count: int) -> Grid:
    """The count of each state at each step. It takes the place of the weights."""
    for k in range(count):
        for t in range(n):
            if limit:
                work.weights[k, t] = _slope(ring, _log_predicted(ring, first, k, t, work), k, t, limit, work)
            else:
                work.weights[k, t] = _marginal(ring, k, t, work)
    return work.weights


@piece
def normal_slopes(marginals: Grid, n: int, work: Work, count: int) -> Grid:
    """Add to the slopes in loc and scale, and return those in the observations. They take the place of `predicted`."""
    in_observed = work.predicted
    fill(in_observed, 0.0, 2, n)
    for k in range(count):
        loc, precision, in_loc, in_scale = work.normal[k, 0], work.normal[k, 1], splat(0.0), splat(0.0)
        for t in range(n):
            z, share = (work.observed[0, t] - loc) * precision, marginals[k, t] * work.observed[1, t]
            in_loc, in_scale = in_loc + share * z, in_scale + (share * z * z - share)
            in_observed[0, t] = in_observed[0, t] - share * z * precision
        work.in_normal[k, 0] += in_loc * precision
        work.in_normal[k, 1] += in_scale * precision
    return in_observed


@part
def add_moves(chains: Chains, group: Group, first: int, start: int, stop: int, limit: float) -> None:
    """Add to `moves` those from some steps of the block, which share their matrix. This overwrites their scores."""
    ring, count = chains.ring, chains.count
    work, matrix = workspace(chains.memory, count), matrix_after(chains, group, first + start, count)
    before, after = from_corner(work.scores, 0, start), from_corner(work.ahead, 0, start + 1)
    for t in range(start, stop):
        factor = where_less(first + t + 1, work.left[0, 0], work.factors[0, t], 0.0 if ring == SCALED else -inf)
        for k in range(count):
            work.scores[k, t] = rings.times(ring, work.filtered[k, t], factor)
    n, cap = stop - start, exp(splat(limit)) if limit else splat(inf)
    for i in range(count):
        if ring == SCALED:
            row = transposed(from_corner(before, i, 0))
            rings.sum_product(work.new_moves, row, transposed(after), splat(1.0), n, count, (n, count))
        for j in range(count):
            move = splat(rings.one(ring)) if limit else entry(group, work, matrix, i, j)
            if ring == SCALED:
                sums = work.new_moves[j, 0] * move
            else:
                sums = splat(0.0)
                for t in range(n if any_less(-inf, move) else 0):
                    share = before[i, t] + after[j, t] + move
                    if any_less(-708.0, share):
                        sums += exp(smaller(700.0, share))
            work.moves[i, j] = smaller(cap, work.moves[i, j] + sums)


@piece
def write_pointers(chains: Chains, group: Group, first: int, given: tuple[float, Array]) -> None:
    """For each step, the first best state before each next one, and then the best of all where a sequence ends."""
    (tie, out), count = given, chains.count
    work, lanes = workspace(chains.memory, count), group.size * group.pieces
    for t in range(block_length(group, first)):
        matrix, factor = matrix_after(chains, group, first + t, count), work.factors[0, t]
        at, best = (first + t) * (count + 1), splat(0.0)
        for j in range(count):
            enough = work.predicted[j, t + 1] - tie
            for i in range(min(j + group.band[0], count - 1), max(j - group.band[1], 0) - 1, -1):
                best = where_less((work.filtered[i, t] + entry(group, work, matrix, i, j)) + factor, enough, best, i)
            store_whole(out, (at + j) * lanes, best)
        to_go = work.left[0, 0] - (first + t + 1.0)
        for i in range(count - 1 if any_less(to_go * to_go, 0.5) else -1, -1, -1):
            best = where_less(work.filtered[i, t] + factor, -tie, best, i)
        store_whole(out, (at + count) * lanes, best)
