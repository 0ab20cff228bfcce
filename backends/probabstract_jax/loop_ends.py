"""Ending a loop of XLA's on a CPU, so that what reads its result has no say in how it runs.

XLA splits a loop between threads if it has more operations than bytes to move, as most formulas do with their checks.
Waking a thread takes longer than a short loop. XLA never splits one that updates part of a buffer in place.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from probabstract.plugin import Array

_end = core.Primitive("probabstract_end")
"""An identity, which `vmap` drops since the loop is then another."""


def ended(x: Array, on_one_thread: bool) -> Array:
    return _end.bind(x, on_one_thread=on_one_thread)


def _hidden_zero() -> Array:
    return lax.optimization_barrier(jnp.int32(0))


def _stored(x: Array, on_one_thread: bool) -> Array:
    block = buffer = x.squeeze()  # XLA would not vectorise it if flattened, or if it ended in one element
    if on_one_thread:
        blank = jnp.zeros((len(block) + 1, *block.shape[1:]), block.dtype)
        buffer = lax.dynamic_update_slice_in_dim(blank, block, _hidden_zero(), 0)
    read = jax.make_jaxpr(lambda buffer: buffer[: len(block)].reshape(x.shape))(buffer)
    # Only a branch keeps the readers out of the loop. `lax.switch` would compile a kernel more, for its index.
    return core.primitives.cond_p.bind(_hidden_zero(), buffer, branches=(read, read))[0]


def _lowered(context: Any, x: Any, on_one_thread: bool) -> Any:
    if getattr(context.module_context.axis_context, "num_devices", None) != 1:
        return [x]
    return mlir.lower_fun(_stored, multiple_results=False)(context, x, on_one_thread=on_one_thread)


def _unchanged(x: Any, on_one_thread: bool) -> Any:
    return x


_end.def_impl(_unchanged)
_end.def_abstract_eval(_unchanged)
ad.deflinear2(_end, lambda cotangent, _, on_one_thread: [cotangent])
batching.primitive_batchers[_end] = lambda arrays, axes, on_one_thread: (*arrays, *axes)
mlir.register_lowering(_end, lambda _, x, on_one_thread: [x])
mlir.register_lowering(_end, _lowered, platform="cpu")
