"""Computing in float64 what float32 has too few digits or too little range for."""

from collections.abc import Callable
from typing import Any

from probabstract import ops
from probabstract.families.numerical import with_parts
from probabstract.ops import Array
from probabstract.parameters import Parameterized
from probabstract.runtime import trees
from probabstract.runtime.placement import decide


def can_widen(*arguments: Any) -> bool:
    """Whether the call is in float32, on a device with float64, and its objects would mean the same in that.

    A user's formula may hold float32 tensors of its own, and atoms are matched to within the rounding of their type.
    """
    place = decide([])
    if place.dtype == "float64" or "float64" not in place.backend.dtypes(place.device):
        return False
    return all(one._is_fusable() and not getattr(one, "has_atoms", False) for one in with_parts(arguments))


def widened(formula: Callable[..., Array], *arguments: Any) -> Any:
    """`formula` of placed objects and arrays, computed in float64 if it `can_widen`, and rounded afterwards."""
    if not can_widen(*arguments):
        return formula(*arguments)
    place = decide([])
    wide = place._replace(dtype="float64")

    def run() -> Array:
        return formula(
            *[one._placed(wide) if isinstance(one, Parameterized) else wide.floats(one) for one in arguments]
        )

    return trees.map_leaves(place.floats, wide.run(run))


def widened_if(is_delicate: Array, formula: Callable[..., Array], *arrays: Array, otherwise: Any = None) -> Array:
    """`widened` if any element is delicate, also in compiled code. If none is, the formula or `otherwise()` serves."""
    plain = otherwise or (lambda: formula(*arrays))
    if not can_widen():
        return plain()
    return ops.cond(ops.any(is_delicate), lambda: [widened(formula, *arrays)], lambda: [plain()])[0]
