"""Short descriptions of objects."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from probabstract import ops
from probabstract.runtime.arrays import is_array

if TYPE_CHECKING:
    from probabstract.parameters.table import Parameterized

MOST_SHOWN = 6


def describe(owner: "Parameterized") -> str:
    """The call that would build `owner`, without options at their defaults and with large arrays abridged."""
    arguments = []
    for name, field in owner._fields().items():
        value = owner.__dict__[name]
        is_default = value is None or (
            field.kind == "option" and type(value) is type(field.default) and value == field.default
        )
        if not is_default and not name.startswith("_") and name not in owner._subclass_keywords:
            arguments.append(f"{name}={_show(value)}")
    return f"{type(owner).__name__}({', '.join(arguments)})"


def _show(value: Any) -> str:
    if isinstance(value, tuple) and value and not isinstance(value[0], int):
        return f"[{', '.join(map(_show, value))}]"
    if isinstance(value, float) or not is_array(value):
        return f"{value:.6g}" if isinstance(value, float) else getattr(value, "__name__", None) or repr(value)
    shape, seen = tuple(value.shape), ops.peek(value)
    if seen is None or math.prod(shape) > MOST_SHOWN:
        return f"<{ops.dtype_of(value)} {shape}>"
    return " ".join(np.array2string(seen, separator=", ", formatter={"float_kind": "{:.6g}".format}).split())
