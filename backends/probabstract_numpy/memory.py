"""Host memory that any framework can adopt without a copy."""

import ctypes
import math
from typing import Any

import numpy as np

Layout = tuple[tuple[int, ...], Any]
"""A shape and a dtype."""
ALIGNMENT = 64
"""TensorFlow and JAX copy memory that is aligned less strictly."""
SMALL = 2**15
"""Bytes that take less time to copy than to align."""


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < SMALL:
        return np.empty(shape, dtype)
    memory = np.empty(size + ALIGNMENT, np.uint8)
    return np.ndarray(shape, dtype, memory, misalignment(memory))


def misalignment(memory: np.ndarray) -> int:
    """The bytes before the first aligned one. NumPy's `ctypes.data` takes ten times as long."""
    return -ctypes.addressof(ctypes.c_char.from_buffer(memory.data)) % ALIGNMENT
