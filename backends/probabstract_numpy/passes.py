"""Single passes over long arrays, as Numba loops, which round exactly as NumPy's several passes do."""

import numpy as np
from numba import njit

from probabstract_numpy.caching import ON_DISK

TILE = 512


@njit(cache=ON_DISK, nogil=True)
def _fill_selection(condition: np.ndarray, a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    for i in range(out.size):
        first, second = a[i], b[i]  # both are read, so that the choice needs no branch
        out[i] = first if condition[i] else second


@njit(cache=ON_DISK, nogil=True)
def _fill_polynomial(coefficients: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    for start in range(0, x.size, TILE):
        points, total = x[start : start + TILE], out[start : start + TILE]
        total[:] = coefficients[-1]
        for coefficient in coefficients[-2::-1]:
            for i in range(points.size):
                total[i] = total[i] * points[i] + coefficient


def _flat(x: np.ndarray, size: int) -> np.ndarray:
    """In the one layout that the loops are compiled for."""
    return (x if x.flags.carray else x.copy()).reshape(-1) if x.ndim else np.full(size, x)


def select(condition: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`np.where`, for floats of one dtype that are single or have the condition's shape."""
    out = np.empty(condition.size, a.dtype)
    _fill_selection(*[_flat(x, out.size) for x in (condition, a, b)], out)
    return out.reshape(condition.shape)


def horner(x: np.ndarray, coefficients: tuple[float, ...]) -> np.ndarray:
    out = np.empty(x.size, x.dtype)
    _fill_polynomial(np.array(coefficients, x.dtype), _flat(x, x.size), out)
    return out.reshape(x.shape)
