"""The contract on array-api-strict, which has the array API standard and refuses everything else.

It declares no gradients and no compiler, and has no fast paths: special functions, random bits and recursions are the
core's portable routines.
"""

import math
from contextlib import AbstractContextManager
from types import MappingProxyType
from typing import Any

import array_api_strict as xp
import numpy as np

from probabstract.plugin import Array, ArrayApiBackend
from probabstract_strict import solvers


class StrictBackend(ArrayApiBackend):
    array_types = (type(xp.asarray(0)),)
    native_devices = MappingProxyType({"cpu:0": xp.Device("CPU_DEVICE"), "cpu:1": xp.Device("device1")})

    cholesky = staticmethod(solvers.cholesky)
    solve = staticmethod(solvers.solve)
    solve_triangular = staticmethod(solvers.solve_triangular)

    def __init__(self) -> None:
        super().__init__(xp)

    def peek(self, x: Array) -> np.ndarray | None:
        """The second device plays an accelerator, where a look would have to wait."""
        return self.to_numpy(x) if self.device_of(x) == "cpu:0" else None

    def scope(self, device: str | None) -> AbstractContextManager[Any]:
        return np.errstate(all="ignore")  # NumPy does the arithmetic, and would warn of infinities and NaN

    def sum(self, x: Array, axes: tuple[int, ...]) -> Array:
        """Only along contiguous memory does NumPy add in pairs, which keeps rounding from growing with the length."""
        kept = [axis for axis in range(x.ndim) if axis not in axes]
        shape = (*[x.shape[axis] for axis in kept], math.prod(x.shape[axis] for axis in axes))
        flat = xp.reshape(xp.permute_dims(x, (*kept, *axes)), (-1,) if x.size else shape)
        return xp.sum(xp.reshape(flat, shape), axis=-1, dtype=x.dtype)

    def cumulative_sum(self, x: Array, axis: int) -> Array:
        """A running float32 total would lose the small terms of a long sum."""
        wide = xp.float64 if x.dtype == xp.float32 else x.dtype
        return xp.astype(xp.cumulative_sum(x, axis=axis, dtype=wide), x.dtype)
