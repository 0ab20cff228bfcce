"""Elementary functions as arithmetic on vectors, within three units in the last place for every float.

Without AVX-512, NumPy takes most of them one element at a time.
"""

import math
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

from probabstract.special import tables
from probabstract.special.series import powers
from probabstract_numpy.compiler.borrowing import borrowed
from probabstract_numpy.compiler.vectors import Operation, Vector, intrinsic, where

multiply_add, exact_multiply_add = intrinsic("fmuladd"), intrinsic("fma")
with_sign, nearest, sqrt = map(intrinsic, ("copysign", "rint", "sqrt"))

LOG_2_HEAD, LOG_2_TAIL = 2839 / 2**12, 3.1946184945309415e-05
"""They add up to log 2, and the head times any exponent of a float is exact."""
HALF_PI = (3373259426 / 2**31, 2242054355 / 2**65, 2.0222662487959506e-21)
"""Three parts of it. The first two times a number of quarter turns below `FAR` are exact."""
_SPARE = 12
"""Taken from an exponent and put back last, where 2ⁿ itself may be too large for a float."""
FAR, _FARTHEST_POWER, _DOUBLE = 2.0**17, 40.0, np.dtype(float)


def _series(coefficient: Callable[[int], float], single: int, double: int, x: Vector) -> Vector:
    """Σ coefficient(n)·xⁿ, with the number of terms that float32 or float64 needs."""
    return _polynomial([coefficient(n) for n in range(single if x.dtype == np.float32 else double)], x)


def _polynomial(coefficients: Sequence[float], x: Vector) -> Vector:
    if len(coefficients) > 8:  # two short chains run side by side
        square = x * x
        return multiply_add(_polynomial(coefficients[1::2], square), x, _polynomial(coefficients[::2], square))
    total = x.builder.vector(coefficients[-1], x.dtype)
    for coefficient in coefficients[-2::-1]:
        total = multiply_add(total, x, coefficient)
    return total


def _bits(x: Vector) -> Vector:
    return x.view(np.dtype(f"i{x.dtype.itemsize}"))


def _bits_of(number: float, dtype: np.dtype) -> int:
    return np.array(number, dtype).view(f"i{dtype.itemsize}").item()


def _power_of_two(n: Vector) -> Vector:
    """The sum is so large that its last bits hold n as a biased exponent."""
    limits = np.finfo(n.dtype)
    return (_bits(n + (2.0**limits.nmant + limits.maxexp - 1)) << limits.nmant).view(n.dtype)


def _reduced_exp(x: Vector) -> tuple[Vector, Vector]:
    """n and p, where eˣ = 2ⁿ(1 + p)."""
    n = nearest(x * (1 / math.log(2)))
    r = multiply_add(n, -LOG_2_TAIL, multiply_add(n, -LOG_2_HEAD, x))
    return n, multiply_add(r * r, _series(lambda k: 1 / math.factorial(k + 2), 6, 12, r), r)


def _held(x: Vector, least: float) -> Vector:
    """Past the bounds, eˣ has overflowed or no longer matters."""
    most = 0.7 * np.finfo(x.dtype).maxexp
    return where(x < least, least, where(x > most, most, x))


def normal_exp(x: Vector) -> Vector:
    """A quicker `exp` where it does not overflow, which is zero in place of a denormal number."""
    n, p = _reduced_exp(x)
    scale = _power_of_two(n)
    return where(n < np.finfo(x.dtype).minexp + 1, 0, multiply_add(scale, p, scale))


def exp(x: Vector) -> Vector:
    n, p = _reduced_exp(_held(x, -0.85 * np.finfo(x.dtype).maxexp))
    half = nearest(0.5 * n)  # 2ⁿ itself may not be a normal float
    return (1 + p) * _power_of_two(half) * _power_of_two(n - half)


def expm1(x: Vector) -> Vector:
    n, p = _reduced_exp(_held(x, -40.0))
    scale, part = _power_of_two(n - _SPARE), 2.0**-_SPARE
    return where(n == 0, with_sign(p, x), multiply_add(scale, p, scale - part) * (1 / part))


