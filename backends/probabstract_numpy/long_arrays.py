"""Operations that NumPy does slowly on long arrays."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.lib.introspect import opt_func_info

from probabstract_numpy.patience import is_time_for_numba

LONG = 2048
SHORT_AXIS = 12
_passes = cache(lambda: import_module("probabstract_numpy.passes"))


def where(condition: Any, a: Any, b: Any) -> np.ndarray:
    """NumPy's takes a branch for each element, which an irregular mask makes thirty times as slow as a product."""
    if type(condition) is np.ndarray and condition.size >= LONG:
        dtype = np.result_type(a, b)
        a, b = np.asarray(a, dtype), np.asarray(b, dtype)
        if dtype.char in "fd" and {a.shape, b.shape} <= {condition.shape, ()} and is_time_for_numba(condition.size):
            return _passes().select(condition, a, b)
    return np.where(condition, a, b)


@cache
def _lacks_vector_form(name: str) -> bool:
    """Whether NumPy takes float32 elements one at a time here, as it does without AVX-512, though not in `exp`."""
    own, exp = [
        opt_func_info(f"^{one}$").get(one, {}).get("ff", {}).get("current", "baseline") for one in (name, "exp")
    ]
    return own.startswith("baseline") and not exp.startswith("baseline")


def log1p(x: np.ndarray) -> np.ndarray:
    if x.size < LONG or x.dtype != np.float32 or not _lacks_vector_form("log1p"):
        return np.log1p(x)
    rounded = 1 + x
    return np.log(rounded) + np.fmin((x - (rounded - 1)) / rounded, 1)  # `fmin` drops the NaN at −1 and at infinity


def expm1(x: np.ndarray) -> np.ndarray:
    if x.size < LONG or x.dtype != np.float32 or not _lacks_vector_form("expm1"):
        return np.expm1(x)
    return np.tanh(0.5 * x) * (np.exp(x) + 1)


def horner(x: np.ndarray, *, coefficients: tuple[float, ...]) -> np.ndarray:
    if x.size >= LONG and is_time_for_numba(x.size * len(coefficients)):
        return _passes().horner(x, coefficients)
    total = coefficients[-1] * x + coefficients[-2]
    for coefficient in coefficients[-3::-1]:
        total *= x
        total += coefficient
    return total


def weighted_rows(weights: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`weights @ rows` for one row of weights. BLAS is no quicker, and its threads then spin on the cores of ours."""
    return np.einsum("ij,jk->ik", weights, rows)


def reduced(reduce: Callable[..., np.ndarray], x: np.ndarray, axes: tuple[int, ...], *dtype: Any) -> np.ndarray:
    """NumPy starts a loop for each row, so many short ones are better reduced as columns."""
    if x.size >= LONG and axes == (x.ndim - 1,) and x.shape[-1] <= SHORT_AXIS:
        return reduce(np.moveaxis(x, -1, 0).copy(), 0, *dtype)
    return reduce(x, axes, *dtype)


def searchsorted(ordered: np.ndarray, values: np.ndarray, side: Any) -> np.ndarray:
    """Among a few edges, a comparison with each is quicker than a search that branches."""
    if values.size < LONG or len(ordered) > 2 * SHORT_AXIS or np.isnan(ordered).any():
        return np.searchsorted(ordered, values, side)
    is_before, positions = np.less_equal if side == "left" else np.less, np.full(values.shape, len(ordered), np.uint8)
    for edge in ordered:
        positions -= is_before(values, edge).view(np.uint8)
    return positions.astype(np.intp)
