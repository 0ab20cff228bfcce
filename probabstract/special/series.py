"""Polynomials, cut to the length that the float type in use needs."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from typing import TypeVar

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.plugin.bytecode import constants

T = TypeVar("T")


def by_precision(x: Array, single: T, double: T) -> T:
    """`single` if `x` is computed in float32, else `double`."""
    return single if ops.finfo(x).bits == 32 else double


def polynomial(coefficients: Sequence[Array], x: Array) -> Array:
    """Σ coefficients[n]·xⁿ."""
    total = coefficients[-1]
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


@ops.routine(elementwise=True)
def horner(x: Array, *, coefficients: tuple[float, ...]) -> Array:
    """A `polynomial` with constant coefficients, which a plugin may take in one pass."""
    return polynomial(coefficients, x)


def fitted(table: tuple[float, ...], t: Array) -> Array:
    """The function that one of `tables` holds."""
    return horner(t, coefficients=powers(table, ops.finfo(t).eps))


def fitted_in_parallel(table: tuple[float, ...], t: Array) -> Array:
    """`fitted` for compiled code: four short chains of products, which a processor overlaps, in place of a long one."""
    coefficients, fourth = powers(table, ops.finfo(t).eps), ops.square(t * t)
    return polynomial([polynomial(coefficients[first::4], fourth) for first in range(4)], t)


def fitted_with_chord(table: tuple[float, ...], t: Array, other: Array) -> tuple[Array, Array]:
    """f(t), and (f(other) − f(t))/(other − t) without cancellation."""
    *rest, value = powers(table, ops.finfo(t).eps)
    chord = 0.0
    for coefficient in reversed(rest):
        chord, value = chord * other + value, value * t + coefficient
    return value, chord


@constants
def powers(table: tuple[float, ...], eps: float) -> tuple[float, ...]:
    """A Chebyshev series as the coefficients of powers, without the terms that rounding would hide."""
    last = max(n for n, term in enumerate(table) if abs(term) > eps / 8 * abs(table[0]))
    return tuple(np.polynomial.chebyshev.cheb2poly(table[: last + 1]).tolist())


@cache
def bernoulli(n: int) -> Fraction:
    """The Bernoulli number Bₙ."""
    return -sum((math.comb(n + 1, k) * bernoulli(k) for k in range(n)), Fraction()) / (n + 1) if n else Fraction(1)
