"""Maps onto triangular, covariance and correlation matrices. Volumes are those of the free entries, row by row."""

import math
from collections.abc import Sequence

from probabstract import ops
from probabstract.bijectors.affine import Shift
from probabstract.bijectors.bijector import Bijector, Mapped, check_bijectors
from probabstract.bijectors.chain import Chain, Composite
from probabstract.bijectors.formulas import append, log_diagonal, prepend
from probabstract.bijectors.linear import KeepsVolume
from probabstract.bijectors.soft import Softplus
from probabstract.bijectors.wrappers import Invert, vector_preimage
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, option, parameter, part
from probabstract.parameters.constraints import Constraint, Rule


def _is_lower(x: Array) -> Array:
    return constraints.real_matrix.contains(x) & ops.all(ops.tril(x) == x, (-2, -1))


_identity = constraints.lower_cholesky.member
lower_triangular = Rule("lower triangular", 2, _is_lower, _identity)
upper_triangular = Rule("upper triangular", 2, lambda x: _is_lower(ops.matrix_transpose(x)), _identity)


def _rows(x: Array) -> Array:
    """0, 1, … for the rows of each matrix."""
    return ops.arange(ops.shape(x)[-1], dtype=float)


class _OfSquares(Bijector):
    forward_min_event_ndims = 2

    def _forward_event_shape(self, shape: Shape) -> Shape:
        self._require(shape[-1] == shape[-2], "square matrices", shape)
        return shape


