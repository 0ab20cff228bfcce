"""From an `ops` function to the backend's operation, converting the operands on the way."""

from collections.abc import Callable, Sequence
from typing import Any

from probabstract.plugin import Array
from probabstract.runtime.arrays import NUMBERS, Deferred, dtype_of, holds_native
from probabstract.runtime.dtypes import is_float
from probabstract.runtime.placement import Placement, decide
from probabstract.runtime.settings import thread


def assembled(value: Array) -> Array:
    """A list with tensors in it, stacked into one tensor, or a deferred array's value. Anything else as it is."""
    if isinstance(value, Deferred):
        return value.value()
    if not isinstance(value, (list, tuple)) or not holds_native(value):
        return value
    place, rows = promoted(value)
    return place.run(place.backend.stack, rows, 0)


def _shared_dtype(place: Placement, values: Sequence[Array]) -> str | None:
    """The dtype that the values have, if they are the placement's own arrays or Python numbers. Mostly they are."""
    backend, shared, has_float = place.backend, None, False
    for value in values:
        if type(value) is float or type(value) is int:
            has_float = has_float or type(value) is float
            continue
        dtype = backend.dtype_of(value) if isinstance(value, backend.array_types) else None
        if dtype is None or dtype != (shared or dtype):
            return None
        shared = dtype
    if shared == place.dtype or (shared is None and has_float):
        return place.dtype
    return shared if shared == "int32" and not has_float else None


def _with_numbers_converted(place: Placement, values: Sequence[Array], dtype: str) -> Sequence[Array]:
    return [place.backend.asarray(x, dtype, place.device) if type(x) in NUMBERS else x for x in values]


def floated(values: Sequence[Array]) -> tuple[Placement, Sequence[Array]]:
    """The placement for `values`, and each of them as floats there."""
    place = thread.placement
    if place is not None and _shared_dtype(place, values) == place.dtype:
        return place, _with_numbers_converted(place, values, place.dtype)
    values = [assembled(value) for value in values]
    place = decide(values)
    return place, [place.floats(value) for value in values]


def promoted(values: Sequence[Array]) -> tuple[Placement, Sequence[Array]]:
    """The placement for `values`, and all of them in one dtype: floats if any is, else integers if any is."""
    place = thread.placement
    shared = None if place is None else _shared_dtype(place, values)
    if shared is not None:
        return place, _with_numbers_converted(place, values, shared)
    values = [assembled(value) for value in values]
    place = decide(values)
    dtypes = [dtype_of(value) for value in values]
    if any(is_float(dtype) for dtype in dtypes):
        common = place.dtype
    elif all(dtype == "bool" for dtype in dtypes):
        common = "bool"
    else:
        sized = [dtype for value, dtype in zip(values, dtypes, strict=True) if type(value) not in NUMBERS]
        common = "int32" if "int32" in sized and "int64" not in sized else place.integers
    return place, [place.cast(value, common) for value in values]


def converted(x: Array) -> tuple[Placement, Array]:
    """The placement for one array, and the array there, keeping its kind."""
    place = thread.placement
    if place is not None and place.holds(x):
        return place, x
    place, (x,) = promoted((x,))
    return place, x


def on_floats(name: str) -> Callable[..., Array]:
    """The backend's operation of this name, on operands made floats."""
    return _operation(name, floated)


def on_numbers(name: str) -> Callable[..., Array]:
    """The backend's operation of this name, on operands of one dtype."""
    return _operation(name, promoted)


def _operation(name: str, prepare: Callable[[Sequence[Array]], tuple[Placement, Any]]) -> Callable[..., Array]:
    def operation(*operands: Array) -> Array:
        place = thread.placement
        if place is not None and all(map(place.holds, operands)):
            return getattr(place.backend, name)(*operands)  # as most are inside a formula
        place, arrays = prepare(operands)
        return place.run(getattr(place.backend, name), *arrays)

    operation.__name__ = operation.__qualname__ = name
    return operation


def axis_index(axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise ValueError(f"axis {axis} is out of range for an array with {ndim} axes")
    return axis % ndim


def axis_indices(axis: int | Sequence[int] | None, ndim: int) -> tuple[int, ...]:
    if axis is None:
        return tuple(range(ndim))
    return tuple([axis_index(one, ndim) for one in axis]) if isinstance(axis, Sequence) else (axis_index(axis, ndim),)
