"""Linear maps of vectors."""

import math
from collections.abc import Sequence
from typing import Any, cast

from probabstract import ops
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.formulas import AlmostAny, log_diagonal, nonzero, prepend
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, option, parameter
from probabstract.parameters.constraints import Each, Rule


@ops.routine(fused=True)
def log_abs_det(matrix: Array) -> Array:
    """log |det|, by Gram–Schmidt, which unlike a Cholesky factor of AAᵀ does not square the condition number."""

    def remove(rows: Array, pick: Array) -> tuple[Array, Array]:
        row = ops.sum(rows * pick[:, None], -2)
        peak = ops.max(ops.abs(row), -1, keepdims=True)
        row = row / ops.where(peak > 0, peak, 1.0)
        square = ops.sum(row * row, -1, keepdims=True)
        shares = ops.sum(rows * row[..., None, :], -1) / ops.maximum(square, 1.0)
        return rows - ops.outer(shares, row), (ops.log(peak) + ops.log(square) / 2)[..., 0]

    return ops.sum(ops.scan(remove, matrix, ops.eye(ops.shape(matrix)[-1]))[1], 0)


def _inverse_transpose(wanted: Sequence[bool], outputs: Sequence[Array], matrix: Array) -> list[Array]:
    return [ops.solve(ops.matrix_transpose(matrix), ops.eye(ops.shape(matrix)[-1]))]


log_abs_det.gradient(lambda matrix: (log_abs_det.portable(matrix),), _inverse_transpose)


def _has_full_diagonal(x: Array) -> Array:
    return constraints.real_matrix.contains(x) & ops.all(ops.diagonal(x) != 0, -1)


def _is_permutation(x: Array) -> Array:
    return ops.all(ops.sort(x) == ops.arange(ops.shape(x)[-1], dtype=float), -1)


_member = constraints.lower_cholesky.member
_full_diagonal = AlmostAny("finite, with no zero on the diagonal", 2, _has_full_diagonal, _member)
_invertible = AlmostAny("an invertible matrix", 2, lambda x: ops.isfinite(log_abs_det(x)), _member)
_permutation = Rule("a permutation of 0, 1, …", 1, _is_permutation, constraints.ordered.member, whole=True)
_direction = AlmostAny(
    "finite and not all zero", 1, lambda x: constraints.weights.contains(ops.abs(x)), constraints.sphere.member
)


class _Linear(Bijector):
    """A linear map whose size is that of its first field's last axis."""

    forward_min_event_ndims = 1
    is_constant_jacobian = True

    def _size(self) -> Shape:
        return ops.shape(getattr(self, self._table_names.positional[0]))

    def _check(self) -> None:
        shape, name = self._size(), self._table_names.positional[0]
        if self.table[name].event_ndims == 2 and len(shape) > 1 and (shape[-1] == shape[-2]) is False:
            raise InvalidParameterError(f"{type(self).__name__}: {name} must be square, got the shape {shape}")

    def _forward_event_shape(self, shape: Shape) -> Shape:
        length = self._size()[-1]
        self._require(shape[-1] == length, f"vectors of length {length}", shape)
        return shape


class ScaleMatvecDiag(_Linear):
    """y = diag(scale_diag) x."""

    scale_diag: Array = parameter(Each(nonzero, 1))
    adjoint: bool = option(default=False)

    def _forward_and_log_det(self, x: Array) -> tuple[Array, Array]:
        return self.scale_diag * x, ops.sum(ops.log(ops.abs(self.scale_diag)), -1)

    def _inverse(self, y: Array) -> Array:
        return y / self.scale_diag


class ScaleMatvecTriL(_Linear):
    """y = Lx, or Lᵀx if `adjoint`, where L is the lower triangle of `scale_tril`."""

    scale_tril: Array = parameter(_full_diagonal)
    adjoint: bool = option(default=False)

    def _forward(self, x: Array) -> Array:
        lower = ops.tril(self.scale_tril)
        return ops.matvec(ops.matrix_transpose(lower) if self.adjoint else lower, x)

    def _inverse(self, y: Array) -> Array:
        return ops.solve_triangular(ops.tril(self.scale_tril), y[..., None], transpose=self.adjoint)[..., 0]

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return log_diagonal(self.scale_tril)


