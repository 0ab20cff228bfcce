"""Walking up distribution functions as a Numba loop, a block in step at a time, so that it has no branch to miss."""

import numpy as np
from numba import njit, types

from probabstract.random.discrete import SMALL_MEAN
from probabstract.random.elements import MOST_ATTEMPTS
from probabstract_numpy.caching import ON_DISK

BLOCK = 128


@njit(forceinline=True)
def _load(block: np.ndarray, x: np.ndarray, start: int) -> None:
    if x.size == 1:
        block[:] = x[0]
    else:
        part = x[start : start + BLOCK]
        for i in range(part.size):
            block[i] = part[i]


@njit(
    [(*[types.Array(real, 1, "C", readonly=True)] * 4, real, real[::1]) for real in (types.float32, types.float64)],
    cache=ON_DISK,
    nogil=True,
    error_model="numpy",
)
def _walk_up(
    us: np.ndarray, masses: np.ndarray, tops: np.ndarray, falls: np.ndarray, negligible: float, out: np.ndarray
) -> None:
    real, work = out.dtype.type, np.empty((5, BLOCK), out.dtype)
    u, mass, total, top, fall = work[0], work[1], work[2], work[3], work[4]
    for start in range(0, out.size, BLOCK):
        for block, x in ((u, us), (mass, masses), (total, masses), (top, tops), (fall, falls)):
            _load(block, x, start)
        count = out[start : start + BLOCK]
        for step in range(MOST_ATTEMPTS):
            k, least, walking = real(step), negligible if step >= SMALL_MEAN else real(0), False
            for i in range(count.size):
                is_short = (total[i] < u[i]) & (mass[i] > least)
                mass[i] = following = mass[i] * ((top[i] - fall[i] * k) / (k + real(1))) if is_short else real(0)
                total[i] += following
                count[i] += real(1) if following > 0 else real(0)
                walking |= is_short
            if not walking:
                break


def walk_up(u: np.ndarray, mass: np.ndarray, top: np.ndarray, fall: np.ndarray, needed: np.ndarray) -> np.ndarray:
    arrays = [u, np.where(needed, mass, 0), top, fall]
    out = np.zeros(np.broadcast(*arrays).shape, u.dtype)
    flat = [(x if x.size in (1, out.size) else np.broadcast_to(x, out.shape)).ravel() for x in arrays]
    _walk_up(*flat, np.finfo(u.dtype).eps / 64, out.reshape(-1))
    return out