def _reduced_log(x: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """n, f, s and q, where a positive normal float is 2ⁿ(1 + f), and log(1 + f) = 2·atanh(s) = 2s + s³q."""
    limits, root_half = np.finfo(x.dtype), _bits_of(math.sqrt(0.5), x.dtype)
    moved, whole = _bits(x) + (_bits_of(1, x.dtype) - root_half), 2.0**limits.nmant
    biased = (moved >> limits.nmant) & (2 * limits.maxexp - 1)
    n = (biased | _bits_of(whole, x.dtype)).view(x.dtype) - (whole + limits.maxexp - 1)
    f = ((moved & (2**limits.nmant - 1)) + root_half).view(x.dtype) - 1
    s = f / (2 + f)
    return n, f, s, _series(lambda k: 2 / (2 * k + 3), 4, 10, s * s)


def _log_plus(x: Vector, shift: Vector | float, correction: Vector | float) -> Vector:
    """log x + shift·log 2 + correction, for a positive normal float."""
    n, f, s, q = _reduced_log(x)
    n, excess = n + shift, multiply_add(s * s, q, -f)
    return multiply_add(n, LOG_2_HEAD, f + multiply_add(s, excess, multiply_add(n, LOG_2_TAIL, correction)))


def _log_at_the_ends(x: Vector, value: Vector) -> Vector:
    return where(x > 0, where(x < math.inf, value, x), where(x == 0, -math.inf, x.dtype.type(math.nan)))


def log(x: Vector) -> Vector:
    is_tiny = x < np.finfo(x.dtype).tiny
    shift = where(is_tiny, -64, x.dtype.type(0))
    return _log_at_the_ends(x, _log_plus(where(is_tiny, x * 2.0**64, x), shift, 0.0))


def normal_log(x: Vector) -> Vector:
    """A quicker `log` for finite numbers and NaN, which takes anything below the normal floats for zero."""
    return where(x < np.finfo(x.dtype).tiny, -math.inf, _log_plus(x, -0.0, 0 * x))


def log1p(x: Vector) -> Vector:
    rounded = 1 + x
    return with_sign(_log_at_the_ends(rounded, _log_plus(rounded, 0.0, (x - (rounded - 1)) / rounded)), x)


def _sum_and_error(larger: Vector, smaller: Vector) -> tuple[Vector, Vector]:
    total = larger + smaller
    return total, (larger - total) + smaller


def _precise_power(x: Vector, y: Vector) -> Vector:
    """exp(y·log x), with the rounding errors of the exponent carried along."""
    n, f, s, q = _reduced_log(x)
    head, lost = _sum_and_error(n * LOG_2_HEAD, 2 * s)
    lost = multiply_add(exact_multiply_add(-s, f, f - 2 * s), 1 / (1 + s), lost)
    logarithm, lost = _sum_and_error(head, multiply_add(s * (s * s), q, multiply_add(n, LOG_2_TAIL, lost)))
    z = y * logarithm
    m, p = _reduced_exp(z)
    p = multiply_add(multiply_add(y, lost, exact_multiply_add(y, logarithm, -z)), 1 + p, p)
    return where(abs(z) < _FARTHEST_POWER, (1 + p) * _power_of_two(m), math.nan)


def pow(base: Vector, exponent: Vector) -> Vector:
    """In float64. Edges and extremes are left to NumPy."""
    x, y = base.astype(_DOUBLE), exponent.astype(_DOUBLE)
    power = _precise_power(x, y) if base.dtype == _DOUBLE else exp(y * _log_plus(x, -0.0, -0.0))
    is_ordinary = (x >= np.finfo(float).tiny) & (x < math.inf) & (power == power)
    return _or_borrowed(power.astype(base.dtype), ~is_ordinary, np.power, base, exponent)


def _or_borrowed(ours: Vector, is_rare: Vector, ufunc: np.ufunc, *operands: Vector) -> Vector:
    return ours.unless(is_rare, lambda: cast(Operation, borrowed(ufunc, ours.dtype, ours.dtype))(*operands))


def tanh(x: Vector) -> Vector:
    rise = expm1(where(abs(x) > 20, 40, 2 * abs(x)))
    return with_sign(rise / (rise + 2), x)


def _half_exp(x: Vector) -> Vector:
    """eˣ/2, which is finite a little past the point where eˣ is not."""
    n, p = _reduced_exp(_held(x, 0.0))
    return (1 + p) * _power_of_two(n - _SPARE) * 2.0 ** (_SPARE - 1)


def sinh(x: Vector) -> Vector:
    rise = expm1(abs(x))
    return with_sign(where(abs(x) > 20, _half_exp(abs(x)), 0.5 * (rise + rise / (rise + 1))), x)


def cosh(x: Vector) -> Vector:
    half = _half_exp(abs(x))
    return half + 0.25 / half


def atanh(x: Vector) -> Vector:
    return with_sign(0.5 * log1p(2 * abs(x) / (1 - abs(x))), x)


def asinh(x: Vector) -> Vector:
    size, is_huge = abs(x), abs(x) > 1e17
    excess = where(is_huge, 0, x * x / (1 + sqrt(1 + x * x)))
    return with_sign(log1p(size + excess) + where(is_huge, math.log(2), x.dtype.type(0)), x)


def atan2(y: Vector, x: Vector) -> Vector:
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    ratio = where(is_steep, run, rise) / where(is_steep, rise, run)
    t = where(rise == run, (run > 0).astype(x.dtype), ratio)
    odd = _polynomial(powers(tables.ARCTANGENT, np.finfo(x.dtype).eps), 2 * (t * t) - 1)
    angle = multiply_add(t * (t * t), odd, t)
    angle = where(is_steep, math.pi / 2 - angle, angle)
    return with_sign(where(_bits(x) < 0, math.pi - angle, angle), y)


def atan(x: Vector) -> Vector:
    return atan2(x, x.builder.vector(1, x.dtype))


def _circular(ufunc: np.ufunc, of_sine_and_cosine: Callable[[Vector, Vector], Vector]) -> Callable[[Vector], Vector]:
    def function(x: Vector) -> Vector:
        r = x.astype(_DOUBLE)
        quarters = nearest(r * (2 / math.pi))
        for part in HALF_PI:
            r = multiply_add(quarters, -part, r)
        terms = 5 if x.dtype == np.float32 else 9
        odd, even = [
            _polynomial([(-1) ** (k + 1) / math.factorial(2 * k + first) for k in range(terms)], r * r)
            for first in (3, 2)
        ]
        sine, cosine = where(x == 0, x, multiply_add(r * (r * r), odd, r)), multiply_add(r * r, even, 1)
        turn = _bits(quarters + 1.5 * 2**52)
        sine, cosine = where((turn & 1) == 0, sine, cosine), where((turn & 1) == 0, cosine, -sine)
        near = of_sine_and_cosine(*[where((turn & 2) == 0, one, -one) for one in (sine, cosine)]).astype(x.dtype)
        return _or_borrowed(near, abs(x) > FAR, ufunc, x)

    return function


sin, cos = _circular(np.sin, lambda sine, _: sine), _circular(np.cos, lambda _, cosine: cosine)
tan = _circular(np.tan, lambda sine, cosine: sine / cosine)
