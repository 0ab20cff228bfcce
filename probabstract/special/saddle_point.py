"""Poisson and binomial terms at real counts: the kernels of all gamma-like and beta-like densities.

At large counts the textbook sums cancel almost wholly. Stirling's formula lets that happen on paper instead. It is
applied at count + 2, where its remainder needs no special case, so that one form serves every count above −1.
"""

import math

from probabstract import ops
from probabstract.ops import Array
from probabstract.special.gamma import HALF_LOG_TWO_PI, digamma_remainder, lgamma, stirling_from_one
from probabstract.special.gamma_ratios import digamma_difference, lgamma_size
from probabstract.special.logarithms import NEAR, atanh_excess, log_ratio, one_at_origin, relative_gap, unless_infinite
from probabstract.special.short_cuts import absolute, short_cut


def _deviance(k: Array, gap: Array, logarithm: Array) -> Array:
    """k·logarithm − gap, where logarithm = log(1 + gap/(k + 2))."""
    v = 0.5 * gap / (k + 2 + 0.5 * gap)
    return ops.where(ops.abs(v) < NEAR, k * (2 * atanh_excess(v)) - v * (gap + 4), k * logarithm - gap)


def _log_quotient(top: Array, bottom: Array) -> Array:
    """log(top/bottom), also where the quotient underflows."""
    scale = 2.0 ** (ops.finfo(top).bits * 2 - 1)
    is_tiny = top < bottom / scale
    return ops.log(ops.where(is_tiny, top * scale, top) / bottom) - ops.where(is_tiny, math.log(scale), 0.0)


def _plain_poisson_term(k: Array, rate: Array) -> tuple[Array, Array]:
    powers = k * ops.log(rate) - rate
    return powers - lgamma(k + 1), lgamma_size(k, powers)


@ops.routine(fused=True)
@short_cut(_plain_poisson_term, absolute)
def log_poisson_term(k: Array, rate: Array) -> Array:
    """k·log(rate) − rate − lgamma(k + 1), for real k > −1 and rate ≥ 0."""
    n = k + 2
    deviance = _deviance(k, (rate - k) - 2, _log_quotient(rate, n))
    value = deviance + ops.log((k + 1) / n / ops.sqrt(n)) - HALF_LOG_TWO_PI - stirling_from_one(n)
    return ops.where((rate == math.inf) | (k == math.inf), -ops.abs(rate) - k, ops.where(k == 0, -rate, value))


def _poisson_count_slope(_: Array, k: Array, rate: Array) -> Array:
    rate = one_at_origin(k, rate)
    return unless_infinite(log_ratio(rate, k + 1, (rate - k) - 1) - digamma_remainder(k + 1), k, rate)


def _poisson_rate_slope(_: Array, k: Array, rate: Array) -> Array:
    rate = one_at_origin(k, rate)
    return unless_infinite(relative_gap(k, rate, k - rate), k, rate)


def log_of_share(p: Array, q: Array) -> Array:
    """log p, as accurately as the smaller of p and q = 1 − p gives it."""
    return ops.log(p) + p * ((1 - p) - q)  # near 1, that is what rounding took from p


def _plain_binomial_term(k: Array, m: Array, p: Array, q: Array) -> tuple[Array, Array]:
    n = k + m
    rounding = (ops.maximum(p, q) - 1) + ops.minimum(p, q)  # of the larger chance, which must not count n times
    powers = k * ops.log(p) + m * ops.log(q) - n * rounding
    return (lgamma(n + 1) - lgamma(k + 1) - lgamma(m + 1)) + powers, lgamma_size(n, powers)


@ops.routine(fused=True)
@short_cut(_plain_binomial_term, absolute)
def log_binomial_term(k: Array, m: Array, p: Array, q: Array) -> Array:
    """lgamma(k + m + 1) − lgamma(k + 1) − lgamma(m + 1) + k·log p + m·log q, for real k, m > −1 and q = 1 − p."""
    n = k + m
    a, b, c = k + 2, m + 2, n + 4
    gap = ops.where(p < q, (p * n - k) + (4 * p - 2), (m - q * n) + (2 - 4 * q))
    deviance = _deviance(k, gap, ops.log(p * (c / a))) + _deviance(m, -gap, ops.log(q * (c / b)))
    shifts = ((k + 1) / a) * ((m + 1) / b) * (c / ops.abs(n + 1)) * (c / (n + 2)) * (c / (n + 3))
    remainders = stirling_from_one(c) - stirling_from_one(a) - stirling_from_one(b)
    value = deviance + ops.log(shifts * ops.sqrt(1 / a + 1 / b)) - HALF_LOG_TWO_PI + remainders
    one_sided = n * log_of_share(ops.where(k == 0, q, p), ops.where(k == 0, p, q))
    return ops.where((k == 0) | (m == 0), ops.where(n == 0, 0 * p, one_sided), value)


def _binomial_count_slope(k: Array, m: Array, p: Array, q: Array) -> Array:
    log_p = log_of_share(ops.where((k == 0) & (p == 0), 1, p), ops.where((k == 0) & (p == 0), 0, q))
    # The step to k + m + 2 keeps digamma's argument positive.
    is_low = k + m < 0
    difference = digamma_difference(k + 1, ops.where(is_low, m + 1, m))
    return unless_infinite(difference - 1 / ops.where(is_low, k + m + 1, math.inf) + log_p, k, p)


log_poisson_term.derivatives(_poisson_count_slope, _poisson_rate_slope)
log_binomial_term.derivatives(
    lambda _, k, m, p, q: _binomial_count_slope(k, m, p, q),
    lambda _, k, m, p, q: _binomial_count_slope(m, k, q, p),
    lambda _, k, m, p, q: unless_infinite(k / one_at_origin(k, p), k, p),
    lambda _, k, m, p, q: unless_infinite(m / one_at_origin(m, q), m, q),
)
