"""This plugin's replacements for core routines."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from probabstract.ops import peek
from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Array
from probabstract.runtime.placement import decide
from probabstract_numpy.host_loops import BATCHED_LOOPS, HOST_LOOPS, LIKELIHOODS
from probabstract_tfp.autodiff import is_tracked
from probabstract_tfp.special import SPECIAL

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
        result = loop(*arrays, empty=_aligned_empty, **options)
        return tf.nest.map_structure(lambda array: _adopted(array, tensors[0]), result)

    return call


def on_host_under_tapes(name: str) -> Callable[..., Any]:
    """A routine that is itself part of a derivative rule. The portable one stands by for second derivatives."""

    def call(*tensors: Array, **options: Any) -> Any:
        arrays = [peek(x) for x in tensors] if tf.executing_eagerly() else [None]
        result = NotImplemented if any(x is None for x in arrays) else HOST_LOOPS[name](*arrays, **options)
        if result is NotImplemented:
            return result
        place = decide(tensors)

        def pull_back(*cotangents: Array) -> Any:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                leaves = [tf.identity(x) for x in tensors]  # distinct even if one tensor was passed twice
                tape.watch(leaves)
                outputs = tf.nest.flatten(place.run(lambda: ROUTINES[name].portable(*leaves, **options)))
            return tape.gradient(outputs, leaves, [tf.convert_to_tensor(g) for g in cotangents])

        def connected(*_: Array) -> tuple[Any, Callable[..., Any]]:
            return tf.nest.map_structure(lambda array: tf.identity(tf.constant(array)), result), pull_back

        return tf.custom_gradient(connected)(*tensors) if is_tracked(*tensors) else connected()[0]

    return call


FAST_PATHS = {
    **SPECIAL,
    **{name: on_host(HOST_LOOPS[name]) for name in BATCHED_LOOPS},
    **{name: on_host_under_tapes(name) for name in [*LIKELIHOODS, "cholesky_inverse", "pairwise_squared_distances"]},
}
