"""Linear solvers on stacks of matrices. One that fails gives NaN, and leaves the rest of its stack alone."""

from collections.abc import Callable

import array_api_strict as xp
import numpy as np

from probabstract.plugin import Array


def _or_nan(solver: Callable[..., Array], *stacks: Array) -> Array:
    """`solver(*stacks)`, which has the shape of the last stack, and raises if any one matrix fails."""
    try:
        return solver(*stacks)
    except np.linalg.LinAlgError:
        if stacks[0].ndim == 2:
            return xp.full_like(stacks[-1], xp.nan)
        return xp.stack([_or_nan(solver, *members) for members in zip(*map(xp.unstack, stacks), strict=True)])


def cholesky(a: Array) -> Array:
    factor = _or_nan(xp.linalg.cholesky, a)
    return xp.where(xp.isnan(factor[..., -1:, -1:]), xp.nan, factor)  # LAPACK may not notice a NaN


def solve(a: Array, b: Array) -> Array:
    return _or_nan(xp.linalg.solve, a, b)


def solve_triangular(lower: Array, b: Array, transpose: bool) -> Array:
    """Substitution by halves, so that most of the work is matrix products."""
    size = lower.shape[-1]
    if size <= 1:
        return b / xp.linalg.diagonal(lower)[..., None]
    top, bottom = slice(size // 2), slice(size // 2, None)
    first, second = (bottom, top) if transpose else (top, bottom)
    coupling = lower[..., bottom, top].mT if transpose else lower[..., bottom, top]
    known = solve_triangular(lower[..., first, first], b[..., first, :], transpose)
    rest = solve_triangular(lower[..., second, second], b[..., second, :] - coupling @ known, transpose)
    return xp.concat([rest, known] if transpose else [known, rest], axis=-2)
