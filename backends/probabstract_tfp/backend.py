"""The contract on TensorFlow tensors."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.python.autograph.core import config as autograph

from probabstract.plugin import Array, Backend, Shape
from probabstract.plugin.contract import OPERATIONS, Arrays
from probabstract.special.vectorised import vectorise
from probabstract_tfp import autodiff, compiling, keras_steps
from probabstract_tfp.long_arrays import laid_out

LONG = 8192
LONG_SUM = 64
"""Some of TensorFlow's kernels add one element at a time. Past this many, float32 sums run in float64."""
LARGE_MATRIX = 200
"""On a CPU, XLA takes several times as long to factorise one as TensorFlow's own kernel does."""

_RENAMED = {
    "native_dtype": tf.as_dtype,
    "isnan": tf.math.is_nan,
    "where": tf.where,
    "bitwise_left_shift": tf.bitwise.left_shift,
    "bitwise_right_shift": tf.bitwise.right_shift,
    "prod": tf.reduce_prod,
    "any": tf.reduce_any,
    "reshape": tf.reshape,
    "broadcast_to": tf.broadcast_to,
    "permute_dims": tf.transpose,
    "concat": tf.concat,
    "stack": tf.stack,
    "diagonal": tf.linalg.diag_part,
}


@cache
def _device_name(native: str) -> str | None:
    spec = tf.DeviceSpec.from_string(native)
    return f"{spec.device_type.lower()}:{spec.device_index or 0}" if spec.device_type else None


@cache
def _devices() -> tuple[str, ...]:
    return tuple(str(_device_name(device.name)) for device in tf.config.list_logical_devices())


def values_of(x: Array) -> np.ndarray:
    values = np.asarray(x._numpy())  # `numpy()` would copy
    return values.astype(np.float32) if values.dtype.kind == "V" else values  # bfloat16


def _isnan(x: Array) -> Array:
    return tf.math.is_nan(x) if x.dtype.is_floating else tf.zeros_like(x, tf.bool)


def _widened(operation: Callable[..., Array], x: Array, along: Any, lengths: Sequence[int | None]) -> Array:
    if x.dtype == tf.float32 and (None in lengths or math.prod(lengths) > LONG_SUM):  # type: ignore[arg-type]
        return tf.cast(operation(tf.cast(x, tf.float64), along), tf.float32)
    return operation(x, along)


