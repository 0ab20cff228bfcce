"""Built-in methods on eager CPU tensors, computed by the NumPy plugin on their own memory."""

from operator import attrgetter

import numpy as np
import tensorflow as tf

# `tf.custom_gradient` and `tf.constant` do the same as these, in ten times the time.
from tensorflow.python.eager import context, record
from tensorflow.python.framework.ops import EagerTensor

from probabstract.plugin import Array, Backend
from probabstract.plugin.contract import Arrays
from probabstract_numpy.routes import Reader
from probabstract_numpy.whole_methods import Gradient, OnHost
from probabstract_tfp.autodiff import has_tangent, is_tracked
from probabstract_tfp.backend import values_of


class TensorFlowOnHost(OnHost):
    readers = {EagerTensor: Reader(attrgetter("dtype", "device"), values_of)}  # noqa: RUF012

    def mode(self, backend: Backend) -> tuple[()] | None:
        return () if tf.executing_eagerly() and not record.could_possibly_record() else None

    def seen(self, backend: Backend, x: Array) -> np.ndarray | None:
        return None if has_tangent(x) else backend.peek(x)

    def adopt(self, array: np.ndarray) -> Array:
        context.ensure_initialized()  # this may be the program's first tensor
        return EagerTensor(np.asarray(array), "/device:CPU:0")

    def connect(self, value: Array, sources: Arrays, gradient: Gradient) -> Array:
        def pull_back(cotangent: Array) -> Arrays:
            return gradient(tf.convert_to_tensor(cotangent), lambda: sources, is_tracked(*sources))

        record.record_operation("ProbabstractMethod", [value], sources, pull_back)
        return value
