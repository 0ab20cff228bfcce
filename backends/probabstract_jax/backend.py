"""The contract on JAX arrays."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax._src.core import trace_state_clean  # the public ways to ask would start JAX's runtime
from jax.core import Tracer
from jax.custom_derivatives import SymbolicZero

from probabstract.plugin import Array, ArrayApiBackend, DerivativeRule, Shape
from probabstract.plugin.contract import Arrays
from probabstract.special.vectorised import vectorise
from probabstract_jax.long_arrays import MANY, by_element, is_forwards
from probabstract_jax.one_loop import in_one_loop
from probabstract_jax.short_arrays import FEW, common_shape, in_a_loop

LONG = 2048
_BFLOAT16 = np.dtype(jnp.bfloat16)
# On CPUs, jaxlib 0.10 can fuse a long float32 sum with the steps after it into wrong numbers.
_SHORT_SUM = 4096
_SAFE_FUSIONS = {"xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT"}
_HASTE = {"xla_cpu_use_fusion_emitters": False, "xla_cpu_parallel_codegen_split_count": 1}
_WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}  # if the processor has them
_COMPILER_OPTIONS, _HASTY_OPTIONS = (
    (_SAFE_FUSIONS | _WIDE_VECTORS, _SAFE_FUSIONS | _HASTE) if jax.__version_info__[:2] == (0, 10) else (None, None)
)
in_haste = jax.make_user_context(False)
"""Whether the program being traced is one on small arrays. JAX keys its traces on it."""
_in_fused_code = jax.make_user_context(False)


@cache
def _devices() -> dict[str, Any]:
    found = dict.fromkeys([*jax.local_devices(backend="cpu"), *jax.local_devices()])
    platforms = [device.platform for device in found]
    return {
        f"{device.platform}:{platforms[:position].count(device.platform)}": device
        for position, device in enumerate(found)
    }


@lru_cache(maxsize=256)
def _name(sharding: Any) -> str | None:
    return next((name for name, device in _devices().items() if sharding.device_set == {device}), None)


@cache
def _unless_default(device: str | None) -> Any:
    """The device to commit arrays to. Those on the default device stay uncommitted, so they can follow sharded ones."""
    return None if device is None or _devices()[device] == jax.local_devices()[0] else _devices()[device]


@cache
def _dtype_name(dtype: Any) -> str:
    return str(dtype)


def values_of(x: Array) -> np.ndarray:
    values = np.asarray(x)
    return values.astype(np.float32) if values.dtype is _BFLOAT16 else values


_register_once = cache(jax.tree_util.register_pytree_node_class)  # a plugin that extends this one asks again


@jax.custom_jvp
def _with_symmetric_gradient(a: Array) -> Array:
    return a


_with_symmetric_gradient.defjvps(lambda tangent, _, a: (tangent + tangent.mT) / 2)


@jax.custom_jvp
def _abs(x: Array) -> Array:
    return jnp.abs(x)


_abs.defjvps(lambda tangent, _, x: tangent * jnp.sign(x))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _by_rule(rule: DerivativeRule, *arguments: Array) -> Array:
    return rule.value(*arguments)


@partial(_by_rule.defjvp, symbolic_zeros=True)
def _tangent_by_rule(rule: DerivativeRule, arguments: Arrays, tangents: Arrays) -> tuple[Array, Array]:
    varying = [None if isinstance(t, SymbolicZero) or t.dtype == jax.dtypes.float0 else t for t in tangents]
    with _in_fused_code(True):  # JAX traces a rule after the code that it is part of
        outputs = rule.retrace(*arguments)
        return outputs[0], rule.push_forward(varying, outputs, arguments)


def _arranged(function: Callable[..., Arrays], arguments: Arrays, elementwise: bool, may_stand_alone: bool) -> Arrays:
    """`function(*arguments)`, traced in the form that XLA runs best on a CPU."""
    if in_haste.value or jax.default_backend() != "cpu":
        return function(*arguments)
    shape = (elementwise and not is_forwards.value and common_shape(arguments)) or ()
    whole, size = partial(in_one_loop, function), math.prod(shape)
    with _in_fused_code(True):
        if 2 < size <= FEW:
            return in_a_loop(whole, shape, arguments)
        results = by_element(function, shape, arguments) if may_stand_alone and size >= MANY else NotImplemented
        return whole(*arguments) if results is NotImplemented else results


class JaxBackend(ArrayApiBackend):
    array_types = (jax.Array, Tracer)
    has_gradients = has_compiler = fuses_methods = True

    def __init__(self) -> None:
        self.matmul = partial(jnp.matmul, precision=lax.Precision.HIGHEST)
        self.solve = jnp.linalg.solve
        super().__init__(jnp)
        vectorise(self, lax.bitcast_convert_type)

    def devices(self) -> Sequence[str]:
        return tuple(_devices())

    def device_of(self, x: Array) -> str | None:
        return None if isinstance(x, Tracer) else _name(x.sharding)

    def dtype_of(self, x: Array) -> str:
        return _dtype_name(x.dtype)

    def dtypes(self, device: str | None) -> Sequence[str]:
        return super().dtypes(device) if jax.config.jax_enable_x64 else ("float32", "int32")

    def decides_dtype(self, x: Array) -> bool:
        return not getattr(x, "weak_type", False)

    def select(self, dtype: str | None) -> None:
        # Only the process-wide flag gives sound float64, and changing it would corrupt a trace in progress.
        if dtype != "float32" and not jax.config.jax_enable_x64 and trace_state_clean():
            jax.config.update("jax_enable_x64", True)

    def scope(self, device: str | None) -> AbstractContextManager[Any]:
        target = _unless_default(device)
        return nullcontext() if target is None else jax.default_device(target)

    def asarray(self, value: Any, dtype: str, device: str | None) -> Array:
        if isinstance(value, self.array_types):
            array = value if self.dtype_of(value) == dtype and self.decides_dtype(value) else jnp.asarray(value, dtype)
            if device is None or self.device_of(array) in (None, device):
                return array
            return jax.device_put(array, _devices()[device])
        with np.errstate(all="ignore"):
            host = np.array(value, dtype)  # a copy, since JAX may share the memory and read it later
        target = _unless_default(device)
        return jax.device_put(host, target) if trace_state_clean() else jnp.asarray(host)

    def to_numpy(self, x: Array) -> np.ndarray:
        return np.array(x, np.float32 if x.dtype == jnp.bfloat16 else None)

    def peek(self, x: Array) -> np.ndarray | None:
        return values_of(x) if (self.device_of(x) or "").startswith("cpu") else None

    def full(self, shape: Shape, value: Any, dtype: str, device: str | None) -> Array:
        return self.asarray(jnp.full(shape, value, dtype, device=self._eager_target(device)), dtype, device)

    def arange(self, stop: Any, dtype: str, device: str | None) -> Array:
        return self.asarray(jnp.arange(stop, dtype=dtype, device=self._eager_target(device)), dtype, device)

    def _eager_target(self, device: str | None) -> Any:
        return _unless_default(device) if trace_state_clean() else None

    def abs(self, x: Array) -> Array:
        return _abs(x) if isinstance(x, Tracer) and x.dtype.kind == "f" else jnp.abs(x)

    def sum(self, x: Array, axes: tuple[int, ...]) -> Array:
        total = jnp.sum(x, axes)
        if not (isinstance(x, Tracer) and x.dtype.kind == "f" and x.size > _SHORT_SUM):
            return total
        # Our compiler options do not reach into a user's own `jax.jit`. There, this identity stops the faulty fusion.
        limits = jnp.finfo(x.dtype)
        return lax.reduce_precision(total, limits.nexp, limits.nmant)

    def take(self, x: Array, indices: Array, axis: int) -> Array:
        return jnp.take(x, indices, axis, mode="clip")

    def cholesky(self, a: Array) -> Array:
        factor = lax.linalg.cholesky(_with_symmetric_gradient(a), symmetrize_input=False)
        return jnp.where(jnp.isnan(factor[..., -1:, -1:]), jnp.nan, factor)  # LAPACK may not notice a NaN

    def solve_triangular(self, lower: Array, b: Array, transpose: bool) -> Array:
        return lax.linalg.triangular_solve(lower, b, left_side=True, lower=True, transpose_a=transpose)

    def key_words(self, key: Array) -> Array:
        words: Array = getattr(key, "_base_array", key)  # what `key_data` gives, in a hundredth of the time
        words = jax.random.key_data(words) if jax.dtypes.issubdtype(words.dtype, jax.dtypes.prng_key) else words
        return (words if (seen := self.peek(words)) is None else seen).astype("int32")

    def register_node(self, cls: type) -> None:
        _register_once(cls)

    def differentiates_forwards(self) -> bool:
        return is_forwards.value

    def is_long_in_cpu_code(self, x: Array) -> bool:
        is_long = isinstance(x, Tracer) and isinstance(x.size, int) and x.size >= LONG
        return is_long and jax.default_backend() == "cpu"

    def cond(self, condition: Array, if_true: Callable[[], Arrays], if_false: Callable[[], Arrays]) -> Arrays:
        # A gradient computes its side anew. It would otherwise fill arrays for every step of the other side too.
        return lax.cond(condition, *[jax.checkpoint(lambda f=f: f(), prevent_cse=False) for f in (if_true, if_false)])

    def while_loop(self, proceed: Callable[[Arrays], Array], step: Callable[[Arrays], Arrays], state: Arrays) -> Arrays:
        return lax.while_loop(proceed, step, state)

    def scan(self, step: Callable[..., Any], state: Arrays, inputs: Arrays, reverse: bool) -> tuple[Arrays, Arrays]:
        return lax.scan(step, state, inputs, reverse=reverse)

    def stop_gradient(self, x: Array) -> Array:
        return lax.stop_gradient(x) if isinstance(x, Tracer) else x

    def is_tracked(self, x: Array) -> bool:
        return isinstance(x, Tracer)

    def with_derivative(self, rule: DerivativeRule, arguments: Arrays) -> Array:
        return _by_rule(rule, *arguments) if any(isinstance(x, Tracer) for x in arguments) else rule.value(*arguments)

    def value_and_grad(self, function: Callable[[Arrays], Arrays], arguments: Arrays) -> tuple[Arrays, Arrays]:
        def with_further(arrays: Arrays) -> tuple[Array, Arrays]:
            value, *further = function(arrays)
            return value, further

        (value, further), gradients = jax.value_and_grad(with_further, has_aux=True)(arguments)
        return [value, *further], gradients

    def jit(self, function: Callable[..., Arrays], options: Any = _COMPILER_OPTIONS) -> Callable[..., Arrays]:
        # An unused argument would be dropped, and with it the device that the result belongs on.
        nested = jax.jit(function, keep_unused=True)
        outermost = jax.jit(function, keep_unused=True, compiler_options=options)
        return lambda *arguments: (outermost if trace_state_clean() else nested)(*arguments)

    def fuse(self, function: Callable[..., Arrays], elementwise: bool = False) -> Callable[..., Arrays]:
        return self.jit(lambda *arguments: _arranged(function, arguments, elementwise, not _in_fused_code.value))

    def fuse_method(self, function: Callable[..., Arrays], elementwise: bool) -> Callable[..., Arrays]:
        return self.jit(lambda *arguments: _arranged(function, arguments, elementwise, may_stand_alone=True))

    def jit_in_haste(self, function: Callable[..., Arrays]) -> Callable[..., Arrays]:
        def marked(*arguments: Array) -> Arrays:
            with in_haste(True):
                return function(*arguments)

        return self.jit(marked, _HASTY_OPTIONS)

    def is_tracing(self) -> bool:
        # `grad` alone runs Python at every call. Only a staging trace turns a constant into a tracer.
        return not trace_state_clean() and isinstance(lax.add(0, 0), Tracer)
