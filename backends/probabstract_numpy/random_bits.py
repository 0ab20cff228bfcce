"""The core's random routines as single steps of a recording, which are compiled at their first use.

Each has over a hundred operations, so NumPy would take ten to thirty times as long.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Array
from probabstract.runtime.placement import host
from probabstract_numpy.long_arrays import compiler
from probabstract_numpy.recording import as_one_step

WRITTEN_OUT: dict[Callable[..., Any], Callable[..., Any]] = {}
"""For each such step its formula, which has no guards. A compiled loop takes in its operations."""


@cache
def _of_bits(name: str, dtype: str | None) -> Callable[..., Any]:
    portable = partial(ROUTINES[name].portable, **({"dtype": dtype} if dtype else {}))

    def step(*words: Array) -> Any:
        return compiler().in_one_pass(step, *words) if all([x.size for x in words]) else WRITTEN_OUT[step](*words)

    WRITTEN_OUT[step] = partial(host(dtype or "float64").run, portable)
    return as_one_step(step, pointwise=True)


def _random_bits(name: str, *words: Array, dtype: str | None = None) -> Any:
    return _of_bits(name, dtype)(*words)


RANDOM_BITS = {name: partial(_random_bits, name) for name in ("threefry", "uniform_at", "normal_at")}
