"""A backend's operations, from a namespace that follows the array API standard."""

from collections.abc import Sequence
from typing import Any

from probabstract.plugin.contract import OPERATIONS, Array, Backend

_TAKING_AXIS = ("sum", "prod", "max", "any", "argmax", "cumulative_sum", "flip", "concat", "stack", "take_along_axis")


class ArrayApiBackend(Backend):
    """Takes from `xp` each operation that it has under the same name, unless the subclass defines it."""

    def __init__(self, xp: Any) -> None:
        self.xp = xp
        for name in OPERATIONS:
            if not hasattr(self, name) and hasattr(xp, name):
                function = getattr(xp, name)
                setattr(self, name, _axis_last(function) if name in _TAKING_AXIS else function)

    def native_dtype(self, name: str) -> Any:
        return getattr(self.xp, name)

    def dtype_of(self, x: Array) -> str:
        return str(x.dtype).rpartition(".")[2]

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
