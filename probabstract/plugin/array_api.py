"""A backend's operations, from a namespace that follows the array API standard."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from probabstract.plugin.contract import OPERATIONS, Array, Backend, Shape

_TAKING_AXIS = ("sum", "prod", "max", "any", "argmax", "cumulative_sum", "flip", "concat", "stack", "take_along_axis")


class ArrayApiBackend(Backend):
    """Takes from `xp` each operation that the standard has, unless the subclass defines it.

    A subclass gives `array_types`, `native_devices` and the solvers `cholesky`, `solve` and `solve_triangular`, since
    the standard lacks the last and lets the others raise.
    """

    native_devices: Mapping[str, Any]
    """The framework's own device objects under our names. "cpu:0" is the default, and holds NumPy's memory."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp
        for name in OPERATIONS:
            if not hasattr(self, name) and hasattr(xp, name):
                function = getattr(xp, name)
                setattr(self, name, _axis_last(function) if name in _TAKING_AXIS else function)

    def devices(self) -> Sequence[str]:
        return tuple(self.native_devices)

    def device_of(self, x: Array) -> str | None:
        return next((name for name, device in self.native_devices.items() if device == x.device), None)

    def native_dtype(self, name: str) -> Any:
        return getattr(self.xp, name)

    def dtype_of(self, x: Array) -> str:
        return str(x.dtype).rpartition(".")[2]

    def _placing(self, dtype: str, device: str | None) -> dict[str, Any]:
        return {"dtype": self.native_dtype(dtype), "device": self.native_devices[device or "cpu:0"]}

    def asarray(self, value: Any, dtype: str, device: str | None) -> Array:
        with np.errstate(all="ignore"):  # narrowing may overflow, and infinity is then the answer
            if not issubclass(type(value), self.array_types):
                return self.xp.asarray(np.asarray(value).astype(dtype), **self._placing(dtype, device))
            moved = value if device is None else value.to_device(self.native_devices[device])
            return self.xp.astype(moved, self.native_dtype(dtype), copy=False)

    def to_numpy(self, x: Array) -> np.ndarray:
        return np.from_dlpack(x.to_device(self.native_devices["cpu:0"]))

    def full(self, shape: Shape, value: Any, dtype: str, device: str | None) -> Array:
        return self.xp.full(shape, np.asarray(value).astype(dtype).item(), **self._placing(dtype, device))

    def arange(self, stop: Any, dtype: str, device: str | None) -> Array:
        return self.xp.arange(stop, **self._placing(dtype, device))

    def argsort(self, x: Array) -> Array:
        return self.xp.argsort(x, axis=-1, stable=True)

    def searchsorted(self, ordered: Array, values: Array, side: str) -> Array:
        return self.xp.searchsorted(ordered, values, side=side)

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        taken = self.xp.take(x, self.xp.reshape(indices, (-1,)), axis=axis)
        return self.xp.reshape(taken, (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]))

    def diagonal(self, x: Array) -> Array:
        return self.xp.linalg.diagonal(x)


def _axis_last(function: Any) -> Any:
    def operation(*arguments: Array | Sequence[Array]) -> Array:
        return function(*arguments[:-1], axis=arguments[-1])

    return operation
