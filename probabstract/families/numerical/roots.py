"""Quantiles, by a search that keeps the answer between two bounds."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from probabstract import ops, special
from probabstract.families.numerical.searches import ends, implicit, repeat_until, scalar_support, search
from probabstract.ops import Array

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution

Tail = Callable[[Any, Array, Array], tuple[Array, Array, Array]]
"""From a distribution, x and where the upper tail is wanted: the log of the tail, its size, and the log density."""
MOST_STEPS, MOST_UNBRACKETED, LONGEST_STEP = 200, 30, 4.0
LONGEST_LEAP = 64
"""From a guess, whole numbers are tried at doubling distances up to this, before the bracket is split."""


class _Bracket(NamedTuple):
    """cdf(below) < p ≤ cdf(above), and the next point to try is x."""

    below: Array
    above: Array
    x: Array
    stride: Array
    slope: Array
    is_done: Array


def quantile(distribution: "Distribution", p: Array, guess: Array = math.nan) -> Array:
    """The smallest x with cdf(x) ≥ p, for 0 < p < 1. The search starts from a `guess` inside the support."""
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


def count_quantile(distribution: "Distribution", p: Array, third_cumulant: Array) -> Array:
    """`quantile`, from the guess of Cornish and Fisher (1938)."""
    z, variance = special.ndtri(p), distribution._variance()
    guess = distribution._mean() + ops.sqrt(variance) * z + third_cumulant / variance * (z * z - 1) / 6
    return quantile(distribution, p, ops.maximum(ops.floor(guess + 0.5), scalar_support(distribution).low))


def by_newton(tail: Tail, distribution: Any, p: Array, guess: Array) -> tuple[Array, Array]:
    """A `short_cut` to a positive quantile: Newton's steps in log x, with no bracket. It is NaN unless they settle."""
    is_upper, log_p = p > 0.5, ops.log(ops.minimum(p, 1 - p))
    close = math.sqrt(ops.finfo(p).eps) / 16

    def advance(state: Sequence[Array]) -> list[Array]:
        x = state[0]
        log_mass, size, log_density = tail(distribution, x, is_upper)
        miss, leverage = log_mass - log_p, ops.exp(log_mass - log_density) / x
        step = ops.clip(ops.where(is_upper, miss, -miss) * leverage, -LONGEST_STEP, LONGEST_STEP)
        return [x * ops.exp(step), ops.abs(miss), x * size * leverage]

    start = ops.broadcast_arrays(guess, 1.0, 0.0)
    x, miss, size = repeat_until(lambda state: ~(state[1] > close), advance, start, MOST_UNBRACKETED)
    return x, ops.where(miss <= close, size, math.nan)


def _log_tail(distribution: "Distribution", x: Array, is_upper: Array) -> Array:
    if not distribution._has_tails():
        lower, upper = distribution._log_tails(x)
        return ops.where(is_upper, upper, lower)
    return ops.branch(is_upper, distribution.log_survival_function, distribution.log_cdf, x)


@search
def _bracketed_root(distribution: "Distribution", p: Array, guess: Array) -> tuple[Array, Array]:
    """The quantile, and the size of the slope of the smaller tail's logarithm there."""
    limits, whole = ops.finfo(p), scalar_support(distribution).is_discrete
    low, high, p = ops.broadcast_arrays(*ends(distribution), p)
    below = low - 1 if whole else low
    middle, is_guessed = _split(below, high, whole), (below < guess) & (guess < high)
    start = ops.where(is_guessed, guess, ops.where(below < high - 1, middle, high) if whole else middle)
    stride = ops.where(is_guessed, 0.5 if whole else ops.inf, ops.inf)
    state = _Bracket(below, high, start, stride, ops.zeros_like(p), ops.isnan(p))
    found = repeat_until(
        lambda state: state.is_done, lambda state: _Bracket(*_narrowed(distribution, p, *state)), state, MOST_STEPS
    )
    if whole or distribution._has_density():
        return found.x, found.slope
    spacing = ops.maximum(limits.eps ** (1 / 3) / found.slope, limits.eps * ops.abs(found.x))
    sides = ops.stack([found.x - spacing, found.x + spacing])
    log_tails = _log_tail(distribution, sides, p > 0.5)
    return found.x, ops.abs(log_tails[1, ...] - log_tails[0, ...]) / (sides[1, ...] - sides[0, ...])


@search
def _narrowed(distribution: "Distribution", p: Array, *bracket: Array) -> tuple[Array, ...]:
    """Newton's step is taken if it stays in the bracket and shrinks fast. Otherwise the bracket is split.

    As a routine of its own, it is replayed in eager code, where the loop around it cannot be.
    """
    state, support, limits, is_upper = _Bracket(*bracket), scalar_support(distribution), ops.finfo(p), p > 0.5
    low, whole = support.low, support.is_discrete
    sign, log_p = ops.where(is_upper, -1.0, 1.0), ops.log(ops.where(is_upper, 1 - p, p))
    if whole or distribution.has_atoms:
        # p may be a rounded value of the cdf, and must then lead back to its own point.
        rounding = ops.where(is_upper, ops.log1p(0.3 * limits.eps / (1 - p)), 0)
        slack = rounding + limits.eps**0.85 * (1 - log_p)
    else:
        slack = ops.zeros_like(p)
    has_slope = not whole and distribution._has_density()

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
    elif whole:
        leap = x + ops.where(is_reached, -2.0, 2.0) * state.stride
        following = ops.where((below < leap) & (leap < above) & (state.stride < LONGEST_LEAP), leap, middle)
    else:  # a rough slope, from the last point that is not lost in rounding
        slope = ops.where(ops.abs(miss) > limits.eps**0.5, ops.abs(miss) / (above - below), slope)
    answer = ops.where(ops.isnan(miss), ops.nan, _closed(below, above, low, whole))
    following = ops.where(is_tight & ~is_close, answer, following)
    moved = 2 * state.stride if whole else ops.abs(following - x)
    return below, above, following, moved, slope, is_tight | is_close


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
