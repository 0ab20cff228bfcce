"""This plugin's replacements for core routines."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import tensorflow as tf

from probabstract.ops import peek
from probabstract.ops.routines import ROUTINES
from probabstract.parameters.methods import WHOLE_METHOD
from probabstract.plugin import Array
from probabstract.runtime.placement import Placement, decide
from probabstract_numpy.host_loops import BATCHED_LOOPS, HOST_LOOPS, SOLVERS
from probabstract_numpy.memory import aligned_empty
from probabstract_tfp.autodiff import is_tracked
from probabstract_tfp.special import SPECIAL
from probabstract_tfp.whole_methods import TensorFlowOnHost

_ON_HOST = TensorFlowOnHost()


def _adopted(array: np.ndarray, model: Array) -> Array:
    return _ON_HOST.adopt(array) if model.device.endswith("CPU:0") else tf.identity(tf.constant(array))


@lru_cache(maxsize=256)
def _portable(name: str, place: Placement, options: tuple[tuple[str, Any], ...]) -> Callable[..., Any]:
    def run(*tensors: Array) -> Any:
        return place.run(lambda: ROUTINES[name].portable(*tensors, **dict(options)))

    return place.backend.fuse(run) if name in BATCHED_LOOPS else run  # a loop over time is too slow uncompiled


def on_host(name: str) -> Callable[..., Any]:
    """A host loop for eager CPU tensors, on their own memory. The portable routine stands by for its derivative."""
    memory = {"empty": aligned_empty} if name in BATCHED_LOOPS else {}

    def call(*tensors: Array, **options: Any) -> Any:
        arrays = [peek(x) for x in tensors] if tf.executing_eagerly() else [None]
        result = NotImplemented if any(x is None for x in arrays) else HOST_LOOPS[name](*arrays, **memory, **options)
        if result is NotImplemented:
            return result
        place = decide(tensors)

        def pull_back(*cotangents: Array) -> Any:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                leaves = [tf.identity(x) for x in tensors]  # distinct even if one tensor was passed twice
                tape.watch(leaves)
                outputs = tf.nest.flatten(_portable(name, place, tuple(options.items()))(*leaves))
            return tape.gradient(outputs, leaves, [tf.convert_to_tensor(g) for g in cotangents])

        def connected(*_: Array) -> tuple[Any, Callable[..., Any]]:
            return tf.nest.map_structure(lambda array: _adopted(array, tensors[0]), result), pull_back

        return tf.custom_gradient(connected)(*tensors) if is_tracked(*tensors) else connected()[0]

    return call


FAST_PATHS = {
    **SPECIAL,
    WHOLE_METHOD: _ON_HOST,
    **{name: on_host(name) for name in [*BATCHED_LOOPS, *SOLVERS, "pairwise_squared_distances"]},
}
