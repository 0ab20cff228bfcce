"""The logarithm of the gamma function, its derivatives, and what Stirling's formula leaves of them."""

import math
from functools import cache

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.special import tables
from probabstract.special.series import bernoulli, by_precision, fitted, polynomial

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def stirling_from_one(x: Array) -> Array:
    """Stirling's remainder, for x ≥ 1."""
    return fitted(tables.STIRLING, 1 - 4 / (x + 1)) / x


def _slope_from_one(x: Array) -> Array:
    return fitted(tables.STIRLING_SLOPE, 1 - 4 / (x + 1)) / x / x


@ops.routine(fused=True)
def stirling_remainder(x: Array) -> Array:
    """lgamma(x) − [(x − ½)·log x − x + ½·log 2π], for x ≥ 0."""
    step = ops.branch(x >= 1, ops.zeros_like, lambda x: (x + 0.5) * _log_step(x) - 1, x)
    return stirling_from_one(ops.where(x >= 1, x, x + 1)) + step


@ops.routine(fused=True, elementwise=True)
def _stirling_slope(x: Array) -> Array:
    step = ops.branch(x >= 1, ops.zeros_like, lambda x: _log_step(x) - 0.5 / x - 0.5 / (x + 1), x)
    return ops.where(x == 0, -math.inf, _slope_from_one(ops.where(x >= 1, x, x + 1)) + step)


def _log_step(x: Array) -> Array:
    """log((x + 1)/x), for x < 1."""
    return -ops.log(x / (x + 1))


@ops.routine(fused=True, elementwise=True)
def digamma_remainder(x: Array) -> Array:
    """digamma(x) − log x, for x ≥ 0."""
    return _stirling_slope(x) - 0.5 / x


def _off_integer(x: Array) -> Array:
    return x - ops.floor(x + 0.5)


def scaled_sine(x: Array) -> Array:
    """sin(πx)/π for |x| ≤ ½. Compilers vectorise a polynomial and not a sine."""
    return x * fitted(tables.SINC, 8 * (x * x) - 1)


@ops.routine(fused=True)
def lgamma(x: Array) -> Array:
    """log |Γ(x)|."""
    size = ops.abs(x)
    # Up to 2½ the recurrence leads to a series about 2, which keeps the zeros at 1 and 2 exact.
    z = size - ops.where(size < 0.5, 0.0, ops.where(size < 1.5, 1.0, 2.0))
    step = ops.where(size < 0.5, 1 + size, 1.0)
    logarithm = ops.log(size * step)
    small = z * fitted(tables.LGAMMA_NEAR_TWO, 2 * z) - ops.where(size < 1.5, logarithm, 0)
    large = (size - 0.5) * (logarithm - 1) + (HALF_LOG_TWO_PI - 0.5) + stirling_from_one(size)
    value = ops.where(size < 2.5, small, large)
    if ops.surely(x >= 0):
        return value

    def reflected(x: Array, step: Array, rest: Array) -> Array:
        return -ops.log(ops.abs(scaled_sine(_off_integer(x))) / step) - rest

    return ops.replace_where((x < 0) & (x > -math.inf), reflected, [x, step, logarithm + value], value)


@ops.routine(fused=True)
def digamma(x: Array) -> Array:
    """The derivative of lgamma."""
    size = ops.where(x < 0, 1 - x, ops.abs(x))
    shifted = ops.where(size < 1, size + 1, size)
    value = ops.log(shifted) - 0.5 / shifted + _slope_from_one(shifted) - ops.where(size < 1, 1 / size, 0)
    if ops.surely(x >= 0):
        return value
    return ops.replace_where(x < 0, lambda x, value: value - _cotangent_derivative(x, 0), [x, value], value)


def trigamma(x: Array) -> Array:
    """The second derivative of lgamma."""
    return _polygamma(x, order=1)


def polygamma(n: int, x: Array) -> Array:
    """The nth derivative of digamma."""
    if not isinstance(n, (int, np.integer)) or n < 0:
        raise ValueError(f"polygamma needs an order that is a Python integer, 0 or more, and got {n!r}")
    return _polygamma(x, order=int(n)) if n else digamma(x)


@ops.routine(fused=True)
def _polygamma(x: Array, *, order: int) -> Array:
    """(−1)ⁿ⁺¹·n!·Σ (x + j)⁻ⁿ⁻¹, with the Euler–Maclaurin formula for all but the first few terms."""
    size = ops.where(x < 0, 1 - x, ops.abs(x))
    direct, corrections = by_precision(x, (4, 4), (9, 8))
    step = 1 / (size + direct)
    weights = [
        float(bernoulli(2 * k) * math.comb(2 * k + order, order) / (2 * k + order)) for k in range(1, corrections + 1)
    ]
    total = step**order * (1 / order + step * (0.5 + step * polynomial(weights, step * step)))
    for j in reversed(range(direct)):
        total = total + (1 / (size + j)) ** (order + 1)
    value = float(math.factorial(order)) * total
    signed = value if order % 2 else -value
    if ops.surely(x >= 0):
        return signed
    reflected = -value - _cotangent_derivative(x, order)
    return ops.where(x < 0, ops.where(x == ops.floor(x), math.inf if order % 2 else math.nan, reflected), signed)


def _cotangent_derivative(x: Array, order: int) -> Array:
    """A derivative of π·cot πx, which is NaN at the poles."""
    offset = _off_integer(x)
    cotangent = scaled_sine(0.5 - ops.abs(offset)) / scaled_sine(ops.where(offset == 0, math.nan, offset))
    return polynomial(_cotangent_polynomial(order), cotangent)


@cache
def _cotangent_polynomial(order: int) -> list[float]:
    current = np.polynomial.Polynomial([0, math.pi])
    for _ in range(order):
        current = current.deriv() * np.polynomial.Polynomial([-math.pi, 0, -math.pi])
    return [float(coefficient) for coefficient in current.coef]


stirling_remainder.derivatives(lambda _, x: _stirling_slope(x))
lgamma.derivatives(lambda _, x: digamma(x))
digamma.derivatives(lambda _, x: trigamma(x))
_polygamma.derivatives(lambda _, x, order: _polygamma(x, order=order + 1))
