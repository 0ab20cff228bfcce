"""This plugin's replacements for core routines."""

import math
from collections.abc import Callable
from typing import Any

<<<<<<< HEAD
import numpy as np
import tensorflow as tf

from probabstract.ops import peek
from probabstract.plugin import Array
from probabstract_numpy.host_loops import BATCHED_LOOPS, HOST_LOOPS
from probabstract_tfp.autodiff import is_tracked

ALIGNMENT = 64
"""TensorFlow aborts the process on memory that is aligned less strictly."""


def _aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + ALIGNMENT, np.uint8)
    start = -memory.ctypes.data % ALIGNMENT
    return memory[start : start + size].view(dtype).reshape(shape)


def _adopted(array: np.ndarray, model: Array) -> Array:
    if array.size < 1024 or not model.device.endswith("CPU:0"):
        return tf.identity(tf.constant(array))
    return tf.experimental.dlpack.from_dlpack(array.__dlpack__())


def on_host(loop: Callable[..., Any]) -> Callable[..., Any]:
    """A loop over time for eager CPU tensors, on their own memory. A call that a tape follows is left to the core."""

    def call(*tensors: Array, **options: Any) -> Any:
        arrays = [peek(x) for x in tensors]
        if any(array is None for array in arrays) or is_tracked(*tensors):
            return NotImplemented
        with np.errstate(all="ignore"):
            result = loop(*arrays, empty=_aligned_empty, **options)
        return tf.nest.map_structure(lambda array: _adopted(array, tensors[0]), result)

    return call


FAST_PATHS = {name: on_host(HOST_LOOPS[name]) for name in BATCHED_LOOPS}
=======
from probabstract_tfp.host import on_host

_ON_HOST = ["matern_likelihood_and_slopes", "matern_log_likelihood", "pairwise_squared_distances", "radial_likelihood_and_slopes", "radial_log_likelihood"]
FAST_PATHS: dict[str, Callable[..., Any]] = {name: on_host(name) for name in _ON_HOST}
>>>>>>> eba354f (Compute the radial log likelihood and its gradient in one matrix)
