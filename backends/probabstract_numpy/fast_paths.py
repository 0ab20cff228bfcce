"""This plugin's replacements for core routines."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from probabstract.ops.routines import ROUTINES
from probabstract.parameters.methods import WHOLE_METHOD
from probabstract.plugin import Array
from probabstract.runtime.placement import decide, host
from probabstract_numpy.backend import is_tracked
from probabstract_numpy.host_loops import HOST_LOOPS
from probabstract_numpy.long_arrays import horner
from probabstract_numpy.recording import Recorded, recorded
from probabstract_numpy.rejection import until_accepted
from probabstract_numpy.special import SPECIAL
from probabstract_numpy.whole_methods import OnHost


@cache
def _or_portable(name: str, path: Callable[..., Any], dtype: str) -> Callable[..., Any]:
    """A step of a recording cannot decline, and a path that took some values may leave others to the core."""

    def call(*arguments: Array, **options: Any) -> Any:
        result = path(*arguments, **options)
        if result is NotImplemented:
            return host(dtype).run(partial(ROUTINES[name].portable, *arguments, **options))
        return result

    return call


def _opaque(name: str, path: Callable[..., Any]) -> Callable[..., Any]:
    """A tape takes the path as one step. `autograd` cannot see inside, so the core keeps the calls that it follows."""

    def call(*arguments: Array, **options: Any) -> Any:
        if is_tracked(*arguments):
            return NotImplemented
        if Recorded in map(type, arguments):
            return recorded(_or_portable(name, path, decide([]).dtype), arguments, options, ROUTINES[name].elementwise)
        return path(*arguments, **options)

    return call


_PATHS: dict[str, Callable[..., Any]] = dict(HOST_LOOPS, **SPECIAL, until_accepted=until_accepted, horner=horner)
FAST_PATHS = {**{name: _opaque(name, path) for name, path in _PATHS.items()}, WHOLE_METHOD: OnHost()}
