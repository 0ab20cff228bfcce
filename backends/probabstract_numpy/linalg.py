"""LAPACK on stacks of matrices, with NaN for failure and with derivatives."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.numpy.numpy_boxes import ArrayBox

from probabstract.plugin import Array
from probabstract_numpy import blas
from probabstract_numpy.long_arrays import SHORT_AXIS, fewest_for_ours
from probabstract_numpy.primitives import Primitive, differentiable, shape, unbroadcast, where, with_pullbacks
from probabstract_numpy.recording import as_one_step

MANY_COLUMNS, TINY = 256, 4
SHARED_PRODUCT = 2**18
"""Multiplications, up to which OpenBLAS keeps a product on one thread by itself."""
SMALL = 16
"""Up to this size, a stack of triangular systems is solved a row at a time and not a matrix at a time."""


def lapack(name: str, x: np.ndarray) -> Any:
    from scipy.linalg import get_lapack_funcs  # most programs never need it

    return partial(blas.sparing_threads, get_lapack_funcs(name, dtype=x.dtype))


def each_matrix(function: Callable[..., np.ndarray], *stacks: np.ndarray) -> np.ndarray:
    """Apply `function` across the leading axes. Its result has the shape of the last operand."""
    if stacks[0].ndim == 2 and stacks[-1].size:
        return function(*stacks)
    result = np.empty(stacks[-1].shape, stacks[-1].dtype)
    for index in np.ndindex(result.shape[:-2]) if result.size else ():
        result[index] = function(*[stack[index] for stack in stacks])
    return result


def _one_cholesky(a: np.ndarray) -> np.ndarray:
    # To LAPACK, our row-major lower triangle is the upper triangle of the transpose.
    upper, failed = lapack("potrf", a)(a.T, lower=False)
    return np.full_like(a, np.nan) if failed or np.isnan(upper[-1, -1]) else upper.T


def are_many_and_tiny(x: np.ndarray) -> bool:
    """BLAS and LAPACK spend longer on starting such matrices, and on a lock between threads, than on the arithmetic.

    Draws keep to them all the same, so as to round alike however many are made.
    """
    is_tiny = min(x.shape[-2:]) > 0 and max(x.shape[-2:]) <= TINY
    return is_tiny and math.prod(x.shape[:-2]) >= MANY_COLUMNS and fewest_for_ours.get() > 1


def _large_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return blas.sparing_threads(np.matmul, a, b)


def matmul(a: Array, b: Array) -> Array:
    if blas.work(a, b) > SHARED_PRODUCT:
        return large_product(a, b)
    if (
        ArrayBox in (type(a), type(b))
        or not (are_many_and_tiny(a) and are_many_and_tiny(b))
        or a.shape[-1] != b.shape[-2]
    ):
        return anp.matmul(a, b)
    rows, columns = range(a.shape[-2]), range(b.shape[-1])
    return _matrices([[_dot(_row(a, i), [b[..., k, j] for k in range(b.shape[-2])]) for j in columns] for i in rows])


def _row(x: np.ndarray, i: int) -> list[np.ndarray]:
    return [x[..., i, j] for j in range(x.shape[-1])]


def _dot(a: Sequence[np.ndarray], b: Sequence[np.ndarray]) -> np.ndarray:
    return reduce(operator.add, map(operator.mul, a, b))


def _matrices(entries: Sequence[Sequence[np.ndarray]]) -> np.ndarray:
    flat = np.stack([x for row in entries for x in row], -1)
    return np.reshape(flat, (*flat.shape[:-1], len(entries), -1))


def _cholesky(a: np.ndarray) -> np.ndarray:
    """Many tiny matrices are taken an entry at a time, in steps that a tape can follow."""
    if not are_many_and_tiny(a):
        return as_one_step(_cholesky_by_lapack)(a)
    rows: list[list[np.ndarray]] = [[] for _ in range(a.shape[-1])]
    for i, row in enumerate(rows):
        for j in range(i + 1):
            rest = a[..., i, j] - _dot(row, rows[j]) if j else a[..., i, j]
            row.append(np.sqrt(rest) if i == j else rest / rows[j][j])
    flaw = where(rows[-1][-1] > 0, np.zeros((), a.dtype), np.nan)  # any failure spreads to the last entry
    return _matrices([[x + flaw for x in row] + [flaw] * (len(rows) - len(row)) for row in rows])


def _cholesky_by_lapack(a: np.ndarray) -> np.ndarray:
    if a.ndim > 2 and a.shape[-1] <= SMALL and np.isfinite(a).all():
        try:
            return np.linalg.cholesky(a)
        except np.linalg.LinAlgError:
            pass  # find out which ones
    return each_matrix(_one_cholesky, a)


def _one_triangular_solve(lower: np.ndarray, b: np.ndarray, transpose: bool) -> np.ndarray:
    solution, singular = lapack("trtrs", b)(lower.T, b, lower=False, trans=not transpose)
    return np.full_like(b, np.nan) if singular else solution


def _by_lapack(lower: np.ndarray, b: np.ndarray, transpose: bool) -> np.ndarray:
    return each_matrix(lambda a, x: _one_triangular_solve(a, x, transpose), lower, b)


def _solve_triangular(lower: np.ndarray, b: np.ndarray, transpose: bool) -> np.ndarray:
    """Many small systems are solved a row at a time, in steps that a tape can follow."""
    size = lower.shape[-1]
    are_many = size <= SMALL if lower.ndim > 2 else size <= SHORT_AXIS and b.shape[-1] >= MANY_COLUMNS
    if not (are_many and size):
        return as_one_step(_by_lapack)(lower, b, transpose)
    if transpose:
        return _solve_triangular(np.swapaxes(lower, -1, -2)[..., ::-1, ::-1], b[..., ::-1, :], False)[..., ::-1, :]
    solved = []
    for j in range(size):
        solved.append(b[..., :1, :] / lower[..., j, j, None, None])
        if j < size - 1:
            b = b[..., 1:, :] - lower[..., j + 1 :, j, None] * solved[-1]
    return np.concatenate(solved, -2)


def _solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    try:
        return blas.sparing_threads(np.linalg.solve, a, b)
    except np.linalg.LinAlgError:
        return np.full_like(b, np.nan) if a.ndim == 2 else each_matrix(_solve, a, b)


def _transposed(x: Array) -> Array:
    return anp.swapaxes(x, -1, -2)


def _lower_part(x: Array) -> Array:
    return where(np.tri(shape(x)[-1], dtype=bool), x, 0)


def _cholesky_pullback(g: Array, factor: Array, _: Array) -> Array:
    """L⁻ᵀ Φ(Lᵀg) L⁻¹, symmetrised, where Φ keeps the lower triangle and halves the diagonal (Murray, 2016)."""
    inner = _lower_part(matmul(_transposed(factor), _lower_part(g)))
    inner = where(np.eye(shape(g)[-1], dtype=bool), inner / 2, inner)
    half = solve_triangular(factor, _transposed(solve_triangular(factor, inner, True)), True)
    return (half + _transposed(half)) / 2


def _triangle_pullback(g: Array, x: Array, lower: Array, _: Array, transpose: bool) -> Array:
    outer = matmul(solve_triangular(lower, g, not transpose), _transposed(x))
    return -_lower_part(_transposed(outer) if transpose else outer)


large_product: Primitive = differentiable(
    _large_product,
    lambda g, _, a, b: unbroadcast(matmul(g, _transposed(b)), a),
    lambda g, _, a, b: unbroadcast(matmul(_transposed(a), g), b),
)
cholesky: Primitive = with_pullbacks(_cholesky, _cholesky_pullback)
solve_triangular: Primitive = with_pullbacks(
    _solve_triangular, _triangle_pullback, lambda g, _, lower, b, transpose: solve_triangular(lower, g, not transpose)
)
solve: Primitive = differentiable(
    _solve,
    lambda g, x, a, b: -matmul(solve(_transposed(a), g), _transposed(x)),
    lambda g, x, a, b: solve(_transposed(a), g),
)
THREADED = {np.matmul, _large_product, _by_lapack, _solve}
"""The steps that BLAS may share between its own threads."""


def cholesky_inverse(factor: np.ndarray) -> np.ndarray:
    def invert(lower: np.ndarray) -> np.ndarray:
        upper, singular = lapack("potri", lower)(lower.T, lower=False)
        return np.full_like(lower, np.nan) if singular else np.where(np.tri(len(lower), dtype=bool), upper.T, upper)

    if factor.ndim == 2 or factor.shape[-1] > SMALL:
        return each_matrix(invert, factor)
    with np.errstate(all="ignore"):
        root = _solve_triangular(
            factor, np.broadcast_to(np.eye(factor.shape[-1], dtype=factor.dtype), factor.shape), False
        )
        return np.where(np.expand_dims(np.diagonal(factor, 0, -2, -1).all(-1), (-2, -1)), root.mT @ root, np.nan)
