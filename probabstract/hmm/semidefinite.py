"""Gaussian noise that may leave some directions alone."""

from probabstract import ops
from probabstract.families.multivariate.normal import MultivariateNormalFullCovariance
from probabstract.hmm.matrices import unit_factor
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


def _is_semidefinite(matrix: Array) -> Array:
    variances = ops.diagonal(matrix)
    slack = ops.where(variances > 0, constraints.SLACK * variances, ops.finfo(matrix).smallest_normal ** 0.5)
    return constraints.positive_definite.contains(matrix + ops.diagonal_matrix(slack))


class SemidefiniteNormal(MultivariateNormalFullCovariance):
    """A Gaussian whose covariance may be singular, such as the noise of a state that only copies another.

    It has draws and moments always, and a density where the covariance is regular.
    """

    covariance_matrix: Array = parameter(
        constraints.Rule(
            "symmetric and positive semi-definite", 2, _is_semidefinite, constraints.positive_definite.inner_point
        ),
        default=None,
    )

    def _factor(self) -> Array:
        unit, pivots = unit_factor(self._covariance())
        return unit * ops.where(pivots > 0, ops.sqrt(ops.where(pivots > 0, pivots, 1)), 0)[..., None, :]
