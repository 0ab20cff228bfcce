"""The unit-rate Gamma distribution, of which the Dirichlet and Wishart families are built."""

from probabstract import ops, special
from probabstract.families.gamma_beta.of_gamma import log_gamma_entropy
from probabstract.ops import Array

LOG_FLOOR = -60.0
"""A draw below this may underflow. It is scored here, and then moved down along the density's power law."""


def log_gamma_density(a: Array, y: Array) -> Array:
    """(a − 1)·log y − y − lgamma(a). Below ½, a − 1 would round away the digits of a."""
    if ops.surely(a >= 0.5):
        return special.log_poisson_term(a - 1, y)
    is_small, is_pole = a < 0.5, (a < 0.5) & (y == 0)
    y = ops.where(is_pole, 1, y)
    step_down = ops.where(is_small, ops.log(a) - ops.log(ops.where(is_small, y, 1)), 0)
    return ops.where(is_pole, ops.inf, special.log_poisson_term(ops.where(is_small, a, a - 1), y) + step_down)


def gamma_entropy(a: Array) -> Array:
    return log_gamma_entropy(a) + special.digamma(a)
