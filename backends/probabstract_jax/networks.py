"""A layer of a flow's network, in the forms that XLA runs most quickly on a CPU."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from probabstract import ops
from probabstract.plugin import Array

SHORT, LONG = 2**13, 2**16
"""Elements from which `_tanh` repays two loops in place of one, and the second thread that XLA would give it."""
FEW = 4
"""Up to this many inputs, their sum is written out, and joins the loop of `_tanh`."""
NUMERATOR = (1.471139e-8, 2.155528e-5, 3.5520834e-3, 0.13428353, 1.0)
DENOMINATOR = (8.3212745e-7, 3.3786628e-4, 2.6091123e-2, 0.4676168, 1.0)
"""The minimax ratio for tanh z / z, in z², up to 8.3. Its relative error is 1e-8."""

_kept = lax.optimization_barrier
"""Stops XLA from rewriting a product into the usual form."""


@jax.custom_jvp
def _affine(a: Array, b: Array, bias: Array) -> Array:
    return a @ b + bias


def _by_turning(tangent: Array, _: Array, a: Array, *__: Array) -> Array:
    """a @ tangent. Its transpose is aᵀ @ g, which XLA takes sooner once the narrower of the two is turned in memory."""
    if tangent.shape[0] <= tangent.shape[1]:
        return jnp.tensordot(_kept(a.T), tangent, (0, 0))
    return _kept(jnp.tensordot(_kept(tangent.T), a, (1, 1))).T


def _by_ones(tangent: Array, z: Array, *_: Array) -> Array:
    """Its transpose sums the rows as a product of matrices."""
    return _kept(jnp.ones((len(z), 1), z.dtype)) @ tangent[None]


_affine.defjvps(lambda tangent, _, __, b, ___: tangent @ b, _by_turning, _by_ones)


@jax.custom_jvp
def _tanh(z: Array) -> Array:
    """As accurate in float32 as XLA's own, and shorter."""
    z = jnp.clip(z, -8.3, 8.3)
    numerator, denominator = (jnp.polyval(jnp.array(one, z.dtype), z * z) for one in (NUMERATOR, DENOMINATOR))
    return z * numerator / denominator


_tanh.defjvps(lambda tangent, y, _: tangent * (1 - y * y))


def _bent(a: Array, b: Array, bias: Array) -> Array:
    z = _affine(a, b, bias)
    return _tanh(z) if z.size >= LONG and z.dtype == jnp.float32 else jnp.tanh(z)


@jax.custom_jvp
def _bent_for_values(a: Array, b: Array, bias: Array) -> Array:
    """The same, in forms that would slow a gradient."""
    size = len(a) * len(bias)
    if size < SHORT or a.dtype != jnp.float32 or jax.device_count() > 1:
        return _bent(a, b, bias)
    if size >= LONG:
        return (
            _tanh(sum([a[:, i, None] * row for i, row in enumerate(b)], bias)) if len(b) <= FEW else _bent(a, b, bias)
        )
    z, half = a @ b, len(a) // 2
    for start, length in (0, half), (half, len(a) - half):  # in place, which XLA keeps on one thread
        rows = lax.dynamic_slice_in_dim(z, index := _kept(jnp.uint32(start)), length)
        z = lax.dynamic_update_slice_in_dim(z, _tanh(rows + bias), index, 0)
    return z


_bent_for_values.defjvp(partial(jax.jvp, _bent))


def dense(a: Array, b: Array, bias: Array, *, bends: bool) -> Array:
    if jax.default_backend() == "cpu" and bias.ndim == 1:
        return (_bent_for_values if bends else _affine)(a, b, bias)
    z = ops.matmul(a, b) + bias
    return jnp.tanh(z) if bends else z
