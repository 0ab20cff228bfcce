"""Dtypes, which the core knows by name."""

from typing import Any

import numpy as np

WORKING_FLOATS = ("float32", "float64")


def dtype_name(dtype: Any) -> str:
    """The name of a dtype given as a string, a Python or NumPy type, or any framework's own dtype."""
    if isinstance(dtype, str):
        return dtype
    if isinstance(dtype, type):
        return np.dtype(dtype).name
    return getattr(dtype, "name", None) or str(dtype).rpartition(".")[2]


def is_float(dtype: str) -> bool:
    return "float" in dtype
