"""Differences of lgamma and of digamma, accurate when the arguments are large or close together."""

import math

from probabstract import ops
from probabstract.ops import Array
from probabstract.special import tables
from probabstract.special.gamma import digamma, lgamma
from probabstract.special.series import by_precision, fitted_with_chord
from probabstract.special.short_cuts import absolute, short_cut


def is_moderate(*counts: Array) -> bool:
    """Whether all can be seen to be so small that their lgammas may be subtracted as they are."""
    return all(ops.surely(count <= by_precision(count, 12, 500)) for count in counts)


def lgamma_size(count: Array, other_terms: Array) -> Array:
    """The size, for a `short_cut`, of a sum of lgammas up to `count` and of other terms, which must be finite.

    It takes no lgamma, so that a recorded gradient need not either.
    """
    return 8 * count + 0 * other_terms


def _ordered(x: Array, d: Array) -> tuple[Array, Array, Array]:
    """The lower of x and x + d, the distance between them, and the sign of d."""
    sign = ops.where(d < 0, -1.0, 1.0)
    low = ops.where(d < 0, x + d, x)
    return ops.where(low < 0, math.nan, low), sign * d, sign


def _table_step(table: tuple[float, ...], low: Array, step: Array) -> tuple[Array, Array]:
    """A table of Stirling's remainder at `low`, and what it gains from there to low + step."""
    start, end = 4 / (low + 1), 4 / (low + step + 1)
    value, chord = fitted_with_chord(table, 1 - start, 1 - end)
    return value, chord * start * (step * end / 4)


@ops.routine(fused=True)
def lgamma_ratio(x: Array, d: Array) -> Array:
    """lgamma(x + d) − lgamma(x), for x ≥ 0 and x + d ≥ 0."""
    low, step, sign = _ordered(x, d)
    start = low + 1
    end = start + step
    scaled, gain = _table_step(tables.STIRLING, start, step)
    stirling = (start - 0.5) * ops.log1p(step / start) + step * (ops.log(end) - 1)
    value = stirling + (gain - scaled * (step / start)) / end - ops.log1p(step / low)
    return ops.where((d == 0) & (x >= 0), 0, sign * ops.where(end == math.inf, math.inf, value))


@ops.routine(fused=True, elementwise=True)
def digamma_difference(x: Array, d: Array) -> Array:
    """digamma(x + d) − digamma(x), for x > 0 and x + d > 0."""
    low, step, sign = _ordered(x, d)
    start = low + 1
    end = start + step
    scaled, gain = _table_step(tables.STIRLING_SLOPE, start, step)
    fall = _reciprocal_fall(start, step)
    remainder = gain / end / end + fall * (0.5 - scaled * (1 / start + 1 / end))
    return sign * (ops.log1p(step / start) + remainder + _reciprocal_fall(low, step))


def _reciprocal_fall(x: Array, step: Array) -> Array:
    """1/x − 1/(x + step)."""
    return ops.where(step < x, step / (x + step) / x, 1 / x - 1 / (x + step))


def _plain_lbeta(a: Array, b: Array) -> tuple[Array, Array]:
    return lgamma(a) + lgamma(b) - lgamma(a + b), lgamma_size(a + b, ops.log(ops.minimum(a, b)))


@ops.routine(fused=True)
@short_cut(_plain_lbeta, absolute)
def lbeta(a: Array, b: Array) -> Array:
    """log B(a, b), for a, b ≥ 0."""
    small, large = ops.where(a < b, a, b), ops.where(a < b, b, a)
    value = ops.where(large == math.inf, -large - small, lgamma(small) - lgamma_ratio(large, small))
    return ops.where(small < 0, math.nan, value)


def _halves_below(a: Array, p: int) -> Array:
    a = ops.asarray(a, dtype=float)
    arguments = ops.subtract(ops.expand_dims(a, -1), ops.arange(0.0, p / 2, 0.5, like=a))
    return ops.where(ops.less(arguments, 0), math.nan, arguments)


def log_multivariate_gamma(a: Array, p: int) -> Array:
    """log Γₚ(a), for a > (p − 1)/2."""
    arguments = _halves_below(a, p)
    return ops.add(ops.sum(lgamma(arguments), -1), p * (p - 1) / 4 * math.log(math.pi))


def multivariate_digamma(a: Array, p: int) -> Array:
    """The derivative of log Γₚ(a)."""
    arguments = _halves_below(a, p)
    return ops.sum(digamma(arguments), -1)


lgamma_ratio.derivatives(lambda _, x, d: digamma_difference(x, d), lambda _, x, d: digamma(x + d))
lbeta.derivatives(lambda _, a, b: -digamma_difference(a, b), lambda _, a, b: -digamma_difference(b, a))
