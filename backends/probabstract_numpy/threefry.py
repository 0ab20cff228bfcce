"""Random bits as Numba loops."""

import numpy as np
from numba import njit, uint32

from probabstract.random.bits import PARITY, ROTATIONS


@njit(inline="always")
def _block(k0: int, k1: int, c0: int, c1: int) -> tuple[int, int]:
    # Numba widens 32-bit arithmetic; narrowing after each step lets it vectorise.
    keys = (uint32(k0), uint32(k1), uint32(k0 ^ k1 ^ PARITY))
    x0, x1 = uint32(uint32(c0) + keys[0]), uint32(uint32(c1) + keys[1])
    for group in range(5):
        for rotation in ROTATIONS[group % 2]:
            x0 = uint32(x0 + x1)
            x1 = uint32(uint32(uint32(x1 << rotation) | uint32(x1 >> (32 - rotation))) ^ x0)
        x0 = uint32(x0 + keys[(group + 1) % 3])
        x1 = uint32(x1 + keys[(group + 2) % 3] + group + 1)
    return x0, x1


@njit(cache=True, nogil=True)
def _fill_words(k0: int, k1: int, c0: np.ndarray, c1: int, first: np.ndarray, second: np.ndarray) -> None:
    for i in range(c0.size):
        first[i], second[i] = _block(k0, k1, c0[i], c1)


@njit(cache=True, nogil=True)
def _fill_uniform(k0: int, k1: int, c0: np.ndarray, c1: int, below_one: float, out: np.ndarray) -> None:
    real = out.dtype.type
    for i in range(c0.size):
        high, low = _block(k0, k1, c0[i], c1)
        coarse, fine = real(np.int32(high >> 1)), real(np.int32(low >> 1))
        out[i] = min((coarse + (fine + real(0.5)) * real(2.0**-31)) * real(2.0**-31), real(below_one))


def threefry(k0: np.ndarray, k1: np.ndarray, c0: np.ndarray, c1: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if k0.ndim or c1.ndim:
        return NotImplemented
    first, second = np.empty(c0.shape, np.int32), np.empty(c0.shape, np.int32)
    _fill_words(int(k0), int(k1), np.ravel(c0), int(c1), first.reshape(-1), second.reshape(-1))
    return first, second


def uniform_at(k0: np.ndarray, k1: np.ndarray, c0: np.ndarray, c1: np.ndarray, *, dtype: str) -> np.ndarray:
    if k0.ndim or c1.ndim:
        return NotImplemented
    out = np.empty(c0.shape, dtype)
    _fill_uniform(int(k0), int(k1), np.ravel(c0), int(c1), 1 - float(np.finfo(dtype).epsneg), out.reshape(-1))
    return out