class ScaleMatvec(_Linear):
    """y = Ax, or Aᵀx if `adjoint`, for any invertible matrix A = `scale`."""

    scale: Array = parameter(_invertible)
    adjoint: bool = option(default=False)

    def _matrix(self) -> Array:
        return ops.matrix_transpose(self.scale) if self.adjoint else self.scale

    def _forward(self, x: Array) -> Array:
        return ops.matvec(self._matrix(), x)

    def _inverse(self, y: Array) -> Array:
        return ops.solve(self._matrix(), y[..., None])[..., 0]

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return log_abs_det(self.scale)


class ScaleMatvecLU(_Linear):
    """y = Ax, where A[permutation] = LU. `lower_upper` holds U, and below it L, whose diagonal is 1."""

    lower_upper: Array = parameter(_full_diagonal)
    permutation: Array = parameter(_permutation)

    def _check(self) -> None:
        super()._check()
        self._forward_event_shape(ops.shape(self.permutation) or (0,))

    def _factors(self) -> tuple[Array, Array, Array]:
        length = self._size()[-1]
        lower = ops.tril(self.lower_upper, -1) + ops.eye(length)
        return ops.one_hot(self.permutation, length), lower, ops.triu(self.lower_upper)

    def _forward(self, x: Array) -> Array:
        order, lower, upper = self._factors()
        return ops.matvec(ops.matrix_transpose(order), ops.matvec(lower, ops.matvec(upper, x)))

    def _inverse(self, y: Array) -> Array:
        order, lower, upper = self._factors()
        halfway = ops.solve_triangular(lower, ops.matvec(order, y)[..., None])
        return ops.solve_triangular(ops.matrix_transpose(upper), halfway, transpose=True)[..., 0]

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return log_diagonal(self.lower_upper)


class Householder(_Linear):
    """The reflection in the plane at right angles to `reflection_axis`."""

    reflection_axis: Array = parameter(_direction)

    def _forward(self, x: Array) -> Array:
        v = self.reflection_axis / ops.stop_gradient(ops.max(ops.abs(self.reflection_axis), -1, keepdims=True))
        return x - 2 * v * (ops.vecdot(v, x) / ops.vecdot(v, v))[..., None]

    def _inverse(self, y: Array) -> Array:
        return self._forward(y)

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return 0.0


class KeepsVolume(Bijector):
    """A linear map with a log-determinant of 0."""

    forward_min_event_ndims = cast(Any, 1)
    is_constant_jacobian = True

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return 0.0


class AlongAxis(KeepsVolume):
    """One that acts along `axis`, which counts from the end."""

    axis = cast(Any, -1)

    def _check(self) -> None:
        if not isinstance(self.axis, int) or self.axis >= 0:
            raise ValueError(f"{type(self).__name__}: axis must be a negative integer, got {self.axis!r}")

    @property
    def forward_min_event_ndims(self) -> int:
        return -self.axis


class Cumsum(AlongAxis):
    """Running totals along `axis`."""

    axis: int = option(default=-1)

    def _forward(self, x: Array) -> Array:
        return ops.cumulative_sum(x, self.axis)

    def _inverse(self, y: Array) -> Array:
        return y - ops.moveaxis(prepend(0.0, ops.moveaxis(y, self.axis, -1))[..., :-1], -1, self.axis)


class DiscreteCosineTransform(KeepsVolume):
    """The orthonormal cosine transform of type 2, or its inverse, type 3. It is a product with an n × n matrix."""

    dct_type: int = option(default=2)

    def _check(self) -> None:
        if self.dct_type not in (2, 3):
            raise ValueError(f"DiscreteCosineTransform: dct_type must be 2 or 3, got {self.dct_type!r}")

    def _forward(self, x: Array) -> Array:
        return _cosine_transform(x, self.dct_type == 3)

    def _inverse(self, y: Array) -> Array:
        return _cosine_transform(y, self.dct_type == 2)


def _cosine_transform(x: Array, backwards: bool) -> Array:
    n = ops.shape(x)[-1]
    index = ops.arange(n)
    # Whole turns are taken out in integers, since a large angle has lost its low digits in float32.
    quarters = ops.astype(ops.remainder(index[:, None] * (2 * index + 1), 4 * n), float)
    basis = ops.where(index[:, None] == 0, 1.0, math.sqrt(2) * ops.cos(ops.divide(quarters, n) * (math.pi / 2)))
    return ops.matvec(ops.matrix_transpose(basis) if backwards else basis, x) / ops.sqrt(n)
