"""Linear algebra on stacks of matrices, whose leading axes broadcast."""

import math

import numpy as np

from probabstract.ops.creation import arange, eye
from probabstract.ops.dispatch import converted, floated
from probabstract.ops.elementwise import multiply, where
from probabstract.ops.reductions import sum
from probabstract.ops.routines import routine
from probabstract.ops.shapes import broadcast_shapes, broadcast_to, expand_dims, matrix_transpose, reshape, shape
from probabstract.plugin import Array
from probabstract.runtime.arrays import peek
from probabstract.runtime.placement import Placement


def matmul(x1: Array, x2: Array, /) -> Array:
    """The matrix product, at full precision. A vector counts as a row on the left and as a column on the right."""
    place, (a, b) = floated((x1, x2))

    def product() -> Array:
        result = place.backend.matmul(a[None, :] if a.ndim == 1 else a, b[:, None] if b.ndim == 1 else b)
        result = result[..., 0, :] if a.ndim == 1 else result
        return result[..., 0] if b.ndim == 1 else result

    return place.run(product)


def matvec(matrix: Array, vector: Array, /) -> Array:
    """Each matrix times each vector."""
    place, (a, v) = floated((matrix, vector))
    return place.run(lambda: matmul(v, matrix_transpose(a)) if a.ndim == 2 else matmul(a, v[..., None])[..., 0])


def vecdot(x1: Array, x2: Array, /, axis: int = -1) -> Array:
    """The sum of products along `axis`, after broadcasting."""
    return sum(multiply(x1, x2), axis)


def outer(x1: Array, x2: Array, /) -> Array:
    """The outer products of the last axes."""
    return multiply(expand_dims(x1, -1), expand_dims(x2, -2))


def diagonal(x: Array, /) -> Array:
    """The main diagonal of the last two axes."""
    place, x = converted(x)
    return place.run(place.backend.diagonal, x)


def trace(x: Array, /) -> Array:
    """The sum of the main diagonal of the last two axes."""
    return sum(diagonal(x), -1)


def diagonal_matrix(x: Array, /) -> Array:
    """Matrices with the last axis of `x` as their diagonal."""
    place, x = converted(x)
    return place.run(lambda: where(eye(shape(x)[-1], dtype="bool"), x[..., None], 0))


def tril(x: Array, /, k: int = 0) -> Array:
    place, x = converted(x)
    rows, columns = shape(x)[-2:]
    return place.run(lambda: where(arange(rows)[:, None] + k >= arange(columns), x, 0))


def triu(x: Array, /, k: int = 0) -> Array:
    return matrix_transpose(tril(matrix_transpose(x), -k))


def _square(name: str, x: Array) -> None:
    lengths = shape(x)
    if len(lengths) < 2 or (all(isinstance(n, int) for n in lengths[-2:]) and lengths[-1] != lengths[-2]):
        raise ValueError(f"{name} needs square matrices, got the shape {lengths}")


def cholesky_or_nan(x: Array, /) -> Array:
    """The lower Cholesky factor, from the lower triangle. A matrix that is not positive definite gives NaN."""
    place, (x,) = floated((x,))
    _square("cholesky", x)
    return place.run(place.backend.cholesky, x)


def cholesky(x: Array, /) -> Array:
    """The lower Cholesky factor. A matrix that is not positive definite is an error, or NaN where we cannot look."""
    factor = cholesky_or_nan(x)
    seen = peek(factor)
    if seen is not None and np.isnan(seen[..., :1, :1]).any():
        failed = np.argwhere(np.isnan(seen[..., 0, 0]))[0]
        which = f" at batch index {tuple(failed.tolist())}" if failed.size else ""
        raise np.linalg.LinAlgError(f"cholesky: the matrix{which} is not positive definite")
    return factor


def _solve(place: Placement, name: str, a: Array, b: Array, *options: bool) -> Array:
    _square(name, a)
    operation = getattr(place.backend, name)
    if b.ndim == 1:
        return _solve(place, name, a, b[:, None], *options)[..., 0]
    *stack, rows, columns = shape(b)
    if a.ndim == 2 and stack:  # one system with many columns, not many copies of the matrix
        wide = matrix_transpose(reshape(matrix_transpose(b), (math.prod(stack) * columns, rows)))
        return matrix_transpose(reshape(matrix_transpose(operation(a, wide, *options)), (*stack, columns, rows)))
    batch = broadcast_shapes(shape(a)[:-2], tuple(stack))
    return operation(broadcast_to(a, batch + shape(a)[-2:]), broadcast_to(b, (*batch, rows, columns)), *options)


def solve(x1: Array, x2: Array, /) -> Array:
    """x1⁻¹ x2, where `x2` is one vector or a stack of matrices."""
    place, (a, b) = floated((x1, x2))
    return place.run(_solve, place, "solve", a, b)


def solve_triangular(lower: Array, x: Array, /, *, transpose: bool = False) -> Array:
    """L⁻¹x, or L⁻ᵀx, for lower triangular L, where `x` is one vector or a stack of matrices."""
    place, (a, b) = floated((lower, x))
    return place.run(_solve, place, "solve_triangular", a, b, transpose)


def cholesky_solve(factor: Array, x: Array, /) -> Array:
    """(LLᵀ)⁻¹x, given the factor L."""
    return solve_triangular(factor, solve_triangular(factor, x), transpose=True)


@routine()
def cholesky_inverse(factor: Array) -> Array:
    """(LLᵀ)⁻¹, given the factor L."""
    return cholesky_solve(factor, eye(shape(factor)[-1]))
