"""Square roots R of a covariance RRᵀ, each with the few operations that a Gaussian needs of it."""

import math
from collections.abc import Callable
from typing import Any

from probabstract import ops
from probabstract.ops import Array
from probabstract.ops.shapes import is_known


def by_columns(apply: Callable[[Array, Array], Array], matrix: Array, x: Array) -> Array:
    """`apply(matrix, column)` for each vector in `x`. Vectors that share a matrix become its columns."""
    shape, samples = ops.shape(x), x.ndim - matrix.ndim + 1
    is_shared = ops.same_shape(ops.shape(matrix)[-3:-2], (1,)) and x.ndim > 1
    if is_shared and is_known(shape[-2:]) and shape[-2] >= shape[-1]:  # any copies are then smaller than x
        return ops.matrix_transpose(apply(matrix[..., 0, :, :], ops.matrix_transpose(x)))
    if samples <= 0 or matrix.ndim == 2:
        return apply(matrix, x[..., None])[..., 0]
    columns = ops.moveaxis(ops.reshape(x, (math.prod(shape[:samples]), *shape[samples:])), 0, -1)
    result = ops.moveaxis(apply(matrix, columns), -1, 0)
    return ops.reshape(result, (*shape[:samples], *ops.shape(result)[1:]))


def times(matrix: Array, x: Array) -> Array:
    return ops.matvec(matrix, x) if matrix.ndim == 2 else by_columns(ops.matmul, matrix, x)


def gram(matrix: Array) -> Array:
    """MMᵀ."""
    return ops.matmul(matrix, ops.matrix_transpose(matrix))


def squared_norm(x: Array) -> Array:
    return ops.vecdot(x, x)


class Root:
    def noise_length(self, length: Any) -> Any:
        """The number of columns of R, given its number of rows."""
        return length

    def times(self, noise: Array) -> Array:
        raise NotImplementedError

    def solve(self, x: Array) -> Array:
        """The shortest vector that R takes to `x`."""
        raise NotImplementedError

    def log_det(self) -> Array:
        """Half the log determinant of the covariance."""
        raise NotImplementedError


class Triangular(Root):
    def __init__(self, lower: Array) -> None:
        self.lower = lower

    def times(self, noise: Array) -> Array:
        return times(self.lower, noise)

    def solve(self, x: Array) -> Array:
        return by_columns(ops.solve_triangular, self.lower, x)

    def log_det(self) -> Array:
        return ops.sum(ops.log(ops.diagonal(self.lower)), -1)


class Diagonal(Root):
    def __init__(self, scales: Array) -> None:
        self.scales = scales

    def times(self, noise: Array) -> Array:
        return self.scales * noise

    def solve(self, x: Array) -> Array:
        return x / self.scales

    def log_det(self) -> Array:
        return ops.sum(ops.log(self.scales), -1)
