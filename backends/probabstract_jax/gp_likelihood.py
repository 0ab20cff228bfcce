"""The NumPy plugin's Gaussian-process likelihoods, called from compiled code on the CPU.

XLA has no routine for the inverse from a Cholesky factor, and copies the matrix between the routines that it has.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Array
from probabstract.runtime.placement import decide
from probabstract_numpy.host_loops import HOST_LOOPS

FEWEST_POINTS = 200
"""Below this, leaving XLA costs more than it saves."""


def called_back(name: str, with_slopes: bool) -> Callable[..., Any]:
    """A routine whose result is a number, or with slopes that and then an array like each argument."""

    def call(*arguments: Array, **options: Any) -> Any:
        if len(arguments[0]) < FEWEST_POINTS or jax.default_backend() != "cpu":
            return NotImplemented
        number = jax.ShapeDtypeStruct((), arguments[0].dtype)
        layouts = (number, *[jax.ShapeDtypeStruct(x.shape, x.dtype) for x in arguments]) if with_slopes else number
        portable = partial(decide(arguments).run, partial(ROUTINES[name].portable, **options))

        def on_host(*arrays: Array) -> Any:
            return HOST_LOOPS[name](*[np.asarray(x) for x in arrays], **options)

        if not any(isinstance(x, jax.core.Tracer) for x in arguments):
            return jax.device_put(on_host(*arguments), arguments[0].sharding if arguments[0].committed else None)

        @jax.custom_jvp
        def traced(*arrays: Array) -> Any:
            return jax.pure_callback(on_host, layouts, *arrays, vmap_method="sequential")

        traced.defjvp(partial(jax.jvp, portable))
        return traced(*arguments)

    return call
