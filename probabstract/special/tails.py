"""What the incomplete gamma and beta functions share.

In u = log x, or logit x, both densities are log-concave. Each function integrates its *near tail*, the one that leads
away from the bulk, and takes the other as the complement. A shape below 1 puts nearly all the mass in the near tail;
its logarithm is then a sum of terms that all vanish with the shape, so the complement stays accurate too.
"""

import math
from collections.abc import Callable

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.special.logarithms import log1mexp
from probabstract.special.quadrature import along_first_axis, legendre
from probabstract.special.series import by_precision, polynomial

MOST_STEPS = 50


def node_count(x: Array) -> int:
    return by_precision(x, 12, 25)


def negligible_log(x: Array) -> float:
    """Below this log x, a tail is a power of x to full precision."""
    return by_precision(x, -60.0, -600.0)


def exp_excess(s: Array) -> Array:
    """eˢ − 1 − s."""
    taylor = [1 / math.factorial(n + 2) for n in range(by_precision(s, 5, 11))]
    return ops.where(ops.abs(s) < 0.25, s * s * polynomial(taylor, s), (ops.exp(s) - s) - 1)


def power_rule(a: Array) -> tuple[Array, Array, Array]:
    """Nodes t, their logarithms, and weights for ∫₀¹ tᵃ⁻¹·g(t) dt, where g is smooth and g(0) = 0."""
    power = by_precision(a, 3, 5)  # t = τ^power flattens the singularity at 0
    nodes, weights = np.array(legendre(by_precision(a, 10, 26)))
    log_t = along_first_axis(power * np.log(nodes), a)
    return along_first_axis(nodes**power, a), log_t, along_first_axis(power * weights / nodes, a) * ops.exp(a * log_t)


def log_ratio_to_mean(gap: Array, mean: Array, logarithm: Callable[[], Array]) -> Array:
    """log(1 + gap/mean), which `logarithm` gives where it is far from 0."""
    is_far = (gap < -0.5 * mean) | (gap * 1e-30 > mean)
    return ops.where(is_far, logarithm(), ops.log1p(ops.where(is_far, 0, gap) / mean))


def mass(log_near: Array, is_near: Array, log: bool) -> Array:
    """The near tail or its complement, or the logarithm of that."""
    if log:
        return ops.branch(is_near, lambda near: near, log1mexp, log_near)
    return ops.where(is_near, ops.exp(log_near), -ops.expm1(log_near))


def mass_slope(log_near: Array, is_near: Array, log: bool) -> Array:
    """The derivative of `mass` in `log_near`."""
    if log:
        return ops.branch(is_near, ops.ones_like, lambda near: ops.exp(near) / ops.expm1(near), log_near)
    return ops.where(is_near, 1.0, -1.0) * ops.exp(log_near)


def solve(tail: Callable[..., tuple[Array, Array, Array]], log_p: Array, start: Array, is_known: Array) -> Array:
    """The u at which a log-concave distribution function is p. Where it `is_known`, it is `start`.

    `tail(u, is_wanted)` gives the logarithms of the function and of its density, and the slope of the latter. Each step
    solves the curve a + b·exp(c·u) that matches these, which is exact in either far tail. It converges cubically.
    """
    eps = ops.finfo(log_p).eps
    close = 0.5 * eps ** (1 / 3)

    def advance(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        count, u, is_done = state
        log_mass, log_density, score = tail(u, ~is_done)
        hazard, miss = ops.exp(log_density - log_mass), log_p - log_mass
        bend = ops.maximum(ops.minimum(score / hazard - 1, 0) * miss, -0.9)
        step = miss / hazard * ops.where(ops.abs(bend) < eps, 1, ops.log1p(bend) / bend)
        relative = ops.abs(step) / (1 + ops.abs(u))
        goes_on = (relative > 2 * eps) & ((ops.abs(miss) > close) | (relative > close)) & (ops.abs(miss) > 2 * eps)
        return count + 1, ops.where(is_done, u, u + step), is_done | ~goes_on

    state = (ops.zeros((), dtype="int32"), start, is_known)
    return ops.while_loop(lambda state: (state[0] < MOST_STEPS) & ~ops.all(state[2]), advance, state)[1]
