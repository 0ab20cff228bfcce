"""Gaussians in d dimensions with r shared factors, which cost O(d·r²) to score."""

from typing import Any

from probabstract import ops
from probabstract.families.multivariate.events import COLUMNS, ROWS, VECTOR, shared_length, vector_length
from probabstract.families.multivariate.normal import LocatedGaussian
from probabstract.families.multivariate.roots import Diagonal, Root, Triangular, gram, squared_norm, times
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter


class FactorRoot(Root):
    """The d × (d + r) root [√D U] of D + UUᵀ."""

    def __init__(self, diagonal: Array, factors: Array) -> None:
        self.scales, self.factors = ops.sqrt(diagonal), factors

    def noise_length(self, length: Any) -> Any:
        return length + ops.shape(self.factors)[-1]

    def times(self, noise: Array) -> Array:
        length = ops.shape(self.scales)[-1]
        return self.scales * noise[..., :length] + times(self.factors, noise[..., length:])

    def loadings(self) -> Array:
        """W = U/√D."""
        return self.factors / self.scales[..., None]

    def capacitance(self) -> Array:
        """The Cholesky factor of I + WᵀW."""
        return ops.cholesky_or_nan(ops.eye(ops.shape(self.factors)[-1]) + gram(ops.matrix_transpose(self.loadings())))

    def solve(self, x: Array) -> Array:
        # A ridge regression. Its residuals and coefficients give a sum of squares, where Woodbury's identity cancels.
        y, loadings = x / self.scales, self.loadings()
        coefficients = times(ops.cholesky_solve(self.capacitance(), ops.matrix_transpose(loadings)), y)
        return ops.concat([y - times(loadings, coefficients), coefficients], -1)

    def log_det(self) -> Array:
        return Diagonal(self.scales).log_det() + Triangular(self.capacitance()).log_det()


class SymmetricRoot(Root):
    """D + UUᵀ itself, as the root of its square."""

    def __init__(self, diagonal: Array, factors: Array) -> None:
        self.diagonal, self.factors, self.half = diagonal, factors, FactorRoot(diagonal, factors)

    def times(self, noise: Array) -> Array:
        return self.diagonal * noise + times(self.factors, times(ops.matrix_transpose(self.factors), noise))

    def solve(self, x: Array) -> Array:
        return self.half.solve(x)[..., : ops.shape(self.diagonal)[-1]] / self.half.scales

    def log_det(self) -> Array:
        return 2 * self.half.log_det()


class LowRankGaussian(LocatedGaussian):
    def _pieces(self) -> tuple[Array, Array]:
        """The diagonal D and the factors U of the matrix D + UUᵀ."""
        raise NotImplementedError

    def _or_identity(self, diagonal: Array, factors: Array) -> tuple[Array, Array]:
        return (
            ops.ones(self.event_shape) if diagonal is None else diagonal,
            ops.zeros((*self.event_shape, 1)) if factors is None else factors,
        )

    def _dense(self) -> Array:
        diagonal, factors = self._pieces()
        return ops.diagonal_matrix(diagonal) + gram(factors)

    def _factor(self) -> Array:
        return ops.cholesky(self._covariance())


class MultivariateNormalDiagPlusLowRankCovariance(LowRankGaussian):
    """The Gaussian with covariance diag(`cov_diag_factor`) + UUᵀ, for the d × r matrix U = `cov_perturb_factor`."""

    cov_diag_factor: Array = parameter(constraints.positive_vector, default=None)
    cov_perturb_factor: Array = parameter(constraints.real_matrix, default=None)

    def _event_shape(self) -> Shape:
        return (vector_length(self, loc=VECTOR, cov_diag_factor=VECTOR, cov_perturb_factor=ROWS),)

    def _pieces(self) -> tuple[Array, Array]:
        return self._or_identity(self.cov_diag_factor, self.cov_perturb_factor)

    def _root(self) -> FactorRoot:
        return FactorRoot(*self._pieces())

    def _variance(self) -> Array:
        diagonal, factors = self._pieces()
        return diagonal + squared_norm(factors)

    def _covariance(self) -> Array:
        return self._dense()


class MultivariateNormalDiagPlusLowRank(LowRankGaussian):
    """The Gaussian with covariance S², for S = diag(`scale_diag`) + U·diag(`scale_perturb_diag`)·Uᵀ.

    U is the d × r matrix `scale_perturb_factor`. Both diagonals default to ones.
    """

    scale_diag: Array = parameter(constraints.positive_vector, default=None)
    scale_perturb_factor: Array = parameter(constraints.real_matrix, default=None)
    scale_perturb_diag: Array = parameter(constraints.positive_vector, default=None)

    def _event_shape(self) -> Shape:
        shared_length(self, scale_perturb_factor=COLUMNS, scale_perturb_diag=VECTOR)
        return (vector_length(self, loc=VECTOR, scale_diag=VECTOR, scale_perturb_factor=ROWS),)

    def _pieces(self) -> tuple[Array, Array]:
        diagonal, factors = self._or_identity(self.scale_diag, self.scale_perturb_factor)
        weights = self.scale_perturb_diag
        return diagonal, factors if weights is None else factors * ops.sqrt(weights)[..., None, :]

    def _root(self) -> Root:
        return SymmetricRoot(*self._pieces())

    def _variance(self) -> Array:
        diagonal, factors = self._pieces()
        shared = ops.vecdot(ops.matmul(factors, gram(ops.matrix_transpose(factors))), factors)
        return diagonal * (diagonal + 2 * squared_norm(factors)) + shared

    def _covariance(self) -> Array:
        return gram(self._dense())
