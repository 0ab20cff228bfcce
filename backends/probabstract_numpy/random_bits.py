"""The core's random routines as single steps of a recording."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Array
from probabstract_numpy.fusing import replayed
from probabstract_numpy.long_arrays import as_draws
from probabstract_numpy.recording import as_one_step

WRITTEN_OUT: set[Callable[..., Any]] = set()
"""Steps that are formulas without guards. A compiled loop takes in their operations."""


@cache
def _of_bits(name: str, dtype: str | None) -> Callable[..., Any]:
    """One recording then serves every sampler, and is soon compiled."""
    options = (("dtype", dtype),) if dtype else ()
    formula = partial(as_draws, replayed(ROUTINES[name].portable, dtype or "float64", options))
    WRITTEN_OUT.add(formula)
    return as_one_step(formula, pointwise=True)


def _random_bits(name: str, *words: Array, dtype: str | None = None) -> Any:
    return _of_bits(name, dtype)(*words)


RANDOM_BITS = {name: partial(_random_bits, name) for name in ("threefry", "uniform_at", "normal_at")}
