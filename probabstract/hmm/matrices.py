"""Algebra on stacks of small matrices, covariances that may be singular among them."""

from probabstract import ops
from probabstract.ops import Array

SMALL = 6
"""Up to this size, compilers do better with products and a sum than with a call to a matrix library."""
PIVOT_FLOOR = 16
"""A pivot of at most this many roundings of its diagonal entry is zero: that variable follows from the earlier ones."""


def times(a: Array, b: Array) -> Array:
    return ops.matmul(a, b) if ops.shape(a)[-1] > SMALL else ops.sum(a[..., None] * b[..., None, :, :], -2)


def applied(matrix: Array, vector: Array) -> Array:
    return ops.sum(matrix * vector[..., None, :], -1)


def symmetric(matrix: Array) -> Array:
    return (matrix + ops.matrix_transpose(matrix)) / 2


def sandwich(outer: Array, inner: Array) -> Array:
    """outer · inner · outerᵀ."""
    return symmetric(times(times(outer, inner), ops.matrix_transpose(outer)))


def _pivot_row(rows: Array, matrix: Array, j: int) -> tuple[Array, Array]:
    """Row j over its pivot, and the pivot. Both are zero if the pivot is rounding error."""
    pivot = rows[..., j, j : j + 1]
    is_lost = ops.abs(pivot) <= PIVOT_FLOOR * ops.finfo(matrix).eps * matrix[..., j, j : j + 1]
    return ops.where(is_lost, 0, rows[..., j, :] / ops.where(is_lost, 1, pivot)), ops.where(is_lost, 0, pivot)


def solve_semidefinite(matrix: Array, b: Array) -> Array:
    """An x with matrix · x = b, where b has the matrix's batch and lies in its range."""
    size = ops.shape(matrix)[-1]
    rows = ops.concat([matrix, b], -1)
    for j in range(size):
        row = _pivot_row(rows, matrix, j)[0][..., None, :]
        rows = ops.where(ops.arange(size)[:, None] == j, row, rows - rows[..., j : j + 1] * row)
    return rows[..., size:]


@ops.routine(fused=True)
def unit_factor(matrix: Array) -> tuple[Array, Array]:
    """L with a unit diagonal and d, such that a positive semi-definite matrix is L diag(d) Lᵀ."""
    size, rest, columns, pivots = ops.shape(matrix)[-1], matrix, [], []
    for j in range(size):
        column, pivot = _pivot_row(rest, matrix, j)
        rest = rest - pivot[..., None] * ops.outer(column, column)
        columns.append(column)
        pivots.append(pivot)
    return ops.tril(ops.stack(columns, -1), -1) + ops.eye(size), ops.concat(pivots, -1)
