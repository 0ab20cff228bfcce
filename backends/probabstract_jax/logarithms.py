"""Logarithms of long float64 arrays on a CPU, which XLA takes one element at a time. These vectorise."""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.core import Tracer

from probabstract.plugin import Array
from probabstract.special import tables
from probabstract.special.series import polynomial

LONG = 2048
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_NEAR_ONE = np.polynomial.chebyshev.cheb2poly(tables.LOG_NEAR_ONE).tolist()


@jax.custom_jvp
def _log(x: Array) -> Array:
    bits = lax.bitcast_convert_type(x, jnp.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> 52
    f = lax.bitcast_convert_type(bits - (exponent << 52), jnp.float64) - 1
    t = f * (8 / 3) - 1 / 6
    # Four short chains of products, which a processor overlaps, in place of one long one.
    near = f + (f * f) * polynomial([polynomial(_NEAR_ONE[first::4], (t * t) * (t * t)) for first in range(4)], t)
    value = exponent.astype(jnp.int32).astype(jnp.float64) * math.log(2) + near
    return jnp.where(x > 0, jnp.where(x < jnp.inf, value, x), jnp.where(x == 0, -jnp.inf, jnp.nan))


@jax.custom_jvp
def _log1p(x: Array) -> Array:
    # The barrier keeps XLA from simplifying (1 + x) − 1, whose rounding error is the point.
    rounded = lax.reduce_precision(1 + x, 11, 52)
    return _log(rounded) + jnp.where((x > -1) & (x < 1), (x - (rounded - 1)) / rounded, 0)


_log.defjvps(lambda tangent, _, x: tangent / x)
_log1p.defjvps(lambda tangent, _, x: tangent / (1 + x))


def _if_long(ours: Callable[[Array], Array], theirs: Callable[[Array], Array]) -> Callable[[Array], Array]:
    def logarithm(x: Array) -> Array:
        is_long = isinstance(x, Tracer) and x.dtype == np.float64 and isinstance(x.size, int) and x.size >= LONG
        return ours(x) if is_long and jax.default_backend() == "cpu" else theirs(x)

    return logarithm


log, log1p = _if_long(jax.jit(_log), jnp.log), _if_long(jax.jit(_log1p), jnp.log1p)
