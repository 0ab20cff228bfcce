"""Making arrays."""

import math
from collections.abc import Sequence
from typing import Any

from probabstract.ops.dispatch import assembled, converted
from probabstract.ops.shapes import as_shape
from probabstract.plugin import Array
from probabstract.runtime.arrays import NUMBERS, dtype_of, is_native, shape_of
from probabstract.runtime.dtypes import dtype_name, is_float
from probabstract.runtime.moving import destination, move
from probabstract.runtime.placement import Placement, decide
from probabstract.runtime.settings import thread


def _target(values: Sequence[Any], dtype: Any, like: Array) -> tuple[Placement, str | None]:
    place = decide([*values, like] if like is not None else values)
    if dtype is None:
        return place, None
    name = place.dtype if dtype is float else place.integers if dtype is int else dtype_name(dtype)
    if name.endswith("64") and name not in place.backend.dtypes(place.device):
        raise ValueError(f"the {place.backend.name} backend has no {name} here; select it in the settings first")
    return place, name


def asarray(value: Array, /, *, dtype: Any = None, device: str | None = None, like: Array = None) -> Array:
    """`value` as a native array. `dtype=float` and `dtype=int` mean the float and integer types in use."""
    value = assembled(value)
    if device is not None or (like is not None and is_native(like) and is_native(value)):
        value = move(value, destination([value], like, device=device))
    place, name = _target([value] if like is None else [], dtype, like)
    return place.convert(value) if name is None else place.cast(value, name)


def astype(x: Array, dtype: Any, /) -> Array:
    """`x` in another dtype. `float` and `int` mean the float and integer types in use."""
    if dtype is float and thread.placement is not None and thread.placement.holds(x):
        return x
    return asarray(x, dtype=dtype)


def full(shape: Any, fill_value: float, *, dtype: Any = None, like: Array = None) -> Array:
    shape = as_shape(shape)
    place, name = _target([*shape, fill_value], dtype, like)
    if name is None:
        kind = dtype_of(fill_value)
        name = place.dtype if is_float(kind) else "bool" if kind == "bool" else place.integers
    if type(fill_value) not in NUMBERS:
        return place.run(place.backend.broadcast_to, place.cast(fill_value, name), shape)
    return place.run(place.backend.full, shape, fill_value, name, place.device)


def zeros(shape: Any, *, dtype: Any = None, like: Array = None) -> Array:
    return full(shape, 0.0, dtype=dtype, like=like)


def ones(shape: Any, *, dtype: Any = None, like: Array = None) -> Array:
    return full(shape, 1.0, dtype=dtype, like=like)


def full_like(x: Array, fill_value: float, /, *, dtype: Any = None) -> Array:
    _, x = converted(x)
    return full(shape_of(x), fill_value, dtype=dtype or dtype_of(x), like=x)


def zeros_like(x: Array, /, *, dtype: Any = None) -> Array:
    return full_like(x, 0, dtype=dtype)


def ones_like(x: Array, /, *, dtype: Any = None) -> Array:
    return full_like(x, 1, dtype=dtype)


def arange(start: Any, /, stop: Any = None, step: float = 1, *, dtype: Any = None, like: Array = None) -> Array:
    start, stop = (0, start) if stop is None else (start, stop)
    place, name = _target([start, stop], dtype, like)
    name = name or (place.dtype if any(isinstance(end, float) for end in (start, stop, step)) else place.integers)
    if type(start) is int and start == 0 and step == 1 and not isinstance(stop, float):
        return place.run(place.backend.arange, stop if is_native(stop) else max(stop, 0), name, place.device)
    count = max(math.ceil((stop - start) / step), 0)
    return place.run(lambda: start + step * place.backend.arange(count, name, place.device))


def linspace(
    start: Array, stop: Array, /, num: int, *, endpoint: bool = True, dtype: Any = None, like: Array = None
) -> Array:
    place, name = _target([start, stop], dtype, like)
    name = name or place.dtype

    def interpolate() -> Array:
        fraction = place.backend.arange(num, name, place.device) / max(num - endpoint, 1)
        return place.cast(start, name) * (1 - fraction) + place.cast(stop, name) * fraction

    return place.run(interpolate)


def eye(n_rows: Any, n_cols: Any = None, /, *, k: int = 0, dtype: Any = None, like: Array = None) -> Array:
    place, name = _target([n_rows], dtype, like)

    def ones_on_diagonal() -> Array:
        rows, columns = arange(n_rows), arange(n_rows if n_cols is None else n_cols)
        return place.cast(rows[:, None] + k == columns, name or place.dtype)

    return place.run(ones_on_diagonal)
