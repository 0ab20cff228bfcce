"""Modified Bessel functions of real order, scaled by their exponential growth or decay."""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.special.gamma import lgamma
from probabstract.special.logarithms import xlogy
from probabstract.special.piecewise import piecewise
from probabstract.special.quadrature import along_first_axis, depth, in_chunks, legendre, reach
from probabstract.special.series import by_precision, polynomial
from probabstract.special.tails import exp_excess

LOG_REACH = 32.0
"""Beyond this |log x|, K₁(x)·eˣ is a power of x."""


def _size(x: Array) -> Array:
    """|x|, with the derivatives of x at 0."""
    return ops.where(x < 0, -x, x)


def _hypot(v: Array, x: Array) -> Array:
    scale = ops.stop_gradient(ops.maximum(ops.abs(v), ops.abs(x)))
    return scale * ops.sqrt((v / scale) ** 2 + (x / scale) ** 2)


def _is_small(v: Array, x: Array) -> Array:
    return v * v + x * x < by_precision(x, 10, 28) ** 2


def _series_steps(first: Array, x: Array) -> Iterator[tuple[int, Array, Array]]:
    """From the last term k to the first, its ratio to the one before as a top and a bottom. Dividing is slow."""
    for k in range(by_precision(x, 17, 44), 0, -1):
        yield k, x * x * (0.25 / k**2), (first + (k - 1)) * (1 / k)


@ops.routine(fused=True)
def _series_excess(first: Array, x: Array) -> Array:
    """Γ(v + 1)·(2/x)ᵛ·Iᵥ(x) − 1, where first = v + 1."""
    top, bottom = 0.0, 1.0
    for _, rise, fall in _series_steps(first, x):
        top, bottom = (top + bottom) * rise, bottom * fall
    return top / bottom


def _series_slope_in_order(excess: Array, first: Array, x: Array) -> Array:
    bottom, top_slope, bottom_slope = 1.0, 0.0, 0.0
    for k, rise, fall in _series_steps(first, x):
        top_slope, bottom_slope = (top_slope + bottom_slope) * rise, bottom_slope * fall + bottom * (1 / k)
        bottom = bottom * fall
    return (top_slope - excess * bottom_slope) / bottom


_series_excess.derivatives(
    _series_slope_in_order, lambda _, first, x: 0.5 * x / first * (1 + _series_excess(first + 1, x))
)


@cache
def _debye_coefficients(count: int, derivatives: tuple[int, int]) -> list[tuple[float, ...]]:
    """c[k][j], with which Debye's kth polynomial is Σⱼ c[k][j]·pᵏ⁺²ʲ, or those of derivatives of `_debye_sum`."""
    p, current = np.polynomial.Polynomial([0, 1]), np.polynomial.Polynomial([1])
    table: np.ndarray = np.zeros((count, count))
    for k in range(count):
        table[k, : k + 1] = current.coef[k::2]
        current = p**2 * (1 - p**2) * current.deriv() / 2 + ((1 - 5 * p**2) * current).integ() / 8
    for axis, order in enumerate(derivatives):
        table = np.polynomial.polynomial.polyder(table, order, axis=axis)
    return [tuple(np.polynomial.polynomial.polytrim(row).tolist()) for row in table]


@ops.routine(fused=True)
def _debye_sum(inverse: Array, square: Array, *, orders: tuple[int, int] = (0, 0)) -> Array:
    """The uniform expansion in 1/r and (v/r)², for r = √(v² + x²), or its derivative of those `orders`."""
    return polynomial(
        [polynomial(row, square) for row in _debye_coefficients(by_precision(square, 8, 15), orders)], inverse
    )


_debye_sum.derivatives(
    lambda _, *both, orders=(0, 0): _debye_sum(*both, orders=(orders[0] + 1, orders[1])),
    lambda _, *both, orders=(0, 0): _debye_sum(*both, orders=(orders[0], orders[1] + 1)),
)


@ops.routine(fused=True, elementwise=True)
def log_bessel_ive(v: Array, x: Array) -> Array:
    """log(Iᵥ(x)·e⁻ˣ), for v > −1 and x ≥ 0."""

    def by_series(v: Array, x: Array) -> Array:
        return xlogy(v, 0.5 * x) - lgamma(v + 1) + ops.log1p(_series_excess(v + 1, x)) - x

    def by_expansion(v: Array, x: Array) -> Array:
        r = _hypot(v, x)
        excess, total = v * (v / (r + x)), _debye_sum(1 / r, (v / r) ** 2)
        return excess - v * ops.log1p((v + excess) / x) + ops.log(total / ops.sqrt(r) / math.sqrt(math.tau))

    value = ops.where(x == math.inf, -math.inf, ops.branch(_is_small(v, x), by_series, by_expansion, v, x))
    return ops.where((v > -1) & (x >= 0), value, math.nan)


