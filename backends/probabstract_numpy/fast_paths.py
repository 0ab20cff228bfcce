"""This plugin's replacements for core routines."""

from collections.abc import Callable
from typing import Any

from probabstract.plugin import Array
from probabstract_numpy.backend import is_tracked
from probabstract_numpy.host_loops import HOST_LOOPS
from probabstract_numpy.special import SPECIAL


def _unless_tracked(path: Callable[..., Any]) -> Callable[..., Any]:
    """`autograd` cannot see inside compiled code, so a call that it follows is left to the core."""

    def call(*arguments: Array, **options: Any) -> Any:
        return NotImplemented if is_tracked(*arguments) else path(*arguments, **options)

    return call


_PATHS = {**HOST_LOOPS, **SPECIAL}
FAST_PATHS = {name: _unless_tracked(path) for name, path in _PATHS.items()}
