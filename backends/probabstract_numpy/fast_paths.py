"""This plugin's replacements for core routines."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from probabstract.ops.routines import ROUTINES
from probabstract.ops.transforms import WHOLE_FUNCTION
from probabstract.parameters.methods import WHOLE_METHOD
from probabstract.plugin import Array
from probabstract.runtime import trees
from probabstract.runtime.placement import decide
from probabstract_numpy.backend import is_tracked
from probabstract_numpy.drawing import DRAWING
from probabstract_numpy.host_loops import BATCHED_LOOPS, HOST_LOOPS, portably
from probabstract_numpy.kernels import is_lane
from probabstract_numpy.linalg import are_many_and_tiny
from probabstract_numpy.long_arrays import horner
from probabstract_numpy.recording import Recorded, as_one_step, recorded
from probabstract_numpy.special import SPECIAL
from probabstract_numpy.whole_functions import WholeFunction
from probabstract_numpy.whole_methods import OnHost


@cache
def _or_portable(name: str, path: Callable[..., Any], dtype: str) -> Callable[..., Any]:
    """A step of a recording cannot decline, and a path that took some values may leave others to the core."""

    def call(*arguments: Array, **options: Any) -> Any:
        result = path(*arguments, **options)
        return portably(name, dtype, arguments, options) if result is NotImplemented else result

    return call


def _unless_tracked(path: Callable[..., Any]) -> Callable[..., Any]:
    """Neither `autograd` nor a kernel can see inside a path, so the core keeps the calls that they follow."""

    def call(*arguments: Array, **options: Any) -> Any:
        return NotImplemented if is_tracked(*arguments) or any(map(is_lane, arguments)) else path(*arguments, **options)

    return call


def _opaque(name: str, path: Callable[..., Any]) -> Callable[..., Any]:
    """A tape takes the path as one step."""

    def call(*arguments: Array, **options: Any) -> Any:
        if Recorded not in map(type, arguments):
            return path(*arguments, **options)
        results = recorded(_or_portable(name, path, decide([]).dtype), arguments, options, ROUTINES[name].elementwise)
        for x in trees.flatten(results)[0]:
            x.is_new = name in BATCHED_LOOPS
        return results

    return call


def _unless_tiny(path: Callable[[Array], Any]) -> Callable[[Array], Any]:
    """The core's formula for many tiny matrices becomes part of a compiled loop."""
    return lambda x: NotImplemented if are_many_and_tiny(x) else path(x)


_OF_ROUTINES: dict[str, Callable[..., Any]] = {
    **{name: path if name in DRAWING else _opaque(name, path) for name, path in HOST_LOOPS.items()},
    "cholesky_inverse": _unless_tiny(_opaque("cholesky_inverse", HOST_LOOPS["cholesky_inverse"])),
    **SPECIAL,
    "horner": lambda x, coefficients: as_one_step(horner, pointwise=True)(x, coefficients),
}
FAST_PATHS = {
    **{name: _unless_tracked(path) for name, path in _OF_ROUTINES.items()},
    WHOLE_METHOD: OnHost(),
    WHOLE_FUNCTION: partial(WholeFunction, OnHost()),
}
