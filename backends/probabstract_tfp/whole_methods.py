"""Built-in methods on eager CPU tensors, computed by the NumPy plugin on their own memory."""

import numpy as np
import tensorflow as tf
from tensorflow.python.eager import (
    forwardprop_util,
    record,
)  # `tf.custom_gradient` does the same, in ten times the time

from probabstract.plugin import Array, Backend
from probabstract.plugin.contract import Arrays
from probabstract.plugin.discovery import load
from probabstract.runtime.arrays import dtype_of
from probabstract_numpy.memory import ALIGNMENT
from probabstract_numpy.whole_methods import Gradient, OnHost
from probabstract_tfp.autodiff import is_tracked


class TensorFlowOnHost(OnHost):
    def seen(self, backend: Backend, x: Array) -> np.ndarray | None:
        has_tangent = record.could_possibly_record() and forwardprop_util.pack_tangents([tf.convert_to_tensor(x)])[1]
        return None if has_tangent else backend.peek(x)

    def adopt(self, array: np.ndarray) -> Array:
        if array.size >= 1024 and array.flags.carray and array.ctypes.data % ALIGNMENT == 0:
            return tf.experimental.dlpack.from_dlpack(array.__dlpack__())
        return load("tfp").asarray(array, dtype_of(array), "cpu:0")

    def is_tracked(self, x: Array) -> bool:
        return is_tracked(tf.convert_to_tensor(x) if isinstance(x, tf.Variable) else x)  # reading it tells the tapes

    def connect(self, value: Array, sources: Arrays, gradient: Gradient) -> Array:
        def pull_back(cotangent: Array) -> Arrays:
            return gradient(tf.convert_to_tensor(cotangent), lambda: sources, is_tracked(*sources))

        record.record_operation("ProbabstractMethod", [value], sources, pull_back)
        return value