class _FromVector(Bijector):
    """A map from n(n + 1)/2 numbers to a square matrix with n + `_spare_rows` rows."""

    forward_min_event_ndims = 1
    inverse_min_event_ndims = 2
    _spare_rows = 0

    def _forward_event_shape(self, shape: Shape) -> Shape:
        n = int((math.sqrt(8 * shape[-1] + 1) - 1) / 2)
        self._require(n * (n + 1) // 2 == shape[-1], "a triangular number of entries (1, 3, 6, …)", shape)
        return (*shape[:-1], n + self._spare_rows, n + self._spare_rows)

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        self._require(shape[-1] == shape[-2], "square matrices", shape)
        n = shape[-1] - self._spare_rows
        return (*shape[:-2], n * (n + 1) // 2)


class FillTriangular(_FromVector, KeepsVolume):
    """A vector wound into a triangle in TFP's spiral: 1, …, 6 gives the rows [4], [6, 5] and [3, 2, 1]."""

    upper: bool = option(default=False)

    @property
    def codomain(self) -> Constraint:
        return upper_triangular if self.upper else lower_triangular

    def _forward(self, x: Array) -> Array:
        shape = self._forward_event_shape(ops.shape(x))
        lower = ops.tril(ops.reshape(ops.concat([x[..., shape[-1] :], ops.flip(x, -1)], -1), shape))
        return ops.flip(lower, (-2, -1)) if self.upper else lower

    def _inverse(self, y: Array) -> Array:
        *batch, n, _ = ops.shape(y)
        flat = ops.reshape(ops.tril(ops.flip(y, (-2, -1)) if self.upper else y), (*batch, n * n))
        split = n * (n - 1) // 2
        # Each entry was written twice, and just one of the two fell in the triangle.
        return ops.flip(flat[..., split:], -1) + ops.concat([ops.zeros((*batch, n)), flat[..., :split]], -1)


class TransformDiagonal(_OfSquares):
    """`diag_bijector` applied to the diagonal, leaving the other entries as they are."""

    diag_bijector: Bijector = part(event_ndims=lambda self: 1 - self.diag_bijector.forward_min_event_ndims)

    domain = codomain = None

    def _check(self) -> None:
        check_bijectors(self, self.diag_bijector)

    @property
    def is_constant_jacobian(self) -> bool:
        return self.diag_bijector.is_constant_jacobian

    def _forward_and_log_det(self, x: Array) -> Mapped:
        return _with_diagonal(x, *self.diag_bijector.forward_and_log_det(ops.diagonal(x), 1))

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        return _with_diagonal(y, *Invert(self.diag_bijector).forward_and_log_det(ops.diagonal(y), 1))

    def _find_preimages(self, y: Array) -> list[Mapped]:
        return [_with_diagonal(y, *vector_preimage(self.diag_bijector, ops.diagonal(y)))]


def _with_diagonal(x: Array, diagonal: Array, log_det: Array) -> Mapped:
    return ops.where(ops.eye(ops.shape(x)[-1], dtype="bool"), diagonal[..., None], x), log_det


class FillScaleTriL(Composite):
    """Onto Cholesky factors: `FillTriangular`, then `diag_bijector` (softplus) and `diag_shift` on the diagonal."""

    diag_bijector: Bijector | None = part(
        default=None, event_ndims=lambda self: 1 - self.diag_bijector.forward_min_event_ndims
    )
    diag_shift: Array = parameter(
        constraints.real, default=1e-5, event_ndims=lambda self: min(ops.ndim(self.diag_shift), 1), trainable=False
    )

    def _find_ranks(self) -> list[int]:
        return [1, 2, 2]

    def _steps(self) -> Sequence[Bijector]:
        on_diagonal = self.diag_bijector or Softplus()
        if self.diag_shift is not None:
            on_diagonal = Chain([Shift(self.diag_shift), on_diagonal])
        return FillTriangular(), TransformDiagonal(on_diagonal)


class CholeskyOuterProduct(_OfSquares):
    """y = LLᵀ, from Cholesky factors onto positive definite matrices."""

    domain, codomain = constraints.lower_cholesky, constraints.positive_definite

    def _forward(self, x: Array) -> Array:
        return _outer_product(x)

    def _inverse(self, y: Array) -> Array:
        return ops.cholesky_or_nan(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return log_diagonal(x, ops.flip(_rows(x)) + 1) + ops.multiply(ops.shape(x)[-1], math.log(2))


def _outer_product(x: Array) -> Array:
    lower = ops.tril(x)
    return ops.matmul(lower, ops.matrix_transpose(lower))


class MatrixInverseTriL(_OfSquares):
    """y = L⁻¹, for lower triangular L."""

    domain = codomain = lower_triangular

    def _forward(self, x: Array) -> Array:
        return ops.tril(ops.solve_triangular(ops.tril(x), ops.eye(ops.shape(x)[-1])))

    def _inverse(self, y: Array) -> Array:
        return self._forward(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return -ops.multiply(ops.shape(x)[-1] + 1, log_diagonal(x))


class CholeskyToInvCholesky(_OfSquares):
    """The Cholesky factor of a matrix's inverse, from that of the matrix."""

    domain = codomain = constraints.lower_cholesky

    def _forward_and_log_det(self, x: Array) -> Mapped:
        y = ops.cholesky_or_nan(ops.cholesky_inverse(ops.tril(x)))
        from_end = ops.flip(_rows(x)) + 1
        # To LLᵀ, to its inverse, which multiplies volumes by det^−(n + 1), and back to a factor.
        return y, log_diagonal(x, from_end - 2 * (from_end[0] + 1)) - log_diagonal(y, from_end)

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        return self._forward_and_log_det(y)


class CorrelationCholesky(_FromVector):
    """Onto Cholesky factors of correlation matrices: x below a diagonal of ones, with rows scaled to length 1."""

    codomain = constraints.correlation_cholesky
    _spare_rows = 1

    def _forward_and_log_det(self, x: Array) -> Mapped:
        below = ops.matrix_transpose(prepend(0.0, ops.matrix_transpose(append(FillTriangular().forward(x), 0.0))))
        # Lengths are measured in units of the largest entry, so that their squares cannot overflow.
        unit = ops.stop_gradient(ops.maximum(ops.max(ops.abs(below), -1), 1.0))
        excess = ops.sum(ops.square(below / unit[..., None]), -1) + (ops.square(1 / unit) - 1)
        y = (below + ops.eye(ops.shape(below)[-1])) / unit[..., None] / ops.sqrt(1 + excess)[..., None]
        return y, -ops.sum((_rows(y) + 2) * (ops.log(unit) + ops.log1p(excess) / 2), -1)

    def _inverse(self, y: Array) -> Array:
        return FillTriangular().inverse((y / ops.diagonal(y)[..., None])[..., 1:, :-1])


class CorrMatrixCholesky(_OfSquares):
    """From correlation matrices to their Cholesky factors."""

    domain, codomain = constraints.correlation_matrix, constraints.correlation_cholesky

    def _forward(self, x: Array) -> Array:
        return ops.cholesky_or_nan(x)

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        return _outer_product(y), log_diagonal(y, ops.flip(_rows(y)))
