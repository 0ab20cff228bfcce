"""Formulas that several bijectors share."""

import math

from probabstract import ops, special
from probabstract.ops import Array
from probabstract.parameters import constraints

nonzero = constraints.Rule("finite and not zero", 0, lambda x: ops.isfinite(x) & (x != 0), ops.ones_like)


@ops.routine()
def log_cosh(x: Array) -> Array:
    size = ops.abs(x)
    far = size - math.log(2) + ops.log1p(ops.exp(-2 * size))
    return ops.where(size < 1, ops.log1p(2 * ops.square(ops.sinh(x / 2))), far)


log_cosh.derivatives(lambda _, x: ops.tanh(x))


def softplus_inverse(y: Array) -> Array:
    """log(eʸ − 1)."""
    return y + special.log1mexp(-y)


def side(is_upper: Array) -> Array:
    """1 or −1. Unlike `abs`, multiplying by it has a slope at 0."""
    return ops.where(is_upper, 1.0, -1.0)
