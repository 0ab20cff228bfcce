"""Distributions whose draws are labels, in a dtype of the user's choosing."""

from typing import Any

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.ops import Array
from probabstract.parameters import option
from probabstract.runtime.dtypes import dtype_name


class Labels(Distribution):
    """Draws and the mode have the `dtype`, by default int32. `dtype=float` is the float type in use."""

    dtype: Any = option(default="int32", kw_only=True)

    def _check(self) -> None:
        super()._check()
        is_in_use = self.dtype is float or (isinstance(self.dtype, str) and self.dtype == "float")
        object.__setattr__(self, "dtype", "float" if is_in_use else dtype_name(self.dtype))

    def _labelled(self, x: Array) -> Array:
        return ops.astype(x, float if self.dtype == "float" else self.dtype)
