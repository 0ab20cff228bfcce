"""Expected log likelihoods of observations, under a Gaussian belief about the function."""

import math
from collections.abc import Callable

import numpy as np

from probabstract import ops, special
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.ops import Array
from probabstract.parameters import constraints

SUPPORTS = {"gaussian": constraints.real, "bernoulli": constraints.boolean, "poisson": constraints.nonnegative_integer}


@ops.routine()
def hermite_rule(like: Array, *, size: int) -> tuple[Array, Array]:
    """The nodes and weights of Gauss's rule for a standard normal."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(size)
    return ops.astype(nodes, float), ops.astype(weights / math.sqrt(2 * math.pi), float)


def expectation(function: Callable[[Array], Array], mean: Array, variance: Array, size: int) -> Array:
    """E[function(f)] for f ~ N(mean, variance). `function` sees the nodes along a new first axis, and keeps it."""
    nodes, weights = hermite_rule(ops.zeros(()), size=size)
    mean, variance = ops.broadcast_arrays(mean, variance)
    spread = ops.sqrt(ops.where(variance > 0, variance, ops.stop_gradient(variance)))
    values = function(mean + spread * ops.reshape(nodes, (size, *[1] * mean.ndim)))
    return ops.vecdot(ops.moveaxis(values, 0, -1), weights)


def expected_log_likelihood(name: str, y: Array, mean: Array, variance: Array, noise: Array, size: int) -> Array:
    """For each observation. The function is a Gaussian's mean, a Bernoulli's logit or a Poisson's log rate."""
    if name == "gaussian":
        return -(ops.square(y - mean) + variance) / (2 * noise) - ops.log(noise) / 2 - LOG_SQRT_2PI
    if name == "poisson":
        return y * mean - ops.exp(mean + variance / 2) - special.lgamma(y + 1)
    return expectation(ops.log_sigmoid, (2 * y - 1) * mean, variance, size)
