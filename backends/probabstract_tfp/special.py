"""Those special functions of TensorFlow and `tfp.math` that are accurate. The core's rules differentiate most."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from probabstract.plugin import Array, Differentiable
from probabstract.special.vectorised import is_long_in_cpu_code, softplus_by_table
from probabstract_tfp.compiling import jit


def _erfcx(x: Array) -> Array:
    import tensorflow_probability as tfp  # at first use, since it takes seconds

    return tf.where(tf.math.is_inf(x), tf.exp(-x), tfp.math.erfcx(x))


_compiled_erfcx = jit(_erfcx)


def erfcx(x: Array) -> Array:
    """For eager calls only: inside a graph, where the normal tails use it, it would not repay that import."""
    return _compiled_erfcx(tf.stop_gradient(x)) if tf.executing_eagerly() else NotImplemented


def _saturating(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """TensorFlow's error functions give NaN for huge arguments, long after they have reached their limits."""
    return lambda x: function(tf.where(tf.abs(x) > 30, 30 * tf.sign(x), x))


SPECIAL: dict[str, Callable[..., Any]] = {
    "erf": _saturating(tf.math.erf),
    "erfc": _saturating(tf.math.erfc),
    "erfcx": erfcx,
    "softplus": Differentiable(lambda x: softplus_by_table(x) if is_long_in_cpu_code(x) else tf.nn.softplus(x)),
}
