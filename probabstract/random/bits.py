"""Threefry-2x32-20 (Salmon et al., 2011), in signed 32-bit operations because torch has no unsigned ones."""

import math

from probabstract import ops
from probabstract.ops import Array
from probabstract.runtime.placement import decide

PARITY = 0x1BD11BDA
ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
SINE_SERIES = {
    dtype: tuple((-1) ** k / math.factorial(2 * k + 1) for k in reversed(range(terms)))
    for dtype, terms in (("float32", 7), ("float64", 11))
}


def top_bits(word: Array, count: int) -> Array:
    """The highest `count` bits of a word, as a non-negative integer."""
    return ops.bitwise_right_shift(word, 32 - count) & ((1 << count) - 1)


@ops.routine(fused=True, keeps_integers=True, elementwise=True)
def threefry(k0: Array, k1: Array, c0: Array, c1: Array) -> tuple[Array, Array]:
    """Two random words for each counter (c0, c1), under the key (k0, k1)."""
    keys = (k0, k1, k0 ^ k1 ^ PARITY)
    x0, x1 = c0 + k0, c1 + k1
    for group in range(5):
        for rotation in ROTATIONS[group % 2]:
            x0 = x0 + x1
            x1 = (ops.bitwise_left_shift(x1, rotation) | top_bits(x1, rotation)) ^ x0
        x0, x1 = x0 + keys[(group + 1) % 3], x1 + keys[(group + 2) % 3] + (group + 1)
    return x0, x1


@ops.routine(fused=True, keeps_integers=True, elementwise=True)
def _uniform_at(k0: Array, k1: Array, c0: Array, c1: Array, *, dtype: str) -> Array:
    coarse, fine = [ops.astype(top_bits(word, 31), dtype) for word in threefry.portable(k0, k1, c0, c1)]
    fraction = (coarse + (fine + 0.5) * 2.0**-31) * 2.0**-31
    return ops.where(fraction < 1, fraction, 1 - ops.finfo(dtype).eps / 2)


@ops.routine(fused=True, keeps_integers=True, elementwise=True)
def _normal_at(k0: Array, k1: Array, c0: Array, c1: Array, *, dtype: str) -> Array:
    first, second = threefry.portable(k0, k1, c0, c1)
    tail = (ops.astype(top_bits(first, 31), dtype) + 0.5) * 2.0**-31
    angle = (ops.astype(second, dtype) + 0.5) * (math.pi * 2.0**-32)
    # Compilers vectorise a polynomial and not a sine, and the angle is within ±π/2.
    series = 0.0
    for coefficient in SINE_SERIES[dtype]:
        series = series * (angle * angle) + coefficient
    return ops.sqrt(-2 * ops.log(tail)) * (angle * series)


def uniform_at(k0: Array, k1: Array, c0: Array, c1: Array) -> Array:
    """For each counter, a number strictly between 0 and 1: 62 random bits, rounded to the float type in use.

    Small values therefore keep their full relative precision, and the two dtypes draw the same number.
    """
    return _uniform_at(k0, k1, c0, c1, dtype=decide([c0]).dtype)


def normal_at(k0: Array, k1: Array, c0: Array, c1: Array) -> Array:
    """For each counter, a standard normal number by the Box–Muller transform. It reaches 6.66, or odds of 3e-11."""
    return _normal_at(k0, k1, c0, c1, dtype=decide([c0]).dtype)
