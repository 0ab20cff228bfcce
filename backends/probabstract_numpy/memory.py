"""Host memory that any framework can adopt without a copy."""

import math
from typing import Any

import numpy as np

ALIGNMENT = 64
"""TensorFlow aborts the process on memory that is aligned less strictly, and JAX copies it."""


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)
