"""Inspecting an array, whichever framework it belongs to."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from probabstract.plugin import Array, Shape
from probabstract.plugin.bytecode import is_interpreted
from probabstract.plugin.discovery import interpreter, owner_of

NUMBERS = {float: "float64", int: "int64", bool: "bool"}
_HOST_DTYPES = {np.dtype(name): name for name in ("float32", "float64", "int32", "int64", "bool")}


class Deferred:
    """Stands for an array that is computed anew each time it is used."""

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    def value(self) -> Array:
        raise NotImplementedError


class StandIn:
    """Acts as a NumPy array while a plugin records what is computed from it, and what is concluded."""

    shape: Shape
    is_hidden = False
    """Whether it has no values to look at, as under a trace."""

    def verdict(self, test: Callable[[np.ndarray], bool]) -> bool:
        """`test` of the values, as one step."""
        raise NotImplementedError


def is_native(value: Any) -> bool:
    return owner_of(type(value)) is not None


def is_array(value: Any) -> bool:
    """Whether `value` is a native tensor, or a NumPy array or pandas column of numbers."""
    if is_native(value) or isinstance(value, (np.generic, StandIn)):
        return not isinstance(value, str)
    if isinstance(value, np.ndarray) and is_interpreted():
        return True
    return hasattr(value, "__array__") and not isinstance(value, type) and np.asarray(value).dtype.kind in "fiub"


def are_numbers(items: Sequence[Any]) -> bool:
    """Whether all are plain Python numbers."""
    return set(map(type, items)) <= {float, int, bool}


def holds_native(value: Any) -> bool:
    """Whether a native tensor is somewhere in a nested list."""
    if not isinstance(value, (list, tuple)):
        return is_native(value)
    return not are_numbers(value) and any(holds_native(item) for item in value)


def on_host(value: Any) -> Array:
    """Neutral data as a NumPy array."""
    if isinstance(value, StandIn):
        return value
    array = value if type(value) is np.ndarray else np.asarray(value)
    if not is_interpreted():
        if array.dtype.kind not in "fiub":
            raise TypeError(f"expected real numbers, got {value!r:.80}")
        if array is not value and hasattr(value, "mask") and isinstance(value, np.ma.MaskedArray):
            return np.where(value.mask, np.nan, array)
    return array


def peek(value: Array) -> np.ndarray | None:
    """The values as a NumPy array, or None where looking needs a trace to be concrete or an accelerator to wait."""
    if is_interpreted():
        return None
    owner = owner_of(type(value))
    return owner.peek(value) if owner else None if isinstance(value, StandIn) and value.is_hidden else on_host(value)


def is_tracked(value: Array) -> bool:
    """Whether a derivative may be following the array."""
    owner = owner_of(type(value))
    return owner is not None and (is_interpreted() or owner.is_tracked(value))


def shape_of(value: Array) -> Shape:
    """The shape as a tuple. Under a trace, a length that is not known yet is a scalar tensor."""
    if type(value) is np.ndarray:
        return tuple(value.shape)
    if type(value) in NUMBERS:
        return ()
    owner = owner_of(type(value))
    return (
        owner.shape(value)
        if owner
        else tuple((value if isinstance(value, (Deferred, StandIn)) else np.asarray(value)).shape)
    )


def dtype_of(value: Array) -> str:
    """The name of the dtype, such as "float32"."""
    if type(value) is np.ndarray and not is_interpreted() and value.dtype in _HOST_DTYPES:
        return _HOST_DTYPES[value.dtype]
    if type(value) in NUMBERS:
        return NUMBERS[type(value)]
    if owner := owner_of(type(value)):
        return owner.dtype_of(value)
    if is_interpreted():
        return interpreter().dtype_of(on_host(value))
    dtype = on_host(value).dtype
    return _HOST_DTYPES.get(dtype) or dtype.name


def to_numpy(value: Array) -> np.ndarray:
    """A NumPy array of the same values, off any device and without gradients."""
    value = value.value() if isinstance(value, Deferred) else value
    owner = owner_of(type(value))
    return owner.to_numpy(value) if owner else on_host(value)


def backend_of(value: Array) -> str:
    """The name of the backend that an array belongs to."""
    owner = owner_of(type(value))
    return owner.name if owner else "numpy"


def device_of(value: Array) -> str | None:
    """An array's device, such as "cpu:0" or "gpu:1". None if it is being traced or is spread over several."""
    owner = owner_of(type(value))
    return owner.device_of(value) if owner else "cpu:0"
