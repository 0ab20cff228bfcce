"""Facts about float types."""

from typing import Any, NamedTuple

from probabstract.runtime.dtypes import dtype_name
from probabstract.runtime.placement import decide


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    smallest_normal: float
    max: float


_FLOATS = {
    "float32": FloatInfo(32, 2.0**-23, 2.0**-126, (2 - 2.0**-23) * 2.0**127),
    "float64": FloatInfo(64, 2.0**-52, 2.0**-1022, (2 - 2.0**-52) * 2.0**1023),
}


def finfo(kind: Any, /) -> FloatInfo:
    """The limits of a float dtype, or of the float type that an array is computed in, as Python numbers."""
    is_value = hasattr(kind, "ndim") or isinstance(kind, (int, float))
    return _FLOATS[decide([kind]).dtype if is_value and not isinstance(kind, type) else dtype_name(kind)]
