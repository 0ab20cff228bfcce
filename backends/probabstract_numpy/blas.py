"""Keeping OpenBLAS on one thread for small problems.

Its threads spin between tasks, as do torch's, and NumPy and SciPy each bring a pool of them. A task handed to one
may then wait for a core for several milliseconds.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

MOST_WORK = 2**26
"""Multiplications. One thread is done with these in about that wait."""


@cache
def _pools(has_scipy: bool) -> list[Any]:
    return ThreadpoolController().select(internal_api="openblas").lib_controllers


def work(a: np.ndarray, b: np.ndarray) -> int:
    """Of multiplying one of these matrices by one of those, or of solving for it."""
    return a.shape[-2] * a.shape[-1] * b.shape[-1]


def sparing_threads(function: Callable[..., Any], *matrices: np.ndarray, **options: Any) -> Any:
    """The limit is the whole process's. Only a call that lowers it restores it, so that calls may overlap."""
    pools = _pools("scipy.linalg" in sys.modules) if work(matrices[0], matrices[-1]) <= MOST_WORK else ()
    lowered = [(pool, count) for pool in pools if (count := pool.num_threads) > 1]
    try:
        for pool, _ in lowered:
            pool.set_num_threads(1)
        return function(*matrices, **options)
    finally:
        for pool, count in lowered:
            pool.set_num_threads(count)
