"""Choosing the backend, device and dtype of a call, and converting its arguments to them."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from probabstract.plugin import Array, Backend
from probabstract.plugin.discovery import load, owner_of
from probabstract.runtime import settings
from probabstract.runtime.arrays import NUMBERS, dtype_of, is_array, is_native, on_host
from probabstract.runtime.dtypes import is_float
from probabstract.runtime.settings import thread

Result = TypeVar("Result")


class Placement(NamedTuple):
    """Where a call computes. The device is None under a trace, which decides it later."""

    backend: Backend
    device: str | None
    dtype: str

    def run(self, function: Callable[..., Result], *arguments: Any) -> Result:
        """Call `function`, with neutral data inside it following this placement and not the settings."""
        outer = thread.placement
        if outer is self:
            return function(*arguments)
        thread.placement = self
        try:
            with self.backend.scope(self.device):
                return function(*arguments)
        finally:
            thread.placement = outer

    def holds(self, value: Any) -> bool:
        """Whether `value` is already one of this backend's arrays, of the call's float type."""
        return isinstance(value, self.backend.array_types) and self.backend.dtype_of(value) == self.dtype

    def cast(self, value: Array, dtype: str) -> Array:
        """`value` as a native array of this dtype."""
        if type(value) not in NUMBERS and not is_native(value):
            value = on_host(value)
            if dtype == "int32" and dtype_of(value) == "int64" and np.abs(value).max(initial=0) >= 2**31:
                raise OverflowError(
                    f"{np.abs(value).max()} does not fit the 32-bit integers that {self.backend.name} uses here"
                )
        return self.backend.asarray(value, dtype, self.device)

    def floats(self, value: Array) -> Array:
        """`value` in the call's float type, whatever it held."""
        return self.cast(value, self.dtype)

    def convert(self, value: Array) -> Array:
        """`value` as a native array: floats in the call's float type, integers as integers and booleans as booleans."""
        if isinstance(value, (list, tuple)):
            value = on_host(value)
        dtype = dtype_of(value)
        return self.cast(
            value, self.dtype if is_float(dtype) else dtype if dtype in ("bool", "int32") else self.integers
        )

    @property
    def integers(self) -> str:
        """The widest integer type at hand, which is that of counts and indices."""
        return "int64" if "int64" in self.backend.dtypes(self.device) else "int32"


def decide(values: Iterable[Any]) -> Placement:
    """The placement of a call on these values.

    Native tensors decide. Without one, the call in progress does, and outside any call the settings do.
    """
    backend = device = native_float = neutral_float = None
    for value in values:
        kind = type(value)
        if kind in NUMBERS:
            continue
        owner = None if kind is np.ndarray else owner_of(kind)
        if owner is None:
            if neutral_float != "float64" and (
                kind is np.ndarray or (not isinstance(value, float) and is_array(value))
            ):
                neutral_float = _wider(neutral_float, dtype_of(value))
            continue
        if backend is not None and owner is not backend:
            raise TypeError(
                f"cannot mix {backend.name} and {owner.name} tensors in one call. "
                "Move one side with .to(backend=...) or pa.to_numpy."
            )
        backend, found = owner, owner.device_of(value)
        if device is not None and found is not None and found != device:
            raise ValueError(
                f"cannot mix tensors on {device} and {found} in one call. Move one side with .to(device=...)."
            )
        device = device or found
        if owner.decides_dtype(value):
            native_float = _wider(native_float, owner.dtype_of(value))

    call: Placement | None = thread.placement
    if call is not None and (backend is None or backend is call.backend):
        dtype = "float64" if native_float == "float64" else call.dtype
        unchanged = dtype == call.dtype and (device is None or device == call.device)
        return call if unchanged else Placement(call.backend, device or call.device, dtype)
    if backend is not None and native_float is not None:
        return Placement(backend, device, native_float)
    chosen = settings.current()
    if backend is None:
        backend, device = settings.activate(chosen), chosen.device
    elif backend.name == chosen.backend:
        backend.select(chosen.dtype)
    return Placement(backend, device, _available_float(backend, device, chosen.dtype, neutral_float))


def _wider(widest: str | None, dtype: str) -> str | None:
    if dtype == widest or widest == "float64" or not is_float(dtype):
        return widest
    return "float32" if dtype == "float32" or dtype.endswith("float16") else "float64"


def _available_float(backend: Backend, device: str | None, asked: str | None, given: str | None) -> str:
    dtype = asked or given or "float64"
    if dtype in backend.dtypes(device):
        return dtype
    if asked:
        raise ValueError(f"the {backend.name} backend has no {asked} here; it has {', '.join(backend.dtypes(device))}")
    return "float32"


def host(dtype: str = "float64") -> Placement:
    """Plain NumPy, for bookkeeping on neutral data that must stay neutral whatever the settings say."""
    return Placement(load("numpy"), "cpu:0", dtype)
