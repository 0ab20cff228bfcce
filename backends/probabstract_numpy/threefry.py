"""Random bits as Numba loops."""

import numpy as np
from numba import njit, uint32

from probabstract.random.bits import PARITY, ROTATIONS, SINE_SERIES
from probabstract_numpy.caching import ON_DISK

BLOCK = 2**14
"""Elements worked on at a time, so that several passes over them stay in the cache."""


@njit(forceinline=True)
def _group(x0: int, x1: int, rotations: tuple[int, ...], key0: int, key1: int) -> tuple[int, int]:
    # Numba widens 32-bit arithmetic; narrowing after each step lets it vectorise.
    for rotation in rotations:
        x0 = uint32(x0 + x1)
        x1 = uint32(uint32(uint32(x1 << rotation) | uint32(x1 >> (32 - rotation))) ^ x0)
    return uint32(x0 + key0), uint32(x1 + key1)


@njit(forceinline=True)
def _block(k0: int, k1: int, c0: int, c1: int) -> tuple[int, int]:
    keys = (uint32(k0), uint32(k1), uint32(k0 ^ k1 ^ PARITY))
    x0, x1 = uint32(uint32(c0) + keys[0]), uint32(uint32(c1) + keys[1])
    # Written out, since a loop over the groups is not always unrolled, and then not vectorised.
    x0, x1 = _group(x0, x1, ROTATIONS[0], keys[1], keys[2] + 1)
    x0, x1 = _group(x0, x1, ROTATIONS[1], keys[2], keys[0] + 2)
    x0, x1 = _group(x0, x1, ROTATIONS[0], keys[0], keys[1] + 3)
    x0, x1 = _group(x0, x1, ROTATIONS[1], keys[1], keys[2] + 4)
    return _group(x0, x1, ROTATIONS[0], keys[2], keys[0] + 5)


@njit(cache=ON_DISK, nogil=True)
def _fill_words(k0: int, k1: int, c0: np.ndarray, c1: int, first: np.ndarray, second: np.ndarray) -> None:
    for i in range(c0.size):
        first[i], second[i] = _block(k0, k1, c0[i], c1)


@njit(cache=ON_DISK, nogil=True)
def _fill_uniform(k0: int, k1: int, c0: np.ndarray, c1: int, below_one: float, out: np.ndarray) -> None:
    real = out.dtype.type
    for i in range(c0.size):
        high, low = _block(k0, k1, c0[i], c1)
        coarse, fine = real(np.int32(high >> 1)), real(np.int32(low >> 1))
        fraction = (coarse + (fine + real(0.5)) * real(2.0**-31)) * real(2.0**-31)
        out[i] = fraction if fraction < 1 else real(below_one)


@njit(cache=ON_DISK, nogil=True)
def _fill_polar(
    k0: int, k1: int, c0: np.ndarray, c1: int, series: tuple[float, ...], tail: np.ndarray, sine: np.ndarray
) -> None:
    real = tail.dtype.type
    for i in range(c0.size):
        first, second = _block(k0, k1, c0[i], c1)
        tail[i] = (real(np.int32(first >> 1)) + real(0.5)) * real(2.0**-31)
        angle, total = (real(np.int32(second)) + real(0.5)) * real(np.pi * 2.0**-32), real(0)
        for coefficient in series:
            total = total * (angle * angle) + real(coefficient)
        sine[i] = angle * total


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


def normal_at(k0: np.ndarray, k1: np.ndarray, c0: np.ndarray, c1: np.ndarray, *, dtype: str) -> np.ndarray:
    if k0.ndim or c1.ndim:
        return NotImplemented
    counters, out, sines = np.ravel(c0), np.empty(c0.size, dtype), np.empty(min(c0.size, BLOCK), dtype)
    for start in range(0, c0.size, BLOCK):
        radius = out[start : start + BLOCK]
        sine = sines[: radius.size]
        _fill_polar(int(k0), int(k1), counters[start : start + BLOCK], int(c1), SINE_SERIES[dtype], radius, sine)
        # NumPy's logarithm is vectorised, and Numba's is not.
        np.sqrt(-2 * np.log(radius), out=radius)
        radius *= sine
    return out.reshape(c0.shape)
