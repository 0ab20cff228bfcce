"""Derivative rules and gradients on TensorFlow."""

import threading
from collections.abc import Callable

import tensorflow as tf
from tensorflow.python.eager import forwardprop_util, record  # nothing public says whether a tape is watching
from tensorflow.python.eager.imperative_grad import imperative_grad

from probabstract.plugin import Array, DerivativeRule
from probabstract.plugin.contract import Arrays


class _Tracing(threading.local):
    program: str | None = None
    """What `compiling.jit` is tracing: "xla on trial", or a plain "graph"."""
    ran_a_graph = False
    """Whether the last program that it ran was a plain graph."""


tracing = _Tracing()


def may_need_gradients(arguments: Arrays) -> list[bool]:
    """Which arguments may be asked for a gradient. In a graph any may, after it has been traced."""
    if not tf.executing_eagerly():
        return [x.dtype.is_floating for x in arguments]
    return [x.dtype.is_floating and record.should_record_backprop([x]) for x in arguments]


def is_tracked(*tensors: Array) -> bool:
    return any(may_need_gradients(tensors))


def has_tangent(x: Array) -> bool:
    return record.could_possibly_record() and bool(forwardprop_util.pack_tangents([tf.convert_to_tensor(x)])[1])


def _unbroadcast(gradient: Array, target: Array) -> Array:
    if gradient is None or (gradient.shape == target.shape and target.shape.is_fully_defined()):
        return gradient
    _, axes = tf.raw_ops.BroadcastGradientArgs(s0=tf.shape(gradient), s1=tf.shape(target))
    return tf.ensure_shape(tf.reshape(tf.reduce_sum(gradient, axes), tf.shape(target)), target.shape)


def with_derivative(rule: DerivativeRule, arguments: Arrays) -> Array:
    wanted = may_need_gradients(arguments)
    if not any(wanted):
        return rule.value(*arguments)
    if not tf.executing_eagerly() and any(map(has_tangent, arguments)):
        raise NotImplementedError("inside tf.function, ForwardAccumulator ignores derivative rules: use a GradientTape")

    @tf.custom_gradient
    def by_rule(*inputs: Array) -> tuple[Array, Callable[..., Arrays]]:
        # XLA drops work that only a gradient would reuse. A plain graph cannot look into a call to the host.
        is_lazy = tracing.program == "graph" and not record.could_possibly_record()
        outputs = None if is_lazy else rule.forward(*inputs)

        def pull_back(cotangent: Array) -> Arrays:
            # `result` carries this rule and the first output does not, which matters to the second derivative.
            _, *reused = outputs or rule.forward(*inputs)
            gradients = rule.pull_back(tf.convert_to_tensor(cotangent), wanted, [result, *reused], inputs)
            return [_unbroadcast(gradient, x) for gradient, x in zip(gradients, inputs, strict=True)]

        return outputs[0] if outputs else rule.value(*inputs), pull_back

    result = by_rule(*arguments)
    return result


def value_and_grad(function: Callable[[Arrays], Arrays], arguments: Arrays) -> tuple[Arrays, Arrays]:
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        leaves = [tf.identity(x) for x in arguments]  # distinct even if one tensor was passed twice
        tape.watch(leaves)
        outputs = function(leaves)
    # `tape.gradient` calls this, after taking as long again to look for nests.
    gradients = imperative_grad(tape._tape, [outputs[0]], leaves, sources_raw=leaves, unconnected_gradients="zero")
    return outputs, [tf.convert_to_tensor(gradient) for gradient in gradients]
