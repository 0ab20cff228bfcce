"""Hurwitz's zeta function, Owen's T function and Lambert's W function."""

import math

from probabstract import ops
from probabstract.ops import Array
from probabstract.special.normal import ROOT_HALF, erf, ndtr
from probabstract.special.quadrature import along_first_axis, depth, in_chunks, legendre
from probabstract.special.series import bernoulli, by_precision, polynomial


@ops.routine(fused=True, elementwise=True)
@in_chunks
def hurwitz_zeta(s: Array, q: Array) -> Array:
    """Σ (q + n)⁻ˢ over n ≥ 0, for s > 1 and q > 0, by the Euler–Maclaurin formula."""
    direct, corrections = by_precision(s, (5, 4), (10, 9))
    head = ops.sum(ops.exp(-s * ops.log(q + along_first_axis(range(direct), q))), 0)
    start = q + direct
    order = ops.where(s > 200 * start, 200 * start, s)  # the corrections must not overflow where their factor is 0
    rest = 0.0
    for k in range(corrections, 0, -1):
        growth = ((order + (2 * k - 1)) / start) * ((order + 2 * k) / start)
        rest = float(bernoulli(2 * k) / math.factorial(2 * k)) + growth * rest
    tail = ops.exp((1 - s) * ops.log(start)) * (1 / (s - 1) + (0.5 + order / start * rest) / start)
    return ops.where((s >= 1) & (q >= 0), head + tail, math.nan)


@ops.routine(fused=True, elementwise=True)
@in_chunks
def owens_t(h: Array, a: Array) -> Array:
    """Owen's T function, ∫₀ᵃ exp(−h²(1 + t²)/2)/(2π(1 + t²)) dt."""
    h, slope = ops.abs(h), ops.abs(a)
    is_steep, across = slope > 1, ops.where(h == 0, 0, slope * h)
    height = ops.minimum(ops.where(is_steep, across, h), 40)
    end = ops.minimum(ops.where(is_steep, 1 / slope, slope), math.sqrt(2 * depth(h)) / height)
    nodes, weights = (along_first_axis(values, h) for values in legendre(by_precision(h, 12, 24)))
    squares = (nodes * end) ** 2
    integral = ops.sum(weights * ops.exp(-0.5 * height * height * squares) / (1 + squares), 0)
    value = end * integral * ops.exp(-0.5 * height * height) / math.tau
    first, second = ndtr(-h), ndtr(-across)
    return ops.sign(a) * ops.where(is_steep, 0.5 * (first + second) - first * second - value, value)


def _owens_height_slope(_: Array, h: Array, a: Array) -> Array:
    h, a = ops.clip(h, -40, 40), ops.clip(a, -1e30, 1e30)
    return -0.5 / math.sqrt(math.tau) * ops.exp(-0.5 * h * h) * erf(ROOT_HALF * a * h)


def _owens_limit_slope(_: Array, h: Array, a: Array) -> Array:
    h, a = ops.clip(h, -40, 40), ops.where(ops.isinf(a), ops.finfo(a).max ** 0.5 / 2, a)
    return ops.exp(-0.5 * h * h * (1 + a * a)) / (1 + a * a) / math.tau


@ops.routine(fused=True)
def lambertw(x: Array) -> Array:
    """The w ≥ −1 at which w·eʷ = x, for x ≥ −1/e."""
    # The float nearest to −1/e may lie just below it.
    above = ops.where(x >= -1 / math.e, ops.maximum(math.e * x + 1, 0), math.nan)
    p = ops.sqrt(2 * above)
    near_branch = polynomial([-1, 1, -1 / 3, 11 / 72, -43 / 540, 769 / 17280, -221 / 8505], p)
    logarithm = ops.log1p(x)
    w = ops.where(x < -0.25, near_branch, logarithm * (1 - ops.log1p(logarithm) / (2 + logarithm)))
    for _ in range(3):  # Halley's method
        miss = w - x * ops.exp(-w)
        w = w - miss / (w + 1 - (w + 2) * miss / (2 * w + 2))
    return ops.where(x == math.inf, x, ops.where(p < by_precision(x, 0.1, 0.01), near_branch, w))


owens_t.derivatives(_owens_height_slope, _owens_limit_slope)
lambertw.derivatives(lambda w, _: ops.exp(-w) / (1 + w))
