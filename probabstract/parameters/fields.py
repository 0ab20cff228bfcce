"""Declaring what an object is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter
from typing import Any, Literal

from probabstract import ops
from probabstract.parameters.constraints import Constraint

REQUIRED: Any = Parameter.empty
Rank = int | Callable[[Any], int]
"""A number of axes, or a function that finds it from the object."""


@dataclass(frozen=True)
class UpTo:
    """The `Rank` of the parameter of this name, if that may have fewer axes and then broadcasts along the event."""

    most: int
    name: str

    def __call__(self, owner: Any) -> int:
        return min(ops.ndim(getattr(owner, self.name)), self.most)


@dataclass(frozen=True)
class Field:
    kind: Literal["parameter", "part", "option"]
    default: Any = REQUIRED
    kw_only: bool = False
    constraint: Constraint | None = None
    event_ndims: Rank = 0
    batched: bool = True
    trainable: bool = True
    conversion: Literal["floats", "keep kind", "none"] = "floats"

    def rank(self, owner: Any) -> int:
        return self.event_ndims if isinstance(self.event_ndims, int) else self.event_ndims(owner)


def parameter(
    constraint: Constraint | None,
    *,
    default: Any = REQUIRED,
    kw_only: bool = False,
    event_ndims: Rank | None = None,
    batched: bool = True,
    trainable: bool = True,
    conversion: Literal["floats", "keep kind", "none"] = "floats",
) -> Any:
    """An array, or None if that is its default.

    Its axes before the last `event_ndims`, by default the constraint's, are batch axes if it is `batched`. Fitting
    moves it if it is `trainable` and continuous. Formulas see it as native floats, or with `conversion="keep kind"` as
    native floats, integers or booleans, or with "none" as it was given.
    """
    rank = event_ndims if event_ndims is not None else constraint.event_ndims if constraint else 0
    moves = trainable and constraint is not None and not constraint.is_discrete
    return Field("parameter", default, kw_only, constraint, rank, batched, moves, conversion)


def part(*, default: Any = REQUIRED, kw_only: bool = False, event_ndims: Rank = 0, batched: bool = True) -> Any:
    """Another distribution, bijector or kernel, or a sequence of them.

    The last `event_ndims` axes of the part's batch are not batch axes of the whole.
    """
    return Field("part", default, kw_only, event_ndims=event_ndims, batched=batched)


def option(*, default: Any = REQUIRED, kw_only: bool = False) -> Any:
    """A constant, such as a count, a flag or a function. Compiled code is specialised to it."""
    return Field("option", default, kw_only)
