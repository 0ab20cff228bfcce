"""Quantiles, by a search that keeps the answer between two bounds."""

import math
from typing import TYPE_CHECKING, NamedTuple

from probabstract import ops
from probabstract.families.numerical.searches import ends, implicit, repeat_until, scalar_support, search
from probabstract.ops import Array

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution

MOST_STEPS = 200


class _Bracket(NamedTuple):
    """cdf(below) < p ≤ cdf(above), and the next point to try is x."""

    below: Array
    above: Array
    x: Array
    stride: Array
    slope: Array
    is_done: Array


def quantile(distribution: "Distribution", p: Array, guess: Array = math.nan) -> Array:
    """The smallest x with cdf(x) ≥ p, for 0 < p < 1. A continuous search starts from a `guess` inside the support."""
    root, slope = _bracketed_root(distribution, p, ops.asarray(guess))
    support = scalar_support(distribution)
    if support.is_discrete:
        return root
    is_upper, log_p = p > 0.5, ops.log(ops.where(p > 0.5, 1 - p, p))
    is_low, is_high = ops.less_equal(root, support.low), ops.greater_equal(root, support.high)
    inner = ops.where(is_low | is_high | ops.isnan(root), support.inner_point(root), root)

    def miss(x: Array) -> Array:
        return ops.where(is_upper, -1.0, 1.0) * (_log_tail(distribution, x, is_upper) - log_p)

    moving = ops.where(ops.isnan(root), ops.nan, implicit(ops.stop_gradient(inner), miss, slope))
    return ops.where(is_low, support.low, ops.where(is_high, support.high, moving))


def _log_tail(distribution: "Distribution", x: Array, is_upper: Array) -> Array:
    if not distribution._has_tails():
        lower, upper = distribution._log_tails(x)
        return ops.where(is_upper, upper, lower)
    return ops.branch(is_upper, distribution.log_survival_function, distribution.log_cdf, x)


@search
def _bracketed_root(distribution: "Distribution", p: Array, guess: Array) -> tuple[Array, Array]:
    """The quantile, and the size of the slope of the smaller tail's logarithm there.

    Newton's steps are taken while they stay in the bracket and shrink fast. Otherwise the bracket is split.
    """
    limits, whole = ops.finfo(p), scalar_support(distribution).is_discrete
    low, high, p = ops.broadcast_arrays(*ends(distribution), p)
    is_upper = p > 0.5
    sign, log_p = ops.where(is_upper, -1.0, 1.0), ops.log(ops.where(is_upper, 1 - p, p))
    if whole or distribution.has_atoms:
        # p may be a rounded value of the cdf, and must then lead back to its own point.
        rounding = ops.where(is_upper, ops.log1p(0.3 * limits.eps / (1 - p)), 0)
        slack = rounding + limits.eps**0.85 * (1 - log_p)
    else:
        slack = ops.zeros_like(p)
    has_slope = not whole and distribution._has_density()

    def narrow(state: _Bracket) -> _Bracket:
        x = state.x
        log_tail = _log_tail(distribution, x, is_upper)
        miss = sign * (log_tail - log_p)
        # Where a formula overflows, x is far out.
        is_reached = ops.where(ops.isnan(miss), x > 0, miss >= -slack)
        below, above = ops.where(is_reached, state.below, x), ops.where(is_reached, x, state.above)
        middle = _split(below, above, whole)
        is_tight = ~((below < middle) & (middle < above))
        slope, is_close, following = state.slope, ops.zeros_like(is_tight), middle
        if has_slope:
            slope = ops.exp(distribution.log_prob(x) - log_tail)
            step = ops.abs(miss / slope)
            stride = ops.maximum(step, 0.6 * limits.eps * ops.abs(x))
            newton = x + ops.where(is_reached, -stride, stride)
            is_inside = (below < newton) & (newton < above)
            is_close = (ops.abs(miss) < math.sqrt(limits.eps) / 16) & (slope > 0) & (slope < ops.inf)
            following = ops.where(is_inside & (stride < 0.6 * state.stride), newton, middle)
            last = x - miss / slope
            is_close = is_close & (below <= last) & (last <= above) & (not distribution.has_atoms)
            following = ops.where(is_close, last, following)
            if distribution.has_atoms:  # within a jump, the quantile stands still
                slope = ops.where(ops.abs(miss) < limits.eps**0.4, slope, ops.inf)
            slope = ops.where(is_reached | is_close, slope, state.slope)  # it must be that of the point returned
        elif not whole:  # a rough slope, from the last point that is not lost in rounding
            slope = ops.where(ops.abs(miss) > limits.eps**0.5, ops.abs(miss) / (above - below), slope)
        answer = ops.where(ops.isnan(miss), ops.nan, _closed(below, above, low, whole))
        following = ops.where(is_tight & ~is_close, answer, following)
        return _Bracket(below, above, following, ops.abs(following - x), slope, is_tight | is_close)

    if whole:
        below = low - 1
        start = ops.where(below < high - 1, _split(below, high, whole), high)
    else:
        below, start = low, ops.where((low < guess) & (guess < high), guess, _split(low, high, whole))
    state = _Bracket(below, high, start, ops.full_like(p, ops.inf), ops.zeros_like(p), ops.isnan(p))
    found = repeat_until(lambda state: state.is_done, narrow, state, MOST_STEPS)
    if has_slope or whole:
        return found.x, found.slope
    spacing = ops.maximum(limits.eps ** (1 / 3) / found.slope, limits.eps * ops.abs(found.x))
    sides = ops.stack([found.x - spacing, found.x + spacing])
    log_tails = _log_tail(distribution, sides, is_upper)
    return found.x, ops.abs(log_tails[1, ...] - log_tails[0, ...]) / (sides[1, ...] - sides[0, ...])


def _closed(below: Array, above: Array, low: Array, whole: bool) -> Array:
    """The answer, once no number is left between the bounds. The lower end of a continuous support is never tried."""
    return ops.where(below == (-ops.inf if whole else low), low, above)


def _split(below: Array, above: Array, whole: bool) -> Array:
    """A point between the bounds that finds first the sign of the answer, then its magnitude, then its digits."""
    limits = ops.finfo(below)
    near = ops.maximum(ops.minimum(ops.abs(below), ops.abs(above)), 0.5 if whole else limits.smallest_normal)
    far = ops.minimum(ops.maximum(ops.abs(below), ops.abs(above)), limits.max)
    # Moving out from 1 by squares keeps the formulas away from extreme values unless the answer is there.
    geometric = ops.sqrt(near) * ops.sqrt(far)
    outward, inward = ops.minimum(geometric, 4 * near * near), ops.maximum(geometric, far * far / 4)
    magnitude = ops.where(near >= 1, outward, ops.where(far <= 1, inward, 1))
    magnitude = ops.where(far / 4 > near, magnitude, near + (far - near) / 2)
    middle = ops.where((below < 0) & (above > 0), 0, ops.where(above > 0, magnitude, -magnitude))
    return ops.maximum(ops.floor(middle), below + 1) if whole else middle
