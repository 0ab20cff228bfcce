"""Keras's training step with its batch read inside the graph. Keras reads it by three eager operations."""

from collections.abc import Callable
from functools import cache
from typing import Any

import tensorflow as tf

from probabstract.plugin import Array

Step = Callable[[Any], Any]


def _if_there_is_a_batch(step: Step, spec: tf.data.IteratorSpec, *handles: Array) -> tuple[Array, Any]:
    """Whether there was one, and the logs. A read that failed instead would not stop the optimiser from counting."""
    batch, logs = tf.nest.pack_sequence_as(spec, handles, expand_composites=True).get_next_as_optional(), []

    def run() -> Any:
        logs.append(step([batch.get_value()]))
        return logs[0]

    def idle() -> Any:
        return tf.nest.map_structure(lambda x: tf.zeros([length or 0 for length in x.shape or ()], x.dtype), logs[0])

    has_value = batch.has_value()
    return has_value, tf.cond(has_value, run, idle)


def reading_batches(step: Step) -> Step:
    @cache
    def traced(spec: tf.data.IteratorSpec, count: int) -> Callable[..., Any]:
        """It takes the iterator's handles, since dispatching on the iterator costs as much as a small step."""
        function = tf.function(lambda *handles: _if_there_is_a_batch(step, spec, *handles), autograph=False)
        return function.get_concrete_function(*[tf.TensorSpec((), tf.resource)] * count)

    def on_next_batch(iterator: Any) -> Any:
        # Replicas cannot meet inside a branch.
        if not isinstance(iterator, tf.data.Iterator) or tf.config.functions_run_eagerly():
            return step(iterator)
        handles = tf.nest.flatten(iterator, expand_composites=True)
        has_value, logs = traced(tf.type_spec_from_value(iterator), len(handles))(*handles)
        if not has_value:
            raise StopIteration
        return logs

    return on_next_batch
