"""Operations that NumPy does slowly on long arrays."""

from collections.abc import Callable
from contextvars import ContextVar
from functools import cache
from pkgutil import resolve_name
from typing import Any

import numpy as np

from probabstract.special.series import polynomial

LONG = 2048
SHORT_AXIS, ROWS = 12, 64
REPAYS_COMPILING = 2**20
"""Elements. Compiling a step takes about as long as running it on this many, or 500 times on a few."""
compiler = cache(lambda: resolve_name("probabstract_numpy.compiler.operations"))

SHORT_FORMS: dict[Any, Callable[[np.dtype], tuple[np.ufunc, np.dtype]]] = {}
"""For each function that changes with the length: from a short array's dtype, the ufunc that takes it and in which."""
fewest_for_ours = ContextVar("fewest_for_ours", default=LONG)
"""Elements from which an elementary function is ours and not NumPy's. Their last digits differ."""


def as_draws(function: Callable[..., Any], *arguments: Any) -> Any:
    """The call with our functions at every length, so that a draw does not depend on how many are made with it."""
    token = fewest_for_ours.set(1)
    try:
        return function(*arguments)
    finally:
        fewest_for_ours.reset(token)


def _compiled_if_long(ufunc: np.ufunc) -> Callable[..., np.ndarray]:
    def function(x: Any, *other: Any) -> np.ndarray:
        size = np.broadcast(x, *other).size if other else x.size
        return compiler().in_one_pass(function, x, *other) if size >= fewest_for_ours.get() else ufunc(x, *other)

    SHORT_FORMS[function] = lambda dtype: (ufunc, dtype)
    return function


_EXPONENTIAL = ("exp", "expm1", "log", "log1p", "pow", "sinh", "cosh", "tanh", "asinh", "atanh")
_CIRCULAR = ("sin", "cos", "tan", "atan", "atan2")
ELEMENTARY = {name: _compiled_if_long(getattr(np, name)) for name in _EXPONENTIAL + _CIRCULAR}


def where(condition: Any, a: Any, b: Any) -> np.ndarray:
    """NumPy's takes a branch for each element, which an irregular mask makes thirty times as slow as a product."""
    if type(condition) is np.ndarray and condition.size >= LONG and np.result_type(a, b).char in "fd":
        return compiler().in_one_pass(where, condition, *[np.asarray(x, np.result_type(a, b)) for x in (a, b)])
    return np.where(condition, a, b)


def horner(x: Any, coefficients: tuple[float, ...]) -> Any:
    return (
        compiler().in_one_pass(horner, x, constants=(coefficients,)) if x.size >= LONG else polynomial(coefficients, x)
    )


def broadcast_copy(x: Any, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """NumPy starts a loop for each row, so one short row is better copied many at a time, and a column by columns."""
    result = np.empty(shape, dtype)
    has_many_rows = result.size >= LONG and x.ndim and result.size >= ROWS * shape[-1]
    if has_many_rows and x.shape[-1] == 1 and shape[-1] <= SHORT_AXIS // 2:
        for column in range(shape[-1]):
            result[..., column] = x[..., 0]
    elif has_many_rows and x.size == x.shape[-1] == shape[-1] <= ROWS:
        rows = result.reshape(-1, x.size)
        rows[:ROWS] = rows[-ROWS:] = x.reshape(-1)
        rows[: len(rows) // ROWS * ROWS].reshape(-1, ROWS * x.size)[1:] = rows[:ROWS].reshape(-1)
    else:
        result[...] = x
    return result


def weighted_rows(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`weights @ rows` for one row of weights. BLAS is no quicker, and its threads then spin on the cores of ours."""
    return np.einsum("ij,jk->ik", weights, rows)


def take_along_axis(x: np.ndarray, indices: np.ndarray, axis: int) -> np.ndarray:
    """Flat positions take a fraction of the time of an index for each axis."""
    if axis < x.ndim - 1 or not (x.flags.c_contiguous and x.size) or x.shape[:-1] != indices.shape[:-1]:
        return np.take_along_axis(x, indices, axis)
    return x.take(np.arange(0, x.size, x.shape[-1]).reshape(*x.shape[:-1], 1) + indices)


def searchsorted(ordered: np.ndarray, values: np.ndarray, side: Any) -> np.ndarray:
    """Among a few edges, a comparison with each is quicker than a search that branches."""
    if values.size < LONG or len(ordered) > 2 * SHORT_AXIS or np.isnan(ordered).any():
        return np.searchsorted(ordered, values, side)
    is_before, positions = np.less_equal if side == "left" else np.less, np.full(values.shape, len(ordered), np.uint8)
    for edge in ordered:
        positions -= is_before(values, edge).view(np.uint8)
    return positions.astype(np.intp)
