"""The error function and the standard normal distribution function, with their scaled forms and logarithms."""

import math

from probabstract import ops
from probabstract.ops import Array
from probabstract.special import tables
from probabstract.special.series import by_precision, fitted, horner

ROOT_PI, ROOT_HALF = math.sqrt(math.pi), math.sqrt(0.5)


def _fitted_excess(x: Array) -> Array:
    step = 1 / (x + 3)
    return fitted(tables.HAZARD_EXCESS, 1 - 6 * step) * step


def _hazard_excess(x: Array) -> Array:
    """1/(√π·erfcx x) − x, which falls to 1/2x. The derivatives of erfcx are products of it, so they do not cancel."""
    return ops.branch(x > 1, _fitted_excess, lambda x: 1 / (ROOT_PI * erfcx(x)) - x, x)


def _bell(x: Array, scale: float) -> Array:
    """exp(−scale·x²), whose derivatives are 0 at infinity too."""
    x = ops.where(ops.abs(x) > 40, 40, x)
    return ops.exp(-scale * x * x)


@ops.routine(fused=True)
def erfcx(x: Array) -> Array:
    """exp(x²)·erfc(x)."""
    size = ops.abs(x)
    value = (1 / ROOT_PI) / (size + _fitted_excess(size))
    if ops.surely(x >= 0):
        return value
    return ops.replace_where(x < 0, lambda x, value: 2 * ops.exp(x * x) - value, [x, value], value)


@ops.routine(fused=True)
def erfc(x: Array) -> Array:
    """1 − erf(x)."""
    tail = ops.exp(-x * x) * erfcx(ops.abs(x))
    return ops.where(x < 0, 2 - tail, tail)


@ops.routine(fused=True)
def erf(x: Array) -> Array:
    """The error function."""
    taylor = [2 / ROOT_PI * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(by_precision(x, 6, 12))]
    return ops.where(
        ops.abs(x) < 0.5, x * horner(x * x, coefficients=tuple(taylor)), ops.sign(x) * (1 - erfc(ops.abs(x)))
    )


@ops.routine(fused=True)
def ndtr(x: Array) -> Array:
    """Φ(x), the standard normal distribution function."""
    tail = 0.5 * erfcx(ROOT_HALF * ops.abs(x)) * ops.exp(-0.5 * x * x)
    return ops.where(x < 0, tail, 1 - tail)


@ops.routine(fused=True)
def log_ndtr(x: Array) -> Array:
    """log Φ(x)."""
    scaled, exponent = 0.5 * erfcx(ROOT_HALF * ops.abs(x)), -0.5 * x * x
    return ops.where(x < 0, ops.log(scaled) + exponent, ops.log1p(-scaled * ops.exp(exponent)))


@ops.routine(fused=True)
def normal_hazard(x: Array) -> Array:
    """φ(x)/Φ(−x), the reciprocal of Mills's ratio."""
    return math.sqrt(2 / math.pi) / erfcx(ROOT_HALF * x)


def _hazard_slope(_: Array, x: Array) -> Array:
    x = ops.where(x < -40, -40, ops.where(x > 1e9, 1e9, x))
    return normal_hazard(x) * _hazard_excess(ROOT_HALF * x) / ROOT_HALF


erfcx.derivatives(lambda y, x: -2 * y * _hazard_excess(x))
erfc.derivatives(lambda _, x: -2 / ROOT_PI * _bell(x, 1))
erf.derivatives(lambda _, x: 2 / ROOT_PI * _bell(x, 1))
ndtr.derivatives(lambda _, x: ROOT_HALF / ROOT_PI * _bell(x, 0.5))
log_ndtr.derivatives(lambda _, x: normal_hazard(-x))
normal_hazard.derivatives(_hazard_slope)