@ops.routine(fused=True, elementwise=True)
def bessel_iv_ratio(v: Array, x: Array) -> Array:
    """Iᵥ(x)/Iᵥ₋₁(x), for v > 0."""

    def by_fraction(v: Array, x: Array) -> Array:
        ratio = 0.0
        for k in reversed(range(by_precision(x, 17, 38))):
            ratio = x / (2 * (v + k) + x * ratio)
        return ratio

    def by_expansion(v: Array, x: Array) -> Array:
        r = _hypot(v - 1, x)
        inverse, square = 1 / r, ((v - 1) / r) ** 2
        total, in_inverse, in_square = [_debye_sum(inverse, square, orders=one) for one in ((0, 0), (1, 0), (0, 1))]
        return x / (r + (v - 1)) - x / r / r * (0.5 + (inverse * in_inverse + 2 * square * in_square) / total)

    value = ops.where(ops.isinf(x), ops.sign(x), ops.branch(_is_small(v - 1, x), by_fraction, by_expansion, v, x))
    return ops.where(v > 0, value, math.nan)


def hankel_coefficients(order: int, x: Array) -> list[float]:
    """Those of √(2πx)·e⁻ˣ·Iᵥ(x) in powers of 1/x, for an x that `is_beyond_series`."""
    factors = [((2 * j + 1) ** 2 - 4 * order**2) / (8 * (j + 1)) for j in range(by_precision(x, 9, 27))]
    return [math.prod(factors[:n], start=1.0) for n in range(len(factors))]


def is_beyond_series(x: Array) -> Array:
    return x > by_precision(x, 10, 20)


def _of_whole_order(order: int, x: Array) -> Array:
    """Of order 0 or 1, at which both the series and the expansion are polynomials with fixed coefficients."""

    def by_series(x: Array) -> Array:
        series = [1 / (math.factorial(k) * math.factorial(k + order)) for k in range(by_precision(x, 17, 36))]
        even = polynomial(series, 0.25 * x * x) * ops.exp(-_size(x))
        return 0.5 * x * even if order else even

    def by_expansion(x: Array) -> Array:
        even = polynomial(hankel_coefficients(order, x), 1 / ops.abs(x)) / ops.sqrt(ops.abs(x)) / math.sqrt(math.tau)
        return ops.sign(x) * even if order else even

    return ops.branch(is_beyond_series(ops.abs(x)), by_expansion, by_series, x)


@ops.routine(fused=True, elementwise=True)
def i0e(x: Array) -> Array:
    """I₀(x)·exp(−|x|). At 0 its derivative is the one from the right."""
    return _of_whole_order(0, x)


@ops.routine(fused=True, elementwise=True)
def i1e(x: Array) -> Array:
    """I₁(x)·exp(−|x|)."""
    return _of_whole_order(1, x)


@ops.routine(fused=True, elementwise=True)
@in_chunks
def log_bessel_kve(v: Array, x: Array) -> Array:
    """log(Kᵥ(x)·eˣ), for x ≥ 0."""
    is_edge = (x == 0) | (x == math.inf)
    value = _log_cosh_integral(_size(v), ops.where(is_edge, 1, x))
    return ops.where(is_edge, -ops.log(ops.stop_gradient(x)) + 0 * v, value)


def _scaled_first_order(u: Array) -> Array:
    x = ops.exp(LOG_REACH * (2 * u - 1))
    return ops.log(x / ops.sqrt(1 + x)) + log_bessel_kve(1.0, x)


@ops.routine(fused=True, elementwise=True)
def log_k1e(x: Array) -> Array:
    """`log_bessel_kve` of order 1, from a table."""
    log_x = ops.log(x)
    held = ops.clip(log_x, -LOG_REACH, LOG_REACH)
    value = piecewise(_scaled_first_order, held / (2 * LOG_REACH) + 0.5) + ops.log1p(x) / 2 - log_x
    return ops.where(x == math.inf, -math.inf, value)


def _log_cosh_integral(v: Array, x: Array) -> Array:
    """log ∫₀^∞ exp(x − x·cosh t)·cosh vt dt, in two pieces that meet at the turn, past which the integrand plunges."""
    w = ops.where(v < 1, 1, v)
    r = _hypot(w, x)
    excess = w * (w / (r + x))
    turn = ops.branch(x < w, lambda a, x: ops.log(a + x) - ops.log(x), lambda a, x: ops.log1p(a / x), w + excess, x)
    rising, sinking = 0.5 * (r + w), 0.5 * x * (x / (r + w))

    def fall(s: Array) -> Array:
        return (w - v) * s + rising * exp_excess(s) + sinking * exp_excess(-ops.maximum(s, -80))

    def slope(s: Array) -> Array:
        return (w - v) + rising * ops.expm1(s) - sinking * ops.expm1(-s)

    right = reach(lambda s: (fall(s), slope(s)), w - v, r)
    left = reach(lambda s: (fall(-s), -slope(-s)), ops.zeros_like(r), r)
    left = ops.where(v < 1, (depth(x) + 1) / ops.stop_gradient(v), left)
    stretch = ops.log1p(ops.where(turn < left, turn, left) / 2)
    nodes, weights = (along_first_axis(values, x) for values in legendre(by_precision(x, 16, 32)))
    back = 2 * ops.expm1(nodes * stretch)
    s, widths = ops.concat([nodes * right, -back], 0), ops.concat([weights * right, weights * stretch * (back + 2)], 0)
    terms = widths * ops.exp(-fall(s)) * (0.5 + 0.5 * ops.exp(-2 * v * (turn + s)))
    return v * turn - excess + ops.log(ops.sum(terms, 0))
