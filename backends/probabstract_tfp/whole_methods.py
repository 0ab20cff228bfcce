"""Built-in methods on eager CPU tensors, computed by the NumPy plugin on their own memory."""

import numpy as np
import tensorflow as tf

# `tf.custom_gradient` and `tf.constant` do the same as these, in ten times the time.
from tensorflow.python.eager import forwardprop_util, record
from tensorflow.python.framework.ops import EagerTensor

from probabstract.plugin import Array, Backend
from probabstract.plugin.contract import Arrays
from probabstract_numpy.whole_methods import Gradient, OnHost
from probabstract_tfp.autodiff import is_tracked


class TensorFlowOnHost(OnHost):
    def seen(self, backend: Backend, x: Array) -> np.ndarray | None:
        has_tangent = record.could_possibly_record() and forwardprop_util.pack_tangents([tf.convert_to_tensor(x)])[1]
        return None if has_tangent else backend.peek(x)

    def adopt(self, array: np.ndarray) -> Array:
        return EagerTensor(np.asarray(array), "/device:CPU:0")

    def is_tracked(self, x: Array) -> bool:
        return is_tracked(tf.convert_to_tensor(x) if isinstance(x, tf.Variable) else x)  # reading it tells the tapes

    def connect(self, value: Array, sources: Arrays, gradient: Gradient) -> Array:
        def pull_back(cotangent: Array) -> Arrays:
            return gradient(tf.convert_to_tensor(cotangent), lambda: sources, is_tracked(*sources))

        record.record_operation("ProbabstractMethod", [value], sources, pull_back)
        return value
