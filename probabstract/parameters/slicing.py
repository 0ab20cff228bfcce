"""Taking members out of a batch."""

import math
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from probabstract import ops
from probabstract.ops import Array, Shape
from probabstract.ops.dispatch import assembled
from probabstract.runtime.arrays import is_native, on_host, to_numpy
from probabstract.runtime.dtypes import WORKING_FLOATS
from probabstract.runtime.placement import decide, host

if TYPE_CHECKING:
    from probabstract.parameters.table import Parameterized

Owner = TypeVar("Owner", bound="Parameterized")


def sliced(owner: Owner, index: Any) -> Owner:
    batch = owner.batch_shape
    index = index if isinstance(index, tuple) else (index,)
    if all(isinstance(length, int) for length in batch) and not any(
        is_native(one) and ops.peek(one) is None for one in index
    ):
        # NumPy works out what the index means, since the frameworks each understand a different part of its language.
        index = tuple([to_numpy(one) if is_native(one) else one for one in index])
        axes: Any = np.indices(batch, sparse=True)
        grids = [np.broadcast_to(axis, batch)[index] for axis in axes]
        positions = np.ravel_multi_index(grids, batch) if batch else np.zeros((), int)[index]
    else:
        place = decide([*owner._deciding_values(), *[one for one in index if is_native(one)]])
        positions = place.run(lambda: ops.reshape(ops.arange(math.prod(batch)), batch)[index])
    return owner._members(batch, positions, 0)


def members(owner: Owner, batch: Shape, positions: Array, inner: int) -> Owner:
    """The members at flat `positions` of `batch`, for an object whose own batch has `inner` more axes after those."""

    values = {}
    for name, field in owner._fields().items():
        value = vars(owner)[name]
        if value is None or field.kind == "option" or not field.batched:
            continue
        if field.kind == "parameter":
            values[name] = _take(assembled(value), batch, positions, inner + field.rank(owner))
        else:
            parts = zip(value if isinstance(value, tuple) else (value,), owner._part_ranks(name), strict=True)
            taken = tuple([one._members(batch, positions, inner + rank) for one, rank in parts])
            values[name] = taken if isinstance(value, tuple) else taken[0]
    numbers = [name for name, value in vars(owner).items() if isinstance(value, float)]
    return owner._replaced({**values, "_literals": (*vars(owner).get("_literals", ()), *numbers)})


def batch_ranks(owner: "Parameterized", inner: int) -> list[int | None]:
    """For each array, its batch axes before the last `inner` of the object's. None stands for what no table tells."""
    ranks: list[int | None] = [] if owner._batch_follows_table() else [None]
    for name in owner._field_names().children:
        value, field = vars(owner)[name], owner._fields()[name]
        if field.kind == "part" and field.batched and value is not None:
            for one, rank in zip(value if isinstance(value, tuple) else (value,), owner._part_ranks(name), strict=True):
                ranks += batch_ranks(one, inner + rank)
        elif isinstance(value, np.ndarray):
            ranks.append(max(value.ndim - inner - field.rank(owner), 0) if field.batched else 0)
        elif value is not None:
            ranks.append(None)
    return ranks


def _take(value: Array, batch: Shape, positions: Array, trailing: int) -> Array:
    shape = ops.shape(value)
    if not shape and batch and not ops.shape(positions):
        return value
    event = (*[1] * (trailing - len(shape)), *shape[max(len(shape) - trailing, 0) :])

    def pick() -> Array:
        rows = ops.reshape(ops.broadcast_to(value, batch + event), (math.prod(batch), *event))
        return ops.take(rows, positions, 0)

    if is_native(value) or is_native(positions):
        return decide([value, positions]).run(pick)
    dtype = on_host(value).dtype.name
    return host(dtype if dtype in WORKING_FLOATS else "float64").run(pick)
