"""Derivative rules, gradients and compilation on TensorFlow."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import tensorflow as tf
from tensorflow.python.eager import record  # nothing public says whether a tape is watching

from probabstract.plugin import Array, DerivativeRule
from probabstract.plugin.contract import Arrays


def _wanted(arguments: Arrays) -> list[bool]:
    """Which arguments may be asked for a gradient. In a graph any may, after it has been traced."""
    if not tf.executing_eagerly():
        return [x.dtype.is_floating for x in arguments]
    return [x.dtype.is_floating and record.should_record_backprop([x]) for x in arguments]


def is_tracked(*tensors: Array) -> bool:
    return any(_wanted(tensors))


def _unbroadcast(gradient: Array, target: Array) -> Array:
    if gradient is None or (gradient.shape == target.shape and target.shape.is_fully_defined()):
        return gradient
    _, axes = tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(gradient), s1=tf.shape(target))
    return tf.ensure_shape(tf.reshape(tf.reduce_sum(gradient, axes), tf.shape(target)), target.shape)


def with_derivative(rule: DerivativeRule, arguments: Arrays) -> Array:
    wanted = _wanted(arguments)
    if not any(wanted):
        return rule.value(*arguments)

    @tf.custom_gradient
    def by_rule(*inputs: Array) -> tuple[Array, Callable[..., Arrays]]:
        value, *reused = rule.forward(*inputs)

        def pull_back(cotangent: Array) -> Arrays:
            # `result` carries this rule and `value` does not, which matters to the second derivative.
            gradients = rule.pull_back(tf.convert_to_tensor(cotangent), wanted, [result, *reused], inputs)
            return [_unbroadcast(gradient, x) for gradient, x in zip(gradients, inputs, strict=True)]

        return value, pull_back

    result = by_rule(*arguments)
    return result


def value_and_grad(function: Callable[[Arrays], Arrays], arguments: Arrays) -> tuple[Arrays, Arrays]:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        leaves = [tf.identity(x) for x in arguments]  # distinct even if one tensor was passed twice
        tape.watch(leaves)
        outputs = function(leaves)
    gradients = tape.gradient(outputs[0], leaves, unconnected_gradients="zero")
    return outputs, [tf.convert_to_tensor(gradient) for gradient in gradients]


def _tracer(function: Callable[..., Any]) -> Callable[[Arrays], Any]:
    """From arguments to the concrete XLA function for their shapes and dtypes."""

    @lru_cache(maxsize=64)
    def concrete(*layouts: tuple[Any, Any]) -> Any:
        traceable = tf.function(lambda *arguments: function(*arguments), jit_compile=True, autograph=False)
        return traceable.get_concrete_function(*[tf.TensorSpec(shape, dtype) for shape, dtype in layouts])

    return lambda arguments: concrete(*[(tuple(x.shape), x.dtype) for x in arguments])


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """XLA, called through concrete functions, which skips `tf.function`'s dispatch and its warnings about retracing."""
    traced = _tracer(function)
    return lambda *arguments: traced(arguments)(*arguments)


def fuse(function: Callable[..., Any], elementwise: bool = False) -> Callable[..., Any]:
    """`jit`, with a gradient that recomputes the function, since a loop's history cannot leave an XLA computation."""
    traced = _tracer(function)

    @cache
    def pullback(wanted: tuple[bool, ...]) -> Callable[..., Arrays]:
        def gradients(*both: Array) -> Arrays:
            arguments, cotangents = both[: len(wanted)], both[len(wanted) :]
            sources = [x for x, needed in zip(arguments, wanted, strict=True) if needed]
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(sources)
                outputs = _floats(function(*arguments))
            found = tape.gradient(outputs, sources, list(cotangents), unconnected_gradients="zero")
            return [tf.convert_to_tensor(gradient) for gradient in found]

        return fuse(gradients)

    def call(*arguments: Array) -> Any:
        # Traced before recording stops, which would blind any tape inside the function.
        wanted, compiled = _wanted(arguments), traced(arguments)
        if not any(wanted):
            return compiled(*arguments)
        with record.stop_recording():
            result = compiled(*[tf.stop_gradient(x) for x in arguments])

        @tf.custom_gradient
        def connected(*_: Array) -> tuple[Arrays, Callable[..., Arrays]]:
            def pull_back(*cotangents: Array) -> Arrays:
                found = iter(pullback(tuple(wanted))(*arguments, *map(tf.convert_to_tensor, cotangents)))
                return [next(found) if needed else None for needed in wanted]

            return [tf.stop_gradient(x) for x in _floats(result)], pull_back

        outputs = iter(connected(*arguments) if _floats(result) else ())
        return tf.nest.map_structure(lambda x: next(outputs) if _floats(x) else x, result)

    return call


def cond(condition: Array, if_true: Callable[[], Arrays], if_false: Callable[[], Arrays]) -> Arrays:
    """With a gradient that recomputes the side taken, since under XLA a loop's history cannot leave a branch."""
    if tf.executing_eagerly():
        return if_true() if condition else if_false()
    sides = [tf.function(lambda f=f: list(f()), autograph=False).get_concrete_function() for f in (if_true, if_false)]
    sources = list({id(x): x for side in sides for x in _floats(side.captured_inputs)}.values())
    with record.stop_recording():
        results = [tf.stop_gradient(x) for x in tf.nest.flatten(tf.cond(condition, *sides))]
    if not sources or not _floats(results):
        return results

    def gradients(side: Callable[[], Arrays], cotangents: Arrays) -> Arrays:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(sources)
            outputs = _floats(side())
        found = tape.gradient(outputs, sources, [tf.convert_to_tensor(g) for g in cotangents])
        return [tf.zeros_like(x) if g is None else tf.convert_to_tensor(g) for g, x in zip(found, sources, strict=True)]

    @tf.custom_gradient
    def connected(*_: Array) -> tuple[Arrays, Callable[..., Arrays]]:
        def pull_back(*cotangents: Array) -> Arrays:
            return cond(condition, lambda: gradients(if_true, cotangents), lambda: gradients(if_false, cotangents))

        return [tf.stop_gradient(x) for x in _floats(results)], pull_back

    outputs = iter(tf.nest.flatten(connected(*sources)))
    return [next(outputs) if _floats(x) else x for x in results]


def _floats(tree: Any) -> list[Array]:
    return [x for x in tf.nest.flatten(tree) if x is not None and x.dtype.is_floating]
