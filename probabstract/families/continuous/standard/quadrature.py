"""Fixed rules for integrands that are known to be smooth. The nodes lie along a new last axis."""

import math
from collections.abc import Callable

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.special.series import by_precision

Rule = tuple[list[float], list[float]]


def _gauss_legendre(count: int) -> Rule:
    """Nodes in (0, 1) with weights that sum to 1, by Newton's method on the Legendre polynomial."""
    x = -np.cos(np.pi * (np.arange(count) + 0.75) / (count + 0.5))
    for _ in range(5):
        previous, value = np.ones(count), x
        for n in range(2, count + 1):
            previous, value = value, ((2 * n - 1) * x * value - (n - 1) * previous) / n
        slope = count * (previous - x * value) / (1 - x * x)
        x = x - value / slope
    return ((1 + x) / 2).tolist(), (1 / ((1 - x * x) * slope**2)).tolist()


def _log_trapezoid(step: float) -> Rule:
    nodes = [math.exp(n * step) for n in range(round(-60 / step), round(4.25 / step))]
    return nodes, [step * t * math.exp(-t) for t in nodes]


SHORT_RULE, LONG_RULE = _gauss_legendre(8), _gauss_legendre(32)
_EXPONENTIAL_RULES = _log_trapezoid(0.4), _log_trapezoid(0.25)


def average(rule: Rule, integrand: Callable[..., Array], *arguments: Array) -> Array:
    """The weighted mean of `integrand(node, *arguments)`, which for the rules above is its integral from 0 to 1."""
    values = integrand(ops.asarray(rule[0]), *[ops.expand_dims(argument, -1) for argument in arguments])
    return ops.sum(ops.asarray(rule[1]) * values, -1)


def exponential_expectation(integrand: Callable[..., Array], *arguments: Array) -> Array:
    """E[integrand(T, *arguments)] for a standard exponential T. Even steps in log T resolve features at any scale."""
    return average(by_precision(arguments[0], *_EXPONENTIAL_RULES), integrand, *arguments)


def scaled_exponential_integral(x: Array) -> Array:
    """eˣ·E₁(x)."""
    return exponential_expectation(lambda t, x: ops.log1p(t / x), x)
