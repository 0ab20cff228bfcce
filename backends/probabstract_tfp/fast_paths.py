"""This plugin's replacements for core routines."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np
import tensorflow as tf

from probabstract.ops import peek
from probabstract.ops.routines import ROUTINES
from probabstract.ops.transforms import TRAITS, WHOLE_FUNCTION
from probabstract.parameters.methods import WHOLE_METHOD
from probabstract.plugin import Array
from probabstract.plugin.contract import Arrays
from probabstract.runtime import trees
from probabstract.runtime.placement import Placement, decide
from probabstract_numpy.host_loops import BATCHED_LOOPS, DENSE_SOLVERS, HOST_LOOPS, SOLVERS, loop_or_solver
from probabstract_numpy.whole_functions import WholeFunction
from probabstract_tfp.autodiff import is_tracked, tracing
from probabstract_tfp.compiling import leaves_xla
from probabstract_tfp.special import SPECIAL
from probabstract_tfp.whole_methods import TensorFlowOnHost

FEWEST_POINTS, FEWEST_STEPS = 32, 10_000
"""A smaller call stays in XLA, which saves more on the rest of the program than it loses on that call."""
_ON_HOST = TensorFlowOnHost()


def _adopted(array: np.ndarray, model: Array) -> Array:
    return _ON_HOST.adopt(array) if model.device.endswith("CPU:0") else tf.identity(tf.constant(array))


@lru_cache(maxsize=256)
def _portable(name: str, place: Placement, options: tuple[tuple[str, Any], ...]) -> Callable[..., Any]:
    def run(*tensors: Array) -> Any:
        return place.run(lambda: ROUTINES[name].portable(*tensors, **dict(options)))

    return place.backend.fuse(run) if name in BATCHED_LOOPS else run  # a loop over time is too slow uncompiled


def _eagerly(name: str, tensors: Arrays, options: dict[str, Any]) -> Callable[[], Any] | None:
    arrays = [peek(x) for x in tensors]
    result = NotImplemented if any(x is None for x in arrays) else HOST_LOOPS[name](*arrays, **options)
    if result is NotImplemented:
        return None
    return lambda: trees.map_leaves(lambda array: _adopted(array, tensors[0]), result)


def _from_a_graph(name: str, tensors: Arrays, options: dict[str, Any]) -> Callable[[], Any] | None:
    shapes = tuple([tuple(x.shape) for x in tensors])
    if name not in (*BATCHED_LOOPS, *SOLVERS) or any(not length for shape in shapes for length in shape):
        return None
    is_large = shapes[0][-1] >= FEWEST_POINTS if name in DENSE_SOLVERS else max(map(math.prod, shapes)) >= FEWEST_STEPS
    if not (is_large and leaves_xla()):
        return None
    loop = loop_or_solver(name)
    layouts = loop.layouts(tensors[0].dtype.as_numpy_dtype, shapes, **options)

    def results() -> Any:
        found = tf.numpy_function(partial(loop, **options), tensors, [dtype for _, dtype in layouts], stateful=False)
        shaped = [tf.ensure_shape(x, shape) for x, (shape, _) in zip(tf.nest.flatten(found), layouts, strict=True)]
        return shaped[0] if len(shaped) == 1 else tuple(shaped)

    return results


def on_host(name: str) -> Callable[..., Any]:
    """A host loop for CPU tensors, on their own memory. The portable routine stands by for its derivative."""

    def call(*tensors: Array, **options: Any) -> Any:
        results = (_eagerly if tf.executing_eagerly() else _from_a_graph)(name, tensors, options)
        if results is None:
            return NotImplemented
        place = decide(tensors)

        def pull_back(*cotangents: Array) -> Any:
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                leaves = [tf.identity(x) for x in tensors]  # distinct even if one tensor was passed twice
                tape.watch(leaves)
                outputs = tf.nest.flatten(_portable(name, place, tuple(options.items()))(*leaves))
            return tape.gradient(outputs, leaves, [tf.convert_to_tensor(g) for g in cotangents])

        return tf.custom_gradient(lambda *_: (results(), pull_back))(*tensors) if is_tracked(*tensors) else results()

    return call


def ones_or_refusal(is_allowed: Array, *, message: str) -> Array:
    """XLA drops assertions, so in a user's own XLA program a refusal is NaN."""
    if tf.executing_eagerly():
        return NotImplemented
    leaves_xla()
    with tf.control_dependencies([tf.Assert(tf.reduce_all(is_allowed != 0), [message])]):
        return tf.where(is_allowed == 0, tf.cast(math.nan, is_allowed.dtype), is_allowed)


FAST_PATHS = {
    **SPECIAL,
    "ones_or_refusal": ones_or_refusal,
    WHOLE_METHOD: _ON_HOST,
    TRAITS: _ON_HOST.traits,
    WHOLE_FUNCTION: partial(WholeFunction, _ON_HOST, was_slow=lambda: tracing.ran_a_graph),
    **{name: on_host(name) for name in [*BATCHED_LOOPS, *SOLVERS, "pairwise_squared_distances"]},
}
