"""A layer of a flow's network, with a quicker gradient of its weights."""

import jax
import jax.numpy as jnp

from probabstract import ops
from probabstract.plugin import Array

BLOCKS, FEWEST_ROWS, NARROWEST = 4, 2048, 32


@jax.custom_jvp
def _tall_product(a: Array, b: Array) -> Array:
    return a @ b


def _by_blocks(tangent: Array, product: Array, a: Array, b: Array) -> Array:
    """Its transpose is a sum over blocks of rows, which XLA finds in half the time of one long sum on a CPU."""
    return (a.reshape(BLOCKS, -1, len(b)) @ jnp.broadcast_to(tangent, (BLOCKS, *b.shape))).reshape(product.shape)


_tall_product.defjvps(lambda tangent, _, __, b: tangent @ b, _by_blocks)


def dense(a: Array, b: Array, bias: Array, *, bends: bool) -> Array:
    is_tall = len(a) >= FEWEST_ROWS and len(a) % BLOCKS == 0 and min(b.shape) >= NARROWEST
    z = (_tall_product if is_tall and jax.default_backend() == "cpu" else ops.matmul)(a, b) + bias
    return jnp.tanh(z) if bends else z
