"""Using a textbook formula wherever it can be seen not to have cancelled, and a careful one for the rest."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from probabstract import ops
from probabstract.ops import Array
from probabstract.ops.dispatch import floated
from probabstract.runtime import trees
from probabstract.runtime.arrays import is_tracked
from probabstract.special.vectorised import is_long_in_cpu_code

Formula = Callable[..., Array]
Plain = Callable[..., tuple[Array, Array]]
"""It gives a value, and the size of what was added up to get it. The rounding error is about eps times that size."""

LARGEST_ERROR = {"float32": 1e-6, "float64": 1e-12}
UNDERFLOW = 1e-300
"""Add it to the size of a term that may have underflowed."""


def absolute(_: Array) -> Array:
    """The scale for a log density, whose exponential must be accurate."""
    return 1.0


def of_log_tail(value: Array) -> Array:
    """The scale for a log tail: relative near 0, and further out little more than the logarithm's own rounding."""
    return ops.minimum(ops.abs(value), 1 + ops.abs(value) / 512)


def short_cut(
    plain: Plain, scale: Formula = ops.abs, *, event_ndims: int = 0, compiled: bool = False, iterates: bool = False
) -> Callable[[Formula], Formula]:
    """Use the decorated formula only where `plain` may be off by `LARGEST_ERROR`·scale(value).

    Both take arrays or objects that hold them, and treat each element, or each vector if `event_ndims` is 1, by itself.
    `plain` runs in float64 where there is one. Under a trace nothing can be seen, and it does not run. Set `compiled`
    if it takes a small part of the time: long arrays in compiled code then use it when it is right for all elements.
    Set `iterates` if it loops until each element is done. It then has no slopes, and is skipped under a gradient.
    """

    def decorate(careful: Formula) -> Formula:
        @wraps(careful)
        def call(*arguments: Any) -> Array:
            leaves, structure = trees.flatten(arguments)
            place, arrays = floated(leaves)
            is_seen = all(ops.peek(x) is not None for x in arrays)
            if not (is_seen or (compiled and any(map(is_long_in_cpu_code, arrays)))):
                return careful(*arguments)
            if iterates and any(map(is_tracked, arrays)):
                return careful(*arguments)
            wide = place._replace(dtype="float64") if "float64" in place.backend.dtypes(place.device) else place
            if not is_seen and wide.dtype != "float64":
                return careful(*arguments)

            def attempt(arrays: Sequence[Array]) -> tuple[Array, Array]:
                run = _iterated if iterates else _on_elements.portable
                value, size = run(*[wide.floats(x) for x in arrays], formula=plain, structure=structure)
                least = size * (ops.finfo(wide.dtype).eps / LARGEST_ERROR[place.dtype])
                return place.floats(value), ops.stop_gradient(least - scale(value))

            def tracked_where(is_kept: Array) -> Array:
                """What is thrown away must spoil no gradient."""
                return wide.run(attempt, [ops.where(is_kept, x, ops.stop_gradient(x)) for x in arrays])[0]

            value, shortfall = wide.run(attempt, arrays)
            is_right = shortfall <= 0
            if not is_seen:
                value = tracked_where(are_right := ops.all(is_right))
                return ops.cond(are_right, lambda: [value], lambda: [careful(*arguments)])[0]
            if ops.surely(is_right):
                return value
            whole, mend = (_on_rows, _mend_rows) if event_ndims else (_on_elements, _mend_elements)
            if ops.surely(~is_right):
                return whole(*arrays, formula=careful, structure=structure)
            if not (iterates or ops.surely(shortfall < math.inf)):
                value = tracked_where(is_right[..., None] if event_ndims else is_right)
            return mend(~is_right, value, *arrays, formula=careful, structure=structure)

        return call

    return decorate


# As routines, these are single steps of a recording, though the values decide how much work they are.


@ops.routine(fused=True, elementwise=True)
def _on_elements(*arrays: Array, formula: Formula, structure: trees.Structure) -> Array:
    return formula(*trees.unflatten(structure, arrays))


@ops.routine(elementwise=True)
def _iterated(*arrays: Array, **call: Any) -> tuple[Array, Array]:
    return _on_elements.portable(*ops.broadcast_arrays(*arrays), **call)


@ops.routine(fused=True)
def _on_rows(*arrays: Array, **call: Any) -> Array:
    return _on_elements.portable(*arrays, **call)


@ops.routine(fused=True, keeps_integers=True, elementwise=True)
def _mend_elements(is_wrong: Array, value: Array, *arrays: Array, **call: Any) -> Array:
    return ops.replace_where(is_wrong, lambda *chosen: _on_elements(*chosen, **call), arrays, value)


@ops.routine(fused=True, keeps_integers=True)
def _mend_rows(is_wrong: Array, value: Array, *arrays: Array, **call: Any) -> Array:
    batch = ops.shape(value)
    tables = [ops.reshape(ops.broadcast_to(x, (*batch, ops.shape(x)[-1])), (math.prod(batch), -1)) for x in arrays]

    def on_rows(rows: Array) -> Array:
        return _on_rows(*[ops.take(table, rows, 0) for table in tables], **call)

    return ops.replace_where(is_wrong, on_rows, [ops.reshape(ops.arange(math.prod(batch)), batch)], value)
