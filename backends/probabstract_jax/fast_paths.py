"""This plugin's replacements for core routines."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import numpy as np

from probabstract.ops.routines import ROUTINES
from probabstract.ops.transforms import TRAITS
from probabstract.parameters.methods import WHOLE_METHOD
from probabstract.plugin import Array, Differentiable
from probabstract.runtime.placement import decide
from probabstract_jax.callbacks import called_back, may_call_back
from probabstract_jax.networks import dense
from probabstract_jax.special import SPECIAL
from probabstract_jax.whole_methods import JaxOnHost
from probabstract_numpy.host_loops import BATCHED_LOOPS, DENSE_SOLVERS, SOLVERS, loop_or_solver

FEWEST_POINTS = 200
"""For a smaller dense Gaussian process, leaving XLA costs more than it saves."""


@cache
def _called_back(name: str, options: tuple[tuple[str, Any], ...]) -> Callable[..., Any]:
    loop, keywords = loop_or_solver(name), dict(options)

    def portable(*arguments: Array) -> Any:
        return decide(arguments).run(lambda: ROUTINES[name].portable(*arguments, **keywords))

    def layouts(*arguments: Array) -> Any:
        found = loop.layouts(arguments[0].dtype, tuple([x.shape for x in arguments]), **keywords)
        kinds = [jax.ShapeDtypeStruct(*layout) for layout in found]
        return kinds[0] if len(kinds) == 1 else tuple(kinds)

    mapping = "sequential" if name in SOLVERS else "expand_dims"
    return called_back(partial(loop.fill, **keywords), portable, layouts, mapping)


def on_host(name: str) -> Callable[..., Any]:
    """A loop over time, which XLA runs several times as slowly on a CPU. With an accelerator it is left to the core."""

    def call(*arguments: Array, **options: Any) -> Any:
        if not may_call_back(arguments) or (name in DENSE_SOLVERS and arguments[0].shape[-1] < FEWEST_POINTS):
            return NotImplemented
        return _called_back(name, tuple(options.items()))(*arguments)

    return call


def ones_or_refusal(is_allowed: Array, *, message: str) -> Array:
    """The program leaves XLA only to raise the error."""

    def check(values: Array) -> Array:
        if not np.all(np.asarray(values)):
            raise NotImplementedError(message)
        return values

    if not isinstance(is_allowed, jax.core.Tracer):
        return NotImplemented
    on_host = partial(jax.pure_callback, check, vmap_method="expand_dims")
    return jax.lax.cond(is_allowed.all(), lambda x: x, lambda x: on_host(x, x), jax.lax.stop_gradient(is_allowed))


_ON_HOST = JaxOnHost()
FAST_PATHS = {
    **SPECIAL,
    "dense": Differentiable(dense),
    "ones_or_refusal": ones_or_refusal,
    WHOLE_METHOD: _ON_HOST,
    TRAITS: _ON_HOST.traits,
    **{name: on_host(name) for name in [*BATCHED_LOOPS, *SOLVERS]},
}
