"""Incomplete gamma functions by series, which beat quadrature where each element can stop by itself.

Below a + 1 it is the power series of P, and from there Legendre's fraction for Q as a series (Gautschi, 1979). Each
result is within a relative `eps`, or else NaN.
"""

import math

from probabstract import ops
from probabstract.ops import Array
from probabstract.special.gamma import digamma
from probabstract.special.saddle_point import log_poisson_term

State = tuple[Array, ...]


def _first_term(a: Array, x: Array) -> Array:
    return ops.where((a > 0) & (a <= 1000) & (x >= 0) & (x < 1e9), 1.0, math.nan)


def _next_ratio(a: Array, x: Array, k: Array, ratio: Array) -> tuple[Array, Array]:
    """Term k over the one before, as a numerator and a denominator."""
    lead = k * (k - a) * (1 + ratio)
    return ops.where(x < a + 1, x, lead), ops.where(x < a + 1, a + k, (x - a + 2 * k) ** 2 - 1 - lead)


def gamma_mass_by_series(a: Array, x: Array, *, upper: bool, eps: float) -> Array:
    """P or Q."""

    def add_term(state: State) -> State:
        k, ratio, term, total = state
        ratio = ops.divide(*_next_ratio(a, x, k, ratio))
        return k + 1, ratio, term * ratio, total + term * ratio

    is_lower, first = x < a + 1, _first_term(a, x)
    total = ops.while_loop(lambda state: ops.any(ops.abs(state[2]) > eps / 16), add_term, (1.0, 0.0, first, first))[3]
    near = ops.exp(log_poisson_term(a, x)) * total * ops.where(is_lower, 1, a / (x - a + 1))
    return ops.where(is_lower == upper, ops.where(near < 0.98, 1 - near, math.nan), near)


def draw_slope_by_series(a: Array, log_x: Array, *, eps: float) -> Array:
    """−(∂P/∂a)/(∂P/∂log x), term by term. A name that begins with `d_` is a derivative in a."""
    x = ops.exp(log_x)
    is_lower, first = x < a + 1, _first_term(a, x)

    def add_term(state: State) -> State:
        k, ratio, term, total, d_ratio, d_term, d_total = state
        (top, bottom), d_top = _next_ratio(a, x, k, ratio), k * ((k - a) * d_ratio - (1 + ratio))
        ratio = top * (inverse := 1 / bottom)
        d_ratio = ops.where(is_lower, -ratio, d_top + ratio * (2 * (x - a + 2 * k) + d_top)) * inverse
        term, d_term = term * ratio, d_term * ratio + term * d_ratio
        return k + 1, ratio, term, total + term, d_ratio, d_term, d_total + d_term

    def goes_on(state: State) -> Array:
        return ops.any(ops.abs(state[2]) + a * ops.abs(state[5]) > eps / 16)

    _, _, _, total, _, _, d_total = ops.while_loop(goes_on, add_term, (1.0, 0.0, first, first, 0.0, 0.0, 0.0))
    divisor = ops.where(is_lower, -a, x - a + 1)
    d_log_factor = log_x - digamma(ops.where(is_lower, a + 1, a)) + ops.where(is_lower, 0, 1 / divisor)
    return (total * d_log_factor + d_total) / divisor
