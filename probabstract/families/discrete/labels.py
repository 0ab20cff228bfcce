"""Distributions whose draws are labels, in a dtype of the user's choosing."""

from typing import Any

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, option
from probabstract.runtime.dtypes import dtype_name

_DTYPES = ("int32", "int64", "float32", "float64", "bool")


class Labels(Distribution):
    """Draws have the `dtype`, by default int32. `float` and `int` mean the types in use."""

    dtype: Any = option(default="int32", kw_only=True)

    def _check(self) -> None:
        super()._check()
        self._name_dtype()

    def _name_dtype(self) -> None:
        """Keep the dtype as a string, which belongs to no framework."""
        name = "float" if self.dtype is float else "int" if self.dtype is int else dtype_name(self.dtype)
        if name not in (*_DTYPES, "float", "int"):
            raise InvalidParameterError(f"{type(self).__name__}: dtype must be one of {_DTYPES}, got {self.dtype!r}")
        object.__setattr__(self, "dtype", name)

    def _labelled(self, x: Array) -> Array:
        return ops.astype(x, {"float": float, "int": int}.get(self.dtype, self.dtype))
