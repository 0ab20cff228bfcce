"""Long elementwise methods under XLA on a CPU, in a layout that it vectorises."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf
from tensorflow.compiler.tf2xla.ops.gen_xla_ops import xla_optimization_barrier

from probabstract.ops.shapes import broadcast_shapes, is_known
from probabstract.plugin import Array
from probabstract.plugin.contract import Arrays
from probabstract.plugin.layouts import Moves, layout_for
from probabstract_tfp.autodiff import has_tangent


def _lengthened(x: Array, count: int) -> Array:
    """By copies of a real element, since any other might be a pole, whose slope would reach the shared parameters."""
    return tf.pad(x, [[0, count]], constant_values=tf.stop_gradient(x[0]))


_MOVES = Moves(tf.reshape, tf.transpose, _lengthened)


@tf.custom_gradient
def _ended(x: Array) -> Any:
    """Keeps what reads `x`, and what makes its gradient, out of the loop."""
    return xla_optimization_barrier([x])[0], _ended


def laid_out(function: Callable[..., Arrays], *arguments: Array | float) -> Arrays:
    """An elementwise `function` of the arguments."""
    shapes = [tuple(getattr(x, "shape", ())) for x in arguments]
    if not all(map(is_known, shapes)) or any(map(has_tangent, arguments)):
        return function(*arguments)
    layout = layout_for(_MOVES, broadcast_shapes(*shapes), set(map(math.prod, shapes)), is_light=False, is_split=True)
    if layout is None:
        return function(*arguments)
    results = function(*[layout.arranged(x) if shape else x for x, shape in zip(arguments, shapes, strict=True)])
    return [layout.restored(_ended(x)) for x in results]
