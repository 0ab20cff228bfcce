"""Elementwise functions of a few elements on a CPU, compiled as a loop over them.

JAX runs a program on the caller's thread if it has under 1,000 operations. It hands any other to a second thread, which
takes several times as long as the work on a few elements. The body of a loop counts once.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from probabstract.plugin import Array, Shape
from probabstract.plugin.contract import Arrays

FEW = 16
"""Up to this many, vector instructions gain next to nothing."""


def common_shape(arguments: Arrays) -> Shape | None:
    """What the arguments broadcast to, if that is known and they are on one device."""
    kinds = [jax.typeof(x) for x in arguments]
    if not all(kind.sharding.mesh.empty for kind in kinds):
        return None
    if not all(isinstance(length, int) for kind in kinds for length in kind.shape):
        return None
    try:
        return jnp.broadcast_shapes(*[kind.shape for kind in kinds])
    except ValueError:  # the function has a better message
        return None


def in_a_loop(function: Callable[..., Any], shape: Shape, arguments: Arrays) -> Any:
    def at(row: list[Array]) -> Any:
        return function(*[whole if own is None else own for whole, own in zip(arguments, row, strict=True)])

    columns = [jnp.broadcast_to(x, shape).ravel() if jnp.ndim(x) else None for x in arguments]
    # A gradient computes each element anew, which compiles faster than keeping every intermediate result.
    results = lax.map(jax.checkpoint(at, prevent_cse=False), columns)
    return jax.tree.map(lambda column: column.reshape(shape), results)
