"""Formulas that several bijectors share."""

import math
from collections.abc import Callable

from probabstract import ops, special
from probabstract.ops import Array
from probabstract.parameters import constraints
from probabstract.special.series import by_precision, polynomial


class AlmostAny(constraints.Rule):
    """All the arrays of a shape but for a set of no volume, so that they can be fitted without a change of variable."""


nonzero = AlmostAny(
    "finite and not zero",
    0,
    lambda x: ops.isfinite(x) & (x != 0),
    ops.ones_like,
    enough=constraints.positive,
    is_fixed=True,
)


@ops.routine()
def log_cosh(x: Array) -> Array:
    size, is_small = ops.abs(x), ops.abs(x) < 1
    fall = ops.expm1(-size)
    excess = ops.where(is_small, fall * fall / (2 + 2 * fall), ops.square(1 + fall))  # cosh x − 1, or e^−2|x|
    return ops.log1p(excess) + ops.where(is_small, 0, size - math.log(2))


log_cosh.derivatives(lambda _, x: ops.tanh(x))


def softplus_inverse(y: Array) -> Array:
    """log(eʸ − 1)."""
    return y + special.log1mexp(-y)


def side(is_upper: Array) -> Array:
    """1 or −1. Unlike `abs`, multiplying by it has a slope at 0."""
    return ops.where(is_upper, 1.0, -1.0)


def log1p_ratio(c: Array, x: Array) -> Array:
    """log(1 + cx) / c, which passes smoothly through x at c = 0."""
    terms = [(-1) ** n / (n + 1) for n in range(by_precision(x, 7, 15))]
    return _ratio(ops.log1p, terms, c, x)


def expm1_ratio(c: Array, x: Array) -> Array:
    """(exp(cx) − 1) / c, which passes smoothly through x at c = 0."""
    terms = [1 / math.factorial(n + 1) for n in range(by_precision(x, 5, 10))]
    return _ratio(ops.expm1, terms, c, x)


def _ratio(function: Callable[[Array], Array], terms: list[float], c: Array, x: Array) -> Array:
    u = c * ops.where((c == 0) & ops.isinf(x), 0.0, x)
    is_small = ops.abs(u) < 0.06
    near = x * polynomial(terms, ops.where(is_small, u, 0.0))
    return ops.where(is_small, near, function(u) / ops.where(is_small, 1.0, c))


def append(x: Array, value: float) -> Array:
    """Each vector in x with one more entry."""
    return ops.concat([x, ops.full((*ops.shape(x)[:-1], 1), value, dtype=ops.dtype_of(x))], -1)


def prepend(value: float, x: Array) -> Array:
    return ops.concat([ops.full((*ops.shape(x)[:-1], 1), value, dtype=ops.dtype_of(x)), x], -1)


def log_diagonal(x: Array, weights: Array = 1.0) -> Array:
    """Σ weightsᵢ · log |xᵢᵢ|."""
    return ops.sum(weights * ops.log(ops.abs(ops.diagonal(x))), -1)
