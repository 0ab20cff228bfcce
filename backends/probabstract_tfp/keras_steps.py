"""Keras's training steps as one graph that reads its own batches.

Keras reads a single batch by three eager operations, and puts each of several steps inside a branch.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import tensorflow as tf

from probabstract.plugin import Array

Step = Callable[[Any], Any]


def _on_batches(step: Step, count: int, spec: tf.data.IteratorSpec, *handles: Array) -> tuple[Array, Any]:
    """Whether there was a batch, and the last logs. A read that failed instead would not stop the optimiser."""
    read = tf.nest.pack_sequence_as(spec, handles, expand_composites=True).get_next_as_optional
    first = read()
    on_batch = tf.function(lambda batch: step([batch.get_value()]), autograph=False).get_concrete_function(first)
    unseen = tf.nest.map_structure(_blank, on_batch.structured_outputs)

    def body(done: Array, batch: Any, _: Any) -> tuple[Array, Any, Any]:
        return done + 1, tf.cond(done + 1 < count, read, lambda: batch), on_batch(batch)

    if count == 1:  # a loop costs more to enter
        return first.has_value(), tf.cond(first.has_value(), lambda: on_batch(first), lambda: unseen)
    last = tf.while_loop(lambda done, batch, _: (done < count) & batch.has_value(), body, (0, first, unseen))
    return first.has_value(), last[-1]


def _blank(x: Array) -> Array:
    """Zeros whose shape is known no better than that of x."""
    return tf.compat.v1.placeholder_with_default(tf.zeros([length or 0 for length in x.shape or ()], x.dtype), x.shape)


def reading_batches(step: Step, count: int) -> Step:
    @cache
    def traced(spec: tf.data.IteratorSpec, handles: int) -> Callable[..., Any]:
        """It takes the iterator's handles, since dispatching on the iterator costs as much as a small step."""
        function = tf.function(lambda *given: _on_batches(step, count, spec, *given), autograph=False)
        return function.get_concrete_function(*[tf.TensorSpec((), tf.resource)] * handles)

    def on_next_batches(iterator: Any) -> Any:
        # Replicas cannot meet inside a branch.
        if not isinstance(iterator, tf.data.Iterator) or tf.config.functions_run_eagerly():
            return step(iterator)
        handles = tf.nest.flatten(iterator, expand_composites=True)
        has_value, logs = traced(tf.type_spec_from_value(iterator), len(handles))(*handles)
        if not has_value:
            raise StopIteration
        return logs

    return on_next_batches
