"""Checking an object against its table."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from probabstract import ops
from probabstract.ops import Array, Shape
from probabstract.ops.dispatch import assembled
from probabstract.parameters.constraints import Constraint, Interval
from probabstract.parameters.fields import Field, UpTo
from probabstract.plugin.bytecode import is_interpreted
from probabstract.plugin.discovery import owner_of
from probabstract.runtime.placement import host

if TYPE_CHECKING:
    from probabstract.parameters.table import Parameterized

QuickTests = list[tuple[str, Callable[[Any], bool], int, int]]
"""For each parameter: its name, a test of its values, and its least and greatest numbers of event axes."""


class InvalidParameterError(ValueError):
    """A parameter is outside its constraint, or has a shape that does not fit."""


def quick_tests(table: dict[str, Field]) -> QuickTests | None:
    """None unless the table has only batched parameters, each with a constraint and a known number of event axes."""
    tests: QuickTests = []
    for name, field in table.items():
        constraint, rank = field.constraint, field.event_ndims
        if field.kind == "option":
            continue
        if constraint is None or not field.batched or not isinstance(rank, (int, UpTo)):
            return None
        is_span = isinstance(constraint, Interval) and constraint.has_constant_ends
        holds = constraint.span_test() if is_span else constraint.holds  # type: ignore[attr-defined]
        tests.append((name, holds, 0, rank.most) if isinstance(rank, UpTo) else (name, holds, rank, rank))
    return tests


def at_a_glance(values: dict[str, Any], tests: QuickTests, seen: dict[str, Any]) -> dict[str, Any] | None:
    """An object's `_batch` and `_homes`, if its parameters are numbers and arrays of one kind, seen to be valid.

    That is how most objects are built. For any other, the full checks find out what is wrong, if anything. The values
    that were looked at are put in `seen`.
    """
    batch: Shape = ()
    backend = None
    for name, holds, least, rank in tests:
        x = values[name]
        if x is None:
            continue
        if type(x) is not float or least:
            if type(x) is not np.ndarray:
                backend = backend or owner_of(type(x))
                if backend is None or not isinstance(x, backend.array_types) or backend.device_of(x) != "cpu:0":
                    return None
                x = backend.peek(x)
            if type(x) is not np.ndarray or x.ndim < least or x.dtype.kind not in "fiub":
                return None
            own = x.shape[:-rank] if rank else x.shape
            if batch and own and own != batch:
                try:
                    own = ops.broadcast_shapes(batch, own)
                except ValueError:
                    return None
            batch = own or batch
        if not holds(x):
            return None
        seen[name] = x
    return {"_batch": batch, "_homes": (backend.name,) if backend else ()}


def check_shapes(owner: "Parameterized") -> Shape:
    """The broadcast of the fields' batch shapes."""
    shapes = owner._batch_shapes()
    try:
        return ops.broadcast_shapes(*[shape for _, shape in shapes])
    except ValueError:
        listing = ", ".join(f"{name} {shape}" for name, shape in shapes)
        raise InvalidParameterError(f"{type(owner).__name__}: the batch shapes do not broadcast: {listing}") from None


def are_unequal(a: Any, b: Any) -> bool:
    """Whether two lengths are known to differ."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def check_argument(owner: "Parameterized", name: str, value: Array, event_shape: Sequence[Any]) -> None:
    """Raise unless `value` is a stack of events that broadcasts against the batch. None stands for any length."""
    shape, title = ops.shape(value), type(owner).__name__
    split = len(shape) - len(event_shape)
    if split < 0 or any(map(are_unequal, shape[split:], event_shape)):
        wanted = str(tuple(event_shape)).replace("None", "any")
        raise ValueError(f"{title}: {name} has shape {shape}, which does not end in the event shape {wanted}")
    try:
        ops.broadcast_shapes(shape[:split], owner.batch_shape)
    except ValueError:
        listing = ", ".join(f"{field} {batch}" for field, batch in owner._batch_shapes())
        raise ValueError(
            f"{title}: {name} has shape {shape}, which does not broadcast with the batch: {listing}"
        ) from None


def check_values(owner: "Parameterized") -> list[str]:
    """Raise for a parameter that can be seen to be invalid, and return the names of those that cannot be seen."""
    unseen, seen = [], {}
    is_visible = not is_interpreted()
    for name in owner._table_names.children:
        value, field = owner.__dict__[name], owner.table[name]
        if field.constraint is None or value is None:
            continue
        seen[name] = value if is_visible and isinstance(value, (float, np.ndarray)) else ops.peek(assembled(value))
        if seen[name] is None:
            unseen.append(name)
        elif not field.constraint.holds(seen[name]):
            offender = _offender(field.constraint, np.asarray(seen[name]))
            raise InvalidParameterError(f"{type(owner).__name__}: {name} must be {field.constraint}, got {offender}")
    if seen and not unseen and owner._has_rules():
        check_rules(owner, seen)
    return unseen


def check_rules(owner: "Parameterized", seen: dict[str, Any]) -> None:
    """Raise if these values of the parameters break a rule between them."""
    dtype = "float32" if all(getattr(x, "dtype", None) == np.float32 for x in seen.values()) else "float64"
    arrays = {name: np.array(x) if type(x) is float else x.astype(dtype, copy=False) for name, x in seen.items()}

    def broken() -> list[str]:
        return [rule for holds, rule in owner._replaced(arrays)._rules() if not ops.surely(holds)]

    for rule in host(dtype).run(broken):
        values = ", ".join(f"{name}={_brief(np.asarray(value))}" for name, value in seen.items())
        raise InvalidParameterError(f"{type(owner).__name__}: {rule}, got {values}")


def _offender(constraint: Constraint, values: np.ndarray) -> str:
    place = host("float32" if values.dtype == np.float32 else "float64")
    inside = place.run(lambda: constraint.contains(place.floats(values)))
    index = tuple(np.argwhere(~inside)[0].tolist())
    return _brief(values[index]) + (f" at index {index}" if index else "")


def _brief(values: np.ndarray) -> str:
    return str(values) if values.ndim == 0 else " ".join(np.array2string(values, threshold=16, separator=", ").split())


def validity(owner: "Parameterized", unseen: Sequence[str]) -> Array:
    """For each batch member of a placed object, whether the parameters that could not be seen are valid."""
    conditions = [holds for holds, _ in owner._rules()]
    for name in unseen:
        field = owner.table[name]
        assert field.constraint is not None
        inside = field.constraint.contains(ops.astype(owner.__dict__[name], float))
        within_event = range(field.constraint.event_ndims - field.rank(owner), 0)
        conditions.append(ops.all(inside, tuple(within_event) if field.batched else None))
    valid = conditions[0]
    for condition in conditions[1:]:
        valid = valid & condition
    return valid
