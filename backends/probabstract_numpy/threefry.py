"""Random bits as Numba loops."""

from typing import Any

import numpy as np
from numba import njit, uint32

from probabstract.random.bits import PARITY, ROTATIONS
from probabstract_numpy.box_muller import SERIES, normal_from
from probabstract_numpy.caching import ON_DISK

BLOCK = 512
"""Words are made so many at a time, in a loop of their own, since a vector holds more of them than of floats."""
_normal_from = njit(forceinline=True, error_model="numpy")(normal_from)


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
    real, high, low = out.dtype.type, np.empty(BLOCK, np.int32), np.empty(BLOCK, np.int32)
    for start in range(0, c0.size, BLOCK):
        _fill_words(k0, k1, c0[start : start + BLOCK], c1, high, low)
        part = out[start : start + BLOCK]
        for i in range(part.size):
            fraction = (real(_top_bits(high[i])) + (real(_top_bits(low[i])) + real(0.5)) * real(2.0**-31)) * real(
                2.0**-31
            )
            part[i] = fraction if fraction < 1 else real(below_one)


@njit(forceinline=True)
def _top_bits(word: int) -> np.int32:
    return np.int32(uint32(word) >> 1)


@njit(cache=ON_DISK, nogil=True, error_model="numpy")
def _fill_normal(k0: int, k1: int, c0: np.ndarray, c1: int, series: tuple[Any, ...], out: np.ndarray) -> None:
    first, second = np.empty(BLOCK, np.int32), np.empty(BLOCK, np.int32)
    for start in range(0, c0.size, BLOCK):
        _fill_words(k0, k1, c0[start : start + BLOCK], c1, first, second)
        part = out[start : start + BLOCK]
        for i in range(part.size):
            part[i] = _normal_from(first[i], second[i], series, out.dtype.type)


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
    out = np.empty(c0.shape, dtype)
    _fill_normal(int(k0), int(k1), np.ravel(c0), int(c1), SERIES[dtype], out.reshape(-1))
    return out
