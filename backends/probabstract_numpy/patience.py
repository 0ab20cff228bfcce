"""Putting off Numba, which takes half a second to load, where NumPy gives the very same numbers."""

import sys
from types import SimpleNamespace

REPAYS_NUMBA = 3e7
"""In passes over one element."""
_spent = SimpleNamespace(passes=0)


def is_time_for_numba(passes: int) -> bool:
    """Count work that NumPy would otherwise do, and say whether there has been enough."""
    _spent.passes += passes
    return "numba" in sys.modules or _spent.passes > REPAYS_NUMBA
