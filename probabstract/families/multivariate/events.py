"""The event axes of vector and matrix parameters."""

from numbers import Integral
from typing import Any

from probabstract import ops
from probabstract.parameters import InvalidParameterError, Parameterized
from probabstract.parameters.fields import UpTo

VECTOR, SQUARE, ROWS, COLUMNS = (-1,), (-2, -1), (-2,), (-1,)
loc_rank = UpTo(1, "loc")
"""A `loc` is a vector, or one number for all its entries."""


def shared_length(owner: Parameterized, **axes: tuple[int, ...]) -> Any:
    """The length of these axes of these parameters, which must agree, or None if none of them was given.

    A `loc` may be a scalar or of length 1, and then broadcasts.
    """
    shapes = {name: ops.shape(getattr(owner, name)) for name in axes if getattr(owner, name) is not None}
    found = [(name, shape[axis]) for name, shape in shapes.items() for axis in axes[name] if len(shape) >= -axis]
    lengths = [length for name, length in found if name != "loc" or not ops.same_shape((length,), (1,))]
    known = [length for length in lengths if isinstance(length, int)]
    if any(length != known[0] for length in known):
        listing = ", ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise InvalidParameterError(f"{type(owner).__name__}: the event sizes do not agree: {listing}")
    candidates = known + lengths + [length for _, length in found]
    return candidates[0] if candidates else None


def vector_length(owner: Parameterized, **axes: tuple[int, ...]) -> Any:
    """`shared_length`, which one of the parameters must give."""
    length = shared_length(owner, **axes)
    if length is None:
        raise InvalidParameterError(f"{type(owner).__name__} needs its event size from the axes of {' or '.join(axes)}")
    return length


def needs_length(owner: Parameterized, name: str, least: int) -> None:
    """Raise unless the last axis of this parameter has at least so many entries."""
    shape = ops.shape(getattr(owner, name))
    if not shape or (isinstance(shape[-1], int) and shape[-1] < least):
        raise InvalidParameterError(
            f"{type(owner).__name__}: {name} needs a last axis of length {least} or more, got shape {shape}"
        )


def needs_count(owner: Parameterized, name: str) -> None:
    """Raise unless this option is a positive integer, and keep it as a Python one."""
    value = getattr(owner, name)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise InvalidParameterError(f"{type(owner).__name__}: {name} must be a positive integer, got {value!r}")
    object.__setattr__(owner, name, int(value))
