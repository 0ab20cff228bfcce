"""Tails, moments and entropy from the density or mass alone."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from probabstract import ops, special
from probabstract.families.numerical import sums
from probabstract.families.numerical.panels import Axis, nodes_and_weights
from probabstract.families.numerical.peaks import Peak, climb, first_grid, landmarks
from probabstract.families.numerical.remainders import PROBES, Probes, Remainder, probed
from probabstract.families.numerical.searches import ends, leading, scalar_support, search
from probabstract.ops import Array
from probabstract.parameters import constraints, placed
from probabstract.plugin.bytecode import is_interpreted
from probabstract.special.series import by_precision

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution

MOST_LISTED = 4096
"""A support of so few whole numbers, with plain numbers for bounds, is summed in full."""


def _has_plain_bounds(support: constraints.Interval) -> bool:
    return isinstance(support.low, (int, float)) and isinstance(support.high, (int, float))


def _bulk(distribution: "Distribution", low: Array, high: Array, grid: Array) -> Peak:
    """Where the mass between the bounds lies. Weighing a density by its distance from them steers clear of poles."""
    whole = scalar_support(distribution).is_discrete

    def room(x: Array) -> Array:
        return ops.minimum(x - low, high - x) + float(whole)

    def height(x: Array) -> Array:
        return distribution.log_prob(x) + ops.where(room(x) < ops.inf, ops.log(room(x)), 0)

    x, top, width = climb(height, grid, whole=whole, exactly=False)
    width = ops.minimum(width, 8 * room(x))  # so weighted, a very heavy tail is level over many scales
    return Peak(x, top, ops.maximum(width, sums.WINDOW / 2 if whole else ops.finfo(x).eps * ops.abs(x)))


@search
def _centre(distribution: "Distribution", low: Array, high: Array) -> Array:
    return _bulk(distribution, low, high, first_grid(low, high, None)).x


@search
def _rule(
    distribution: "Distribution", low: Array, high: Array, tail_start: Array, *, may_shorten: bool
) -> tuple[Array, ...]:
    """Points and weights for the mass between the bounds, and then the `Probes` of what they leave out."""
    support, limits, is_tail = scalar_support(distribution), ops.finfo(low), tail_start is not None
    marks = None if is_tail else landmarks(distribution, low, high)
    peak = _bulk(distribution, low, high, first_grid(low, high, marks, tail_start if is_tail else 0.0))
    # Only kinks, jumps and further modes need many rounds. Moments stop where a square would soon overflow.
    is_smooth = distribution._is_built_in() and marks is None and (is_tail or support.is_discrete)
    rounds, farthest = 3 if is_smooth else limits.bits // 4, math.log(limits.max) * (1 if is_tail else 0.4)
    axis = sums.middle(low, high, peak) if support.is_discrete else Axis(low, peak.x, peak.x, high, peak.width)
    reach, probes = probed(distribution.log_prob, axis, farthest, peak.height, whole=support.is_discrete)
    if not support.is_discrete:
        integrand = distribution.log_prob
        if hasattr(distribution, "_to_resolve"):  # it knows of a function to be averaged that has bends of its own
            integrand, rounds = distribution._to_resolve(rounds)
        points, weights = nodes_and_weights(integrand, axis, marks, reach, rounds, for_moments=not is_tail)
    elif _has_plain_bounds(support) and support.high - support.low < MOST_LISTED:
        points = leading(range(int(support.low), int(support.high) + 1), low) + ops.zeros_like(low)
        is_between = ops.where((low <= points) & (points <= high), 1.0, 0.0)
        weights = sums.that_matter(distribution.log_prob(points), is_between, ops.maximum(peak.height, -limits.max))
    else:
        points, weights = sums.points_and_weights(
            distribution.log_prob, low, high, peak, marks, reach, rounds, may_shorten
        )
    if may_shorten:
        points, weights = _shortened(points, weights)
    probes = probes._replace(points=ops.where(probes.distances > 0, probes.points, peak.x))
    return ops.where(weights != 0, points, peak.x), weights, *probes


def log_bends(log_slope: Array) -> Array:
    """The log of a factor that bends wherever a map with this log slope does, and hardly moves a density's mass."""
    return ops.asinh(ops.where(ops.isfinite(log_slope), log_slope, 0) / 4)


