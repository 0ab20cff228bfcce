"""Work on the host as one step of an XLA program, on XLA's own buffers."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from probabstract.plugin import Array
from probabstract_jax.backend import in_haste

Fill = Callable[[list[np.ndarray], list[np.ndarray]], None]
"""It writes the results, given the arguments."""


def may_call_back(arguments: Sequence[Array]) -> bool:
    """Not with an accelerator, and not where the arrays are so small that leaving XLA costs more than the work."""
    return jax.default_backend() == "cpu" and not in_haste.value and all(x.size for x in arguments)


def called_back(
    fill: Fill, portable: Callable[..., Any], layouts: Callable[..., Any], mapping: str
) -> Callable[..., Any]:
    """It gives what `portable` does, and has its derivative. `layouts` describes the results, from the arguments."""

    def on_buffers(_: Any, results: Any, *arguments: Any) -> None:
        fill([np.asarray(x) for x in jax.tree.leaves(results)], [np.asarray(x) for x in arguments])

    @jax.custom_jvp
    def call(*arguments: Array) -> Any:
        return buffer_callback(on_buffers, layouts(*arguments), vmap_method=mapping)(*arguments)

    call.defjvp(partial(jax.jvp, portable))
    return jax.jit(call)
