"""A slope times a change, where no change gives none even if the slope has overflowed.

The weight of a mixture's distant component is such a zero. A plain `where` on it could not be transposed.
"""

from collections.abc import Sequence

import jax.numpy as jnp
from jax.extend import core
from jax.interpreters import ad, batching, mlir

from probabstract.plugin import Array

_times = core.Primitive("probabstract_times")


def times(slope: Array, change: Array) -> Array:
    return _times.bind(slope, jnp.broadcast_to(change, slope.shape).astype(slope.dtype))


def _product(slope: Array, change: Array) -> Array:
    return jnp.where(change == 0, 0, slope * change)


def _batched(arrays: Sequence[Array], axes: Sequence[int | None]) -> tuple[Array, int]:
    pairs = [*zip(arrays, axes, strict=True)]
    length = next(x.shape[axis] for x, axis in pairs if axis is not None)
    return _times.bind(*[batching.bdim_at_front(x, axis, length) for x, axis in pairs]), 0


_times.def_impl(_product)
_times.def_abstract_eval(lambda slope, change: change)
ad.defbilinear(_times, lambda weight, _, change: times(weight, change), lambda weight, slope, _: times(slope, weight))
batching.primitive_batchers[_times] = _batched
mlir.register_lowering(_times, mlir.lower_fun(_product, multiple_results=False))
