"""A layer of a flow's network, in the forms that XLA runs most quickly on a CPU."""

import jax
import jax.numpy as jnp

from probabstract import ops
from probabstract.plugin import Array

BLOCKS, FEWEST_ROWS, NARROWEST = 4, 256, 32
LONG = 2**16
"""Elements from which `_tanh` repays the second thread that XLA gives it."""
NUMERATOR = (1.471139e-8, 2.155528e-5, 3.5520834e-3, 0.13428353, 1.0)
DENOMINATOR = (8.3212745e-7, 3.3786628e-4, 2.6091123e-2, 0.4676168, 1.0)
"""The minimax ratio for tanh z / z, in z², up to 8.3. Its relative error is 1e-8."""


@jax.custom_jvp
def _affine(a: Array, b: Array, bias: Array) -> Array:
    return a @ b + bias


def _by_blocks(tangent: Array, z: Array, a: Array, b: Array, _: Array) -> Array:
    """Its transpose is a sum over blocks of rows, which takes half the time of one long sum."""
    if len(a) % BLOCKS or min(b.shape) < NARROWEST:
        return a @ tangent
    return (a.reshape(BLOCKS, -1, len(b)) @ jnp.broadcast_to(tangent, (BLOCKS, *b.shape))).reshape(z.shape)


def _by_ones(tangent: Array, z: Array, *_: Array) -> Array:
    """Its transpose sums the rows as a product of matrices. Without the barrier XLA would undo that."""
    return jax.lax.optimization_barrier(jnp.ones((len(z), 1), z.dtype)) @ tangent[None]


_affine.defjvps(lambda tangent, _, __, b, ___: tangent @ b, _by_blocks, _by_ones)


@jax.custom_jvp
def _tanh(z: Array) -> Array:
    """As accurate in float32 as XLA's own, and shorter."""
    z = jnp.clip(z, -8.3, 8.3)
    numerator, denominator = (jnp.polyval(jnp.array(one, z.dtype), z * z) for one in (NUMERATOR, DENOMINATOR))
    return z * numerator / denominator


_tanh.defjvps(lambda tangent, y, _: tangent * (1 - y * y))


def dense(a: Array, b: Array, bias: Array, *, bends: bool) -> Array:
    is_tall = jax.default_backend() == "cpu" and len(a) >= FEWEST_ROWS and bias.ndim == 1
    z = _affine(a, b, bias) if is_tall else ops.matmul(a, b) + bias
    if not bends:
        return z
    return _tanh(z) if is_tall and z.size >= LONG and z.dtype == jnp.float32 else jnp.tanh(z)
