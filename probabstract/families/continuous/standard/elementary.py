"""Elementary functions whose plain forms cancel or overflow, in value or in slope."""

import math
from collections.abc import Callable

from probabstract import ops
from probabstract.ops import Array
from probabstract.special.logarithms import log_ratio
from probabstract.special.series import by_precision, polynomial

SMALL = 0.1
"""Below this size a series stands in for a slope that would cancel."""


def logit(p: Array) -> Array:
    return log_ratio(p, 1 - p)


def log_cosh(x: Array) -> Array:
    return ops.logaddexp(x, -x) - math.log(2)


def log1p_square(x: Array) -> Array:
    """log(1 + x²)."""
    is_moderate = ops.abs(x) < 1e18
    if ops.surely(is_moderate):
        return ops.log1p(x * x)
    return ops.where(is_moderate, 1.0, 2.0) * ops.log1p(x * ops.where(is_moderate, x, ops.sign(x)))


def overflowing(growth: Callable[[Array], Array], x: Array, factor: Array = None) -> Array:
    """factor·growth(x), for a growth like eˣ. Where it overflows its slopes are 0, so that exp(−it) has no NaN ones."""
    overflows = x > by_precision(x, 88.7, 709.7)
    fits = ops.surely(~overflows)
    value = growth(x if fits else ops.where(overflows, 0, x))
    value = value if factor is None else factor * value
    return value if fits else ops.where(overflows, math.inf, value)


def log_chance(log_p: Array, complement: Array) -> Array:
    """`log_p`, but taken from the complement of p where that is the smaller."""
    is_large = complement < 0.5
    return ops.where(is_large, ops.log1p(-ops.where(is_large, complement, 0)), log_p)


def log_of_either(p: Array, complement: Array) -> Array:
    """log p, from the smaller of p and its complement."""
    return ops.branch(p < 0.5, lambda p, _: ops.log(p), lambda _, q: ops.log1p(-q), p, complement)


@ops.routine()
def tempered_log1p(y: Array, c: Array) -> Array:
    """log(1 + c·y) / c, which passes smoothly through y at c = 0."""
    u = _above_minus_one(c * y)
    logarithm = ops.log1p(u)
    if not ops.surely(u < math.inf):
        logarithm = ops.where(u < math.inf, logarithm, ops.log(ops.abs(c)) + ops.log(ops.abs(y)))
    return ops.where(ops.abs(u) < ops.finfo(u).eps, y, logarithm / c)


@ops.routine()
def tempered_expm1(z: Array, c: Array) -> Array:
    """(exp(c·z) − 1) / c, the inverse of `tempered_log1p`."""
    u = c * z
    return ops.where(ops.abs(u) < ops.finfo(u).eps, z, ops.expm1(u) / c)


def _above_minus_one(u: Array) -> Array:
    """A point inside a support may round to the end of it, or beyond."""
    return ops.maximum(u, ops.finfo(u).eps / 2 - 1)


def _log1p_slope_in_c(z: Array, y: Array, c: Array) -> tuple[Array, Array]:
    series = [(-1) ** (n + 1) * (n + 1) / (n + 2) for n in range(by_precision(z, 8, 17))]
    is_small = ops.abs(c * y) < SMALL
    return ops.where(is_small, y, 1), ops.branch(
        is_small,
        lambda z, y, c: y * polynomial(series, c * y),
        lambda z, y, c: (y / (1 + _above_minus_one(c * y)) - z) / c,
        *(z, y, c),
    )


def _expm1_slope_in_c(y: Array, z: Array, c: Array) -> Array:
    series = [(n + 1) / math.factorial(n + 2) for n in range(by_precision(z, 6, 11))]
    return ops.branch(
        ops.abs(c * z) < SMALL,
        lambda y, z, c: z * z * polynomial(series, c * z),
        lambda y, z, c: (z * ops.exp(c * z) - y) / c,
        *(y, z, c),
    )


tempered_log1p.derivatives(lambda _, y, c: 1 / (1 + _above_minus_one(c * y)), _log1p_slope_in_c)
tempered_expm1.derivatives(lambda _, z, c: ops.exp(c * z), _expm1_slope_in_c)


def langevin_over_x(x: Array) -> Array:
    """(coth x − 1/x) / x, for |x| ≤ 1, by Lambert's continued fraction."""
    top, bottom = 1.0, by_precision(x, 13.0, 21.0)
    for odd in range(int(bottom) - 2, 1, -2):  # the two are kept apart, since dividing is slow
        top, bottom = bottom, odd * bottom + (x * x) * top
    return top / bottom
