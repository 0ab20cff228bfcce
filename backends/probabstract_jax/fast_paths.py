"""This plugin's replacements for core routines."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

<<<<<<< HEAD
import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Array
from probabstract.runtime.placement import decide
from probabstract_numpy.host_loops import BATCHED_LOOPS, located


@cache
def _called_back(name: str, options: tuple[tuple[str, Any], ...]) -> Callable[..., Any]:
    """A host loop as one step of an XLA program, on XLA's own buffers. Its derivative is the portable routine's."""
    loop = located(name)

    def fill(_: Any, results: Sequence[Any], *arguments: Any) -> None:
        with np.errstate(all="ignore"):
            loop.fill([np.asarray(x) for x in results], [np.asarray(x) for x in arguments], **dict(options))

    def portable(*arguments: Array) -> Any:
        return decide(arguments).run(lambda: ROUTINES[name].portable(*arguments, **dict(options)))

    @jax.custom_jvp
    def call(*arguments: Array) -> Any:
        layouts = [jax.ShapeDtypeStruct(*layout) for layout in loop.layouts(arguments)]
        results = buffer_callback(fill, layouts, vmap_method="expand_dims")(*arguments)
        return results[0] if len(results) == 1 else tuple(results)

    call.defjvp(partial(jax.jvp, portable))
    return jax.jit(call)


def on_host(name: str) -> Callable[..., Any]:
    """A loop over time, which XLA runs several times as slowly on a CPU. With an accelerator it is left to the core."""

    def call(*arguments: Array, **options: Any) -> Any:
        if jax.default_backend() != "cpu" or any(x.size == 0 for x in arguments):
            return NotImplemented
        return _called_back(name, tuple(options.items()))(*arguments)

    return call


FAST_PATHS = {name: on_host(name) for name in BATCHED_LOOPS}
=======
from probabstract_jax.gp_likelihood import called_back

FAST_PATHS: dict[str, Callable[..., Any]] = {
    "matern_log_likelihood": called_back("matern_log_likelihood", with_slopes=False),
    "matern_likelihood_and_slopes": called_back("matern_likelihood_and_slopes", with_slopes=True),
    "radial_log_likelihood": called_back("radial_log_likelihood", with_slopes=False),
    "radial_likelihood_and_slopes": called_back("radial_likelihood_and_slopes", with_slopes=True),
}
>>>>>>> eba354f (Compute the radial log likelihood and its gradient in one matrix)