class TensorFlowBackend(Backend):
    array_types = (tf.Tensor,)
    variable_types = (tf.Variable,)
    has_gradients = has_compiler = True
    with_derivative = staticmethod(autodiff.with_derivative)
    value_and_grad = staticmethod(autodiff.value_and_grad)
    jit = staticmethod(compiling.jit)
    fuse = staticmethod(compiling.fuse)
    cond = staticmethod(compiling.cond)
    reading_batches = staticmethod(keras_steps.reading_batches)
    stop_gradient = staticmethod(tf.stop_gradient)
    unstack = staticmethod(tf.unstack)
    variable = staticmethod(tf.Variable)
    devices = staticmethod(_devices)

    def __init__(self) -> None:
        # Our code never branches on a tensor, and rewriting it inside a user's `tf.function` would take seconds.
        ours = [autograph.DoNotConvert(package) for package in ("probabstract", __package__)]
        autograph.CONVERSION_RULES = (*ours, *autograph.CONVERSION_RULES)
        for name in OPERATIONS:
            if not hasattr(self, name):
                setattr(self, name, _RENAMED.get(name) or getattr(tf.math, name))
        vectorise(self, tf.bitcast)

    def device_of(self, x: Array) -> str | None:
        return _device_name(x.device) if tf.executing_eagerly() else None

    def dtype_of(self, x: Array) -> str:
        return x.dtype.name

    def shape(self, x: Array) -> Shape:
        known = tuple(x.shape)
        if None not in known:
            return known
        return tuple(tf.shape(x, tf.int64)[axis] if length is None else length for axis, length in enumerate(known))

    def scope(self, device: str | None) -> AbstractContextManager[Any]:
        # Results do not follow their inputs: they land on the device of the scope.
        return nullcontext() if device is None or len(_devices()) == 1 else tf.device(device.upper())

    def asarray(self, value: Any, dtype: str, device: str | None) -> Array:
        if isinstance(value, tf.Tensor) and value.dtype.name == dtype and device in (None, self.device_of(value)):
            return value
        with self.scope(device):
            if tf.is_tensor(value):
                array = tf.cast(tf.convert_to_tensor(value), dtype)
            else:
                with np.errstate(all="ignore"):
                    array = tf.constant(np.array(value, dtype))
            return array if device is None or self.device_of(array) in (None, device) else tf.identity(array)

    def to_numpy(self, x: Array) -> np.ndarray:
        return np.asarray((tf.cast(x, tf.float32) if x.dtype == tf.bfloat16 else x).numpy())

    def peek(self, x: Array) -> np.ndarray | None:
        is_visible = not tf.is_symbolic_tensor(x) and (self.device_of(x) or "").startswith("cpu")
        return (values_of if isinstance(x, tf.Tensor) else self.to_numpy)(x) if is_visible else None

    def full(self, shape: Shape, value: Any, dtype: str, device: str | None) -> Array:
        return tf.broadcast_to(
            self.asarray(value, dtype, device), tf.cast(shape, tf.int64) if shape else tf.zeros(0, tf.int64)
        )

    def arange(self, stop: Any, dtype: str, device: str | None) -> Array:
        return tf.cast(tf.range(tf.cast(stop, "int32" if dtype == "int32" else "int64")), dtype)

    def maximum(self, a: Array, b: Array) -> Array:
        return self._chosen(a > b, a, b)

    def minimum(self, a: Array, b: Array) -> Array:
        return self._chosen(a < b, a, b)

    def _chosen(self, first_wins: Array, a: Array, b: Array) -> Array:
        """TensorFlow's own extremes lose NaN under XLA, and give a tie's gradient to one side."""
        winner = tf.where(first_wins | _isnan(a), a, b)
        return tf.where(a == b, a / 2 + b / 2, winner) if a.dtype.is_floating else winner

    def sum(self, x: Array, axes: tuple[int, ...]) -> Array:
        return _widened(tf.reduce_sum, x, axes, [x.shape[axis] for axis in axes])

    def cumulative_sum(self, x: Array, axis: int) -> Array:
        return _widened(tf.cumsum, x, axis, [x.shape[axis]])

    def max(self, x: Array, axes: tuple[int, ...]) -> Array:
        largest = tf.reduce_max(x, axes)
        return (
            tf.where(tf.reduce_any(_isnan(x), axes), tf.constant(np.nan, x.dtype), largest)
            if x.dtype.is_floating
            else largest
        )

    def argmax(self, x: Array, axis: int) -> Array:
        missing = _isnan(x)
        is_largest = tf.where(
            tf.reduce_any(missing, axis, keepdims=True), missing, x == tf.reduce_max(x, axis, keepdims=True)
        )
        return tf.argmax(tf.cast(is_largest, tf.int32), axis)

    def argsort(self, x: Array) -> Array:
        if not x.dtype.is_floating:
            return tf.argsort(x, stable=True)
        last, missing = x.ndim - 1, tf.math.is_nan(x)
        order = tf.argsort(tf.where(missing, tf.zeros_like(x), x + 0.0), stable=True)
        missing = tf.gather(tf.cast(missing, tf.int32), order, batch_dims=last, axis=last)
        return tf.gather(order, tf.argsort(missing, stable=True), batch_dims=last, axis=last)

    def searchsorted(self, ordered: Array, values: Array, side: str) -> Array:
        return tf.reshape(tf.searchsorted(ordered, tf.reshape(values, [-1]), side), self.shape(values))

    def flip(self, x: Array, axis: int) -> Array:
        return tf.reverse(x, [axis])

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        if not indices.ndim:  # the gradient of `gather_nd` fails for a lone index
            return tf.squeeze(self.take(x, indices[None], axis), axis)
        # Unlike `gather`, `gather_nd` has a dense gradient, which loops and custom rules need.
        order = [axis, *range(axis), *range(axis + 1, x.ndim)]
        taken = tf.gather_nd(tf.transpose(x, order) if axis else x, indices[..., None])
        rank = indices.ndim
        return (
            tf.transpose(taken, [*range(rank, rank + axis), *range(rank), *range(rank + axis, taken.ndim)])
            if axis
            else taken
        )

    def take_along_axis(self, x: Array, indices: Array, axis: int) -> Array:
        last = x.ndim - 1
        order = [last if one == axis else axis if one == last else one for one in range(x.ndim)]
        return tf.transpose(
            tf.gather(tf.transpose(x, order), tf.transpose(indices, order), batch_dims=last, axis=last), order
        )

    def matmul(self, a: Array, b: Array) -> Array:
        # TF32 is on by default, for the whole process, and that is the program's choice to make for its networks.
        if (
            a.dtype == tf.float32
            and "gpu:0" in _devices()
            and tf.config.experimental.tensor_float_32_execution_enabled()
        ):
            return tf.cast(tf.matmul(tf.cast(a, tf.float64), tf.cast(b, tf.float64)), tf.float32)
        return tf.matmul(a, b)

    def cholesky(self, a: Array) -> Array:
        if (a.shape[-1] or 0) >= LARGE_MATRIX:
            compiling.leaves_xla()
        factor = tf.linalg.cholesky(a)
        succeeded = tf.reduce_all(tf.linalg.diag_part(factor) > 0, -1)[..., None, None]
        return tf.where(succeeded, factor, tf.constant(np.nan, a.dtype))

    def solve_triangular(self, lower: Array, b: Array, transpose: bool) -> Array:
        return tf.linalg.triangular_solve(lower, b, adjoint=transpose)

    def solve(self, a: Array, b: Array) -> Array:
        # On a singular matrix, `tf.linalg.solve` raises when eager and gives finite numbers under XLA.
        q, r = tf.linalg.qr(a)
        noise = 2 * np.finfo(a.dtype.name).eps * tf.norm(tf.stop_gradient(a), axis=-2)
        is_regular = tf.reduce_all(tf.abs(tf.linalg.diag_part(r)) > noise, -1)[..., None, None]
        solution = tf.linalg.triangular_solve(r, self.matmul(tf.linalg.matrix_transpose(q), b), lower=False)
        return tf.where(is_regular, solution, tf.constant(np.nan, a.dtype))

    def while_loop(self, proceed: Callable[[Arrays], Array], step: Callable[[Arrays], Arrays], state: Arrays) -> Arrays:
        if tf.executing_eagerly():
            return super().while_loop(proceed, step, state)
        return tf.while_loop(proceed, lambda arrays: [_shaped_like(step(arrays), state)], [state])[0]

    def scan(self, step: Callable[..., Any], state: Arrays, inputs: Arrays, reverse: bool) -> tuple[Arrays, Arrays]:
        if tf.executing_eagerly():
            return super().scan(step, state, inputs, reverse)
        length = tf.cast(self.shape(inputs[0])[0], tf.int32)
        rows = [tf.TensorArray(x.dtype, length, element_shape=x.shape[1:]).unstack(x) for x in inputs]
        # The buffers need the outputs' shapes before the loop starts. The graph prunes this step.
        _, samples = step(state, [x[0] for x in inputs])
        buffers = [tf.TensorArray(y.dtype, length, element_shape=y.shape) for y in samples]

        def advance(count: Array, arrays: Arrays, written: list[Any]) -> tuple[Array, Arrays, list[Any]]:
            index = length - 1 - count if reverse else count
            arrays, outputs = step(arrays, [row.read(index) for row in rows])
            return (
                count + 1,
                _shaped_like(arrays, state),
                [b.write(index, y) for b, y in zip(written, outputs, strict=True)],
            )

        _, last, buffers = tf.while_loop(
            lambda count, *_: count < length, advance, (0, state, buffers), maximum_iterations=length
        )
        return last, [
            tf.ensure_shape(b.stack(), (inputs[0].shape[0], *y.shape)) for b, y in zip(buffers, samples, strict=True)
        ]

    def is_tracked(self, x: Array) -> bool:
        x = tf.convert_to_tensor(x) if isinstance(x, tf.Variable) else x  # reading it tells the tapes
        return autodiff.is_tracked(x) or autodiff.has_tangent(x)

    def register_node(self, cls: Any) -> None:
        def flatten(node: Any) -> tuple[Any, tuple[Any, ...]]:
            children, static = node.tree_flatten()
            return static, tuple(children)

        cls.__tf_flatten__ = flatten
        cls.__tf_unflatten__ = classmethod(lambda kind, static, children: kind.tree_unflatten(static, children))

    def fuse_method(self, function: Callable[..., Arrays], elementwise: bool) -> Callable[..., Arrays]:
        return partial(laid_out, function)

    def is_long_in_cpu_code(self, x: Array) -> bool:
        is_long = tf.is_symbolic_tensor(x) and (x.shape.num_elements() or 0) >= LONG
        return is_long and "gpu:0" not in _devices() and tf.__internal__.get_enclosing_xla_context() is not None

    def is_tracing(self) -> bool:
        return tf.inside_function()

    def traced_entropy(self) -> Array:
        return tf.random.uniform((2,), tf.int32.min, tf.int32.max, tf.int32)


def _shaped_like(arrays: Arrays, models: Arrays) -> list[Array]:
    return [tf.ensure_shape(x, model.shape) for x, model in zip(arrays, models, strict=True)]
