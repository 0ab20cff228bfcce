"""The NumPy plugin's fast paths, for eager tensors in host memory."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from probabstract.ops import peek
from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Array
from probabstract.plugin.contract import Arrays
from probabstract.runtime.placement import decide
from probabstract_numpy.host_loops import HOST_LOOPS
from probabstract_tfp.autodiff import _wanted


def on_host(name: str) -> Callable[..., Any]:
    """For a routine of floats. A tape may be watching, so the portable routine stands by to give gradients."""

    def call(*tensors: Array, **options: Any) -> Any:
        arrays = [peek(x) for x in tensors] if tf.executing_eagerly() else [None]
        result = NotImplemented if any(x is None for x in arrays) else HOST_LOOPS[name](*arrays, **options)
        if result is NotImplemented:
            return result
        place = decide(tensors)

        def pull_back(*cotangents: Array) -> Arrays:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(tensors)
                outputs = tf.nest.flatten(place.run(lambda: ROUTINES[name].portable(*tensors, **options)))
            return tape.gradient(outputs, list(tensors), [tf.convert_to_tensor(g) for g in cotangents])

        def connected(*_: Array) -> tuple[Any, Callable[..., Arrays]]:
            return tf.nest.map_structure(tf.constant, result), pull_back

        return tf.custom_gradient(connected)(*tensors) if any(_wanted(tensors)) else connected()[0]

    return call
