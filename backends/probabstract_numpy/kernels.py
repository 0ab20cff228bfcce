"""Elementwise formulas of the core's that are compiled whole at their first use, loops included.

A kernel is its formula for one element, which cannot be looked at. Each lane of a vector register runs it by itself.
"""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any

import numpy as np

from probabstract.ops.routines import ROUTINES
from probabstract.plugin import Array
from probabstract.runtime.arrays import dtype_of
from probabstract.runtime.placement import host
from probabstract_numpy.long_arrays import compiler
from probabstract_numpy.recording import Recorded, as_one_step

_SIZE = attrgetter("size")


def is_lane(x: Array) -> bool:
    """Whether it stands for an element in a kernel that is being compiled."""
    return type(x) is Recorded and x.is_hidden


class Kernel:
    """`formula(*arrays, **options)`, with `count` results. Neutral data in it has the dtype `floats`."""

    inlined_below = math.inf
    """Elements. As a step of a recording on fewer, it is written into the loop around it."""
    weight = 1
    """Roughly how many times as long as an ordinary loop it takes, so that threads share it that much sooner."""

    def __init__(self, formula: Callable[..., Any], floats: str, count: int = 1, /, **options: Any) -> None:
        self.formula, self.count = partial(host(floats).run, partial(formula, **options)), count

    def __call__(self, *arrays: np.ndarray) -> Any:
        return compiler().in_one_pass(self, *arrays) if all(map(_SIZE, arrays)) else self.formula(*arrays)


class Iterating(Kernel):
    """One that sums a series or searches for a root."""

    inlined_below, weight = 0, 16

    def __call__(self, *arrays: np.ndarray) -> Any:
        """So long a formula is not to be compiled again for each mix of arrays and single numbers."""
        shape = np.broadcast(*arrays).shape
        return super().__call__(*[x if x.shape == shape else np.full(shape, x) for x in arrays])


@lru_cache(maxsize=256)
def _iterating(dtype: str, /, **call: Any) -> Callable[..., Any]:
    return as_one_step(Iterating(ROUTINES["iterated"].portable, dtype, 2, **call), pointwise=True)


def iterated(*arrays: Array, **call: Any) -> Any:
    return _iterating(dtype_of(arrays[0]), **call)(*arrays)
