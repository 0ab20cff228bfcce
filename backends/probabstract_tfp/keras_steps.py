"""Keras's training steps as one graph that reads its own batches.

Keras reads a single batch by three eager operations, and puts each of several steps inside a branch. And if the last
batch may be short, its graph works out every shape at every step. Ours is optimised for the shapes of the first batch,
and hands over to a second graph when it meets others.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeAlias

import tensorflow as tf

from probabstract.plugin import Array, Shape

Step = Callable[[Any], Any]
Batch: TypeAlias = tf.experimental.Optional
"""Empty at the end of the data. A read that failed instead would not stop the optimiser."""
Shapes = tuple[Shape, ...]
"""Of each tensor in a batch. If there are none, any batch will do."""
_tensors = partial(tf.nest.flatten, expand_composites=True)


def _has_shapes(batch: Batch, shapes: Shapes) -> Array:
    def agree() -> Array:
        return tf.reduce_all(tf.concat(tf.shape_n(tf.nest.flatten(batch.get_value())), 0) == sum(shapes, ()))

    return tf.cond(batch.has_value(), agree, lambda: False) if shapes else batch.has_value()


def _on_batches(step: Step, count: int, shapes: Shapes, iterator: Any, done: Any, first: Batch) -> Any:
    """Step until `count` are done, or a batch has other shapes. Give the number done, the last read, and the logs."""
    # Traced first for any shapes, the step is not traced again. It is the graph's optimiser that uses the known ones.
    for_any = tf.function(lambda batch: step([batch.get_value()]), autograph=False).get_concrete_function(first)
    unseen, fits = tf.nest.map_structure(_blank, for_any.structured_outputs), _has_shapes(first, shapes)

    def on(batch: Batch) -> Any:
        values = batch.get_value()
        shaped = [*map(tf.ensure_shape, tf.nest.flatten(values), shapes)]
        return step([tf.nest.pack_sequence_as(values, shaped) if shapes else values])

    def read() -> tuple[Array, Batch]:
        batch = iterator.get_next_as_optional()
        return _has_shapes(batch, shapes), batch

    def body(_: Array, done: Array, batch: Batch, __: Any) -> tuple[Array, Array, Batch, Any]:
        goes_on, following = tf.cond(done < count - 1, read, lambda: (False, batch))
        return goes_on, done + 1, following, on(batch)

    if count == 1:  # a loop costs more to enter
        return tf.cast(fits, tf.int32), first, tf.cond(fits, lambda: on(first), lambda: unseen)
    return tf.while_loop(lambda goes_on, *_: goes_on, body, (fits, done, first, unseen))[1:]


def _blank(x: Array) -> Array:
    """Zeros whose shape is known no better than that of x."""
    return tf.compat.v1.placeholder_with_default(tf.zeros([length or 0 for length in x.shape or ()], x.dtype), x.shape)


def _on_tensors(function: Callable[..., Any], *specs: tf.TypeSpec) -> Callable[..., Any]:
    """It takes the `_tensors` of its arguments, since dispatching on an iterator costs as much as a small step."""
    traceable = tf.function(lambda *given: function(*tf.nest.pack_sequence_as(specs, given, True)), autograph=False)
    return traceable.get_concrete_function(*_tensors(specs))


def _has_open_lengths(element_spec: Any) -> bool:
    specs = tf.nest.flatten(element_spec)
    are_dense = all(isinstance(x, tf.TensorSpec) and x.shape.rank is not None for x in specs)
    return are_dense and not all(x.shape.is_fully_defined() for x in specs)


def reading_batches(step: Step, count: int) -> Step:
    usual: dict[tf.data.IteratorSpec, Shapes] = {}

    @cache
    def on_usual(spec: tf.data.IteratorSpec) -> Callable[..., Any]:
        def run(iterator: Any) -> Any:
            done, last, logs = _on_batches(step, count, usual[spec], iterator, 0, iterator.get_next_as_optional())
            return done, last.has_value(), _tensors(last), logs

        return _on_tensors(run, spec)

    @cache
    def on_rest(spec: tf.data.IteratorSpec) -> Callable[..., Any]:
        specs = spec, tf.TensorSpec((), tf.int32), tf.OptionalSpec(spec._element_spec)
        return _on_tensors(lambda *given: _on_batches(step, count, (), *given)[-1], *specs)

    def on_next_batches(iterator: Any) -> Any:
        # Replicas cannot meet inside a branch.
        if not isinstance(iterator, tf.data.Iterator) or tf.config.functions_run_eagerly():
            return step(iterator)
        spec, handles = tf.type_spec_from_value(iterator), _tensors(iterator)
        if spec not in usual and _has_open_lengths(iterator.element_spec):
            first = next(iterator)
            usual[spec] = tuple([tuple(x.shape) for x in tf.nest.flatten(first)])
            return on_rest(spec)(*handles, tf.constant(0), *_tensors(Batch.from_value(first)))
        usual.setdefault(spec, ())
        done, has_value, last, logs = on_usual(spec)(*handles)
        if int(done) < count and has_value:
            return on_rest(spec)(*handles, done, *last)
        if not int(done):
            raise StopIteration
        return logs

    return on_next_batches
