"""Those special functions of TensorFlow and `tfp.math` that are accurate. The core's rules differentiate them."""

import math
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from probabstract.plugin import Array
from probabstract_tfp.autodiff import jit


def _erfcx(x: Array) -> Array:
    import tensorflow_probability as tfp  # at first use, since it takes seconds

    return tf.where(x == math.inf, tf.zeros_like(x), tfp.math.erfcx(x))


_compiled_erfcx = jit(_erfcx)


def erfcx(x: Array) -> Array:
    """For eager calls only: inside a graph, where the normal tails use it, it would not repay that import."""
    return _compiled_erfcx(tf.stop_gradient(x)) if tf.executing_eagerly() else NotImplemented


SPECIAL: dict[str, Callable[..., Any]] = {"erf": tf.math.erf, "erfc": tf.math.erfc, "erfcx": erfcx}