def _shortened(points: Array, weights: Array) -> tuple[Array, Array]:
    """Without most of the rows that can be seen to weigh nothing. Few lengths result, since some backends compile."""
    seen = ops.peek(weights)
    if seen is None:
        return points, weights
    is_empty = ~seen.any(tuple(range(1, seen.ndim)))
    rows = np.argsort(is_empty, kind="stable")[: 128 * (np.count_nonzero(~is_empty) // 128 + 1)]
    return ops.take(points, rows, 0), ops.take(weights, rows, 0)


class _Shares(NamedTuple):
    """Points along the first axis, each with its share of the mass between two bounds. The last few are probes."""

    points: Array
    log_probs: Array
    shares: Array
    remainder: Remainder
    remainder_shares: Array
    log_mass: Array


def _apart(values: Array) -> tuple[Array, Array]:
    """The values at the nodes, and those at the probes."""
    return values[: -2 * PROBES, ...], ops.reshape(values[-2 * PROBES :, ...], (PROBES, 2, *ops.shape(values)[1:]))


def _following(points: Array, low: Array, high: Array) -> tuple[Array, Array]:
    """Constant points, made to move with the bounds, and the logarithm of the factor that stretches their weights."""
    has_low, has_high = ops.isfinite(low), ops.isfinite(high)
    low, high = ops.where(has_low, low, 0), ops.where(has_high, high, 0)
    fixed_low, fixed_high = ops.stop_gradient(low), ops.stop_gradient(high)
    length = ops.where(has_low & has_high & (fixed_low < fixed_high), fixed_high - fixed_low, ops.inf)
    with_low = ops.where(has_high, (fixed_high - points) / length, 1)
    with_high = ops.where(has_low, (points - fixed_low) / length, 1)
    low_shift, high_shift = low - fixed_low, high - fixed_high
    return points + with_low * low_shift + with_high * high_shift, ops.log1p((high_shift - low_shift) / length)


def _shares(distribution: "Distribution", low: Array, high: Array, tail_start: Array = None) -> _Shares:
    # A compiler that reads bytecode must know the shape of a routine's answer beforehand.
    nodes, weights, *rest = _rule(distribution, low, high, tail_start, may_shorten=not is_interpreted())
    probes = Probes(*rest)
    points = ops.concat([nodes, ops.reshape(probes.points, (2 * PROBES, *ops.shape(nodes)[1:]))])
    log_stretch = 0.0
    support = scalar_support(distribution)
    if not support.is_discrete and (tail_start is not None or not _has_plain_bounds(support)):
        points, log_stretch = _following(points, low, high)
    log_probs = distribution.log_prob(points)
    at_nodes, at_probes = _apart(log_probs)
    remainder, log_weights = Remainder.of(probes, at_probes), ops.log(ops.abs(weights))
    top = ops.stop_gradient(ops.maximum(ops.max(at_nodes + log_weights, 0), ops.max(remainder.log_mass, 0)))
    is_empty = top == -ops.inf
    origin = ops.where(is_empty, 0, top)
    terms, beyond = ops.sign(weights) * ops.exp((at_nodes - origin) + log_weights), ops.exp(remainder.log_mass - origin)
    total = ops.where(is_empty, 1, ops.sum(terms, 0) + ops.sum(beyond, 0))
    return _Shares(points, log_probs, terms / total, remainder, beyond / total, top + ops.log(total) + log_stretch)


def log_tails(distribution: "Distribution", x: Array) -> tuple[Array, Array]:
    """log P(X ≤ x) and log P(X > x) inside the support. The side away from the bulk is summed, and gives the other."""
    is_lower = x < _centre(distribution, *ends(distribution))
    return both_tails(log_tail(distribution, x, is_lower), is_lower)


def log_tail(distribution: "Distribution", x: Array, is_lower: Array) -> Array:
    """log P(X ≤ x) where it `is_lower`, and elsewhere log P(X > x), by summing or integrating that side."""
    low, high = ends(distribution)
    after = x + 1 if scalar_support(distribution).is_discrete else x
    low, high = ops.where(is_lower, low, after), ops.where(is_lower, x, high)
    return _shares(distribution, low, high, x).log_mass


def both_tails(log_near: Array, is_lower: Array) -> tuple[Array, Array]:
    """The logarithms of the lower and the upper tail, given the one that `is_lower` names."""
    near = ops.where(log_near > 0, 0, log_near)
    far = special.log1mexp(near)
    return ops.where(is_lower, near, far), ops.where(is_lower, far, near)


def _everywhere(distribution: "Distribution") -> _Shares:
    return _shares(distribution, *ends(distribution))


def _average(spread: _Shares, values: Array) -> Array:
    """Infinite if a remainder diverges, and NaN if they do so both ways or some of the answer could not be found."""
    at_nodes, at_probes = _apart(values + ops.zeros_like(spread.points))
    terms = spread.shares * ops.where(spread.shares != 0, at_nodes, 0)
    means, doubts = spread.remainder.mean(at_probes)
    is_finite = ops.isfinite(means)
    beyond = ops.where(is_finite, spread.remainder_shares * ops.where(is_finite, means, 0), means)
    size = ops.sum(ops.abs(terms), 0) + ops.sum(ops.abs(beyond), 0)
    most_lost = by_precision(size, 2e-3, 1e-4)  # of the mass, which may be far enough away to move a moment
    is_lost = (ops.sum(doubts * ops.abs(beyond), 0) > 0.01 * size) | (ops.abs(spread.log_mass) > most_lost)
    return ops.where(is_lost, ops.nan, ops.sum(terms, 0) + ops.sum(beyond, 0))


@placed(constants=["function"], is_pure=False)
def expectation(distribution: "Distribution", function: Callable[[Array], Array]) -> Array:
    """E[function(X)] for a scalar distribution, by summation or quadrature. It carries gradients.

    `function` is elementwise and should be smooth. It is given points along a new axis ahead of the batch's.
    """
    distribution._require_density("expectation by quadrature")
    spread = _everywhere(distribution)
    return _average(spread, function(spread.points))


def mean(distribution: "Distribution") -> Array:
    spread = _everywhere(distribution)
    return _average(spread, spread.points)


def variance(distribution: "Distribution", function: Callable[[Array], Array] = lambda x: x) -> Array:
    """That of X, or of an elementwise function of it."""
    spread = _everywhere(distribution)
    values = function(spread.points)
    centre = _average(spread, values)
    gaps = values - ops.where(ops.isfinite(centre), centre, 0)
    sizes = ops.where(spread.shares != 0, ops.abs(spread.shares * _apart(gaps)[0]), 0)
    unit = ops.stop_gradient(ops.maximum(ops.sum(sizes, 0), 1))
    gaps = gaps / unit  # whose squares do not overflow
    second, first = _average(spread, gaps * gaps), _average(spread, gaps)
    return ops.where(ops.isfinite(centre), unit * (second - first * first) * unit, ops.abs(centre))


def entropy(distribution: "Distribution") -> Array:
    spread = _everywhere(distribution)
    # The total is 1 whatever the parameters. Its slope is rounding error, and takes the same out of the sum's.
    return _average(spread, -spread.log_probs) + (spread.log_mass - ops.stop_gradient(spread.log_mass))
