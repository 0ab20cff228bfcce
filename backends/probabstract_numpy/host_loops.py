"""Fast paths on plain NumPy arrays, which other plugins can reuse for tensors in host memory."""

from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any

_LOCATIONS = {
    "threefry": "threefry:threefry",
    "normal_at": "threefry:normal_at",
    "uniform_at": "threefry:uniform_at",
}


def _imported_at_first_call(location: str) -> Callable[..., Any]:
    """Numba takes longer to import than all the rest, and many programs never reach it."""
    find = cache(lambda: resolve_name(f"probabstract_numpy.{location}"))
    return lambda *arguments, **options: find()(*arguments, **options)


HOST_LOOPS = {name: _imported_at_first_call(location) for name, location in _LOCATIONS.items()}
