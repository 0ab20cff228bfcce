"""Compiling a recipe to one loop over arrays, and calling it. The code runs without the interpreter's lock."""

import ctypes
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from llvmlite import ir

from probabstract_numpy import threads
from probabstract_numpy.compiler.machine import machine_code
from probabstract_numpy.compiler.operands import REFUSED, Operand, canonical
from probabstract_numpy.compiler.recipes import Recipe, write
from probabstract_numpy.compiler.vectors import INDEX
from probabstract_numpy.long_arrays import broadcast_copy
from probabstract_numpy.memory import aligned_empty
from probabstract_numpy.programs import Misfit

MOST_OPERANDS = MOST_MASKS = 62
"""NumPy broadcasts only 64 arrays at once, and each mask takes a bit of one integer."""
MANY = 2**17
"""From this many elements, threads share a loop of ordinary length."""


class Loop:
    """For arrays of any one shape. A call gives the results, or None if a mask is not as it must be."""

    def __init__(self, recipe: Recipe, sizes: range, many: int = MANY) -> None:
        self.success, self.sizes = recipe.success, range(max(sizes.start, recipe.width), sizes.stop)
        self.many, self.alone = many, range(self.sizes.start, min(self.sizes.stop, many))
        self.code, self.dtypes, self._engine = _compiled(recipe)
        self.operand_dtypes = [canonical(operand.dtype) for operand in recipe.operands]
        self.ndim, self.count = len(recipe.operands[0].shape), sum([bool(one.shape) for one in recipe.operands])
        """So many operands come first, and the rest are single numbers."""

    def __call__(self, *operands: Any) -> Sequence[np.ndarray] | None:
        first, results = operands[0], []
        if first.size in self.alone:
            for dtype in self.dtypes:
                results.append(np.empty(first.shape, dtype))
            outcome = self.code((*operands, *results))
            if outcome != REFUSED:
                return results if outcome == self.success else None
        return self.arranging(*operands)

    def arranging(self, *operands: Any) -> Sequence[np.ndarray] | None:
        """The call, for operands that may not be as the machine code takes them: in C order, and of one shape."""
        full, count, ready = np.broadcast(*operands), self.count, []
        if full.ndim != self.ndim or full.size not in self.sizes or any(x.size > 1 for x in operands[count:]):
            raise Misfit
        for position, (x, dtype) in enumerate(zip(operands, self.operand_dtypes, strict=True)):
            shape = full.shape if position < count else ()
            if type(x) is not np.ndarray or x.shape != shape or x.dtype is not dtype or not x.flags.c_contiguous:
                x = broadcast_copy(x, shape, dtype)
            ready.append(x)
        return self(*ready) if full.size < self.many else self._in_parts(ready[:count], ready[count:])

    def _in_parts(self, arrays: list[np.ndarray], singles: list[np.ndarray]) -> Sequence[np.ndarray] | None:
        results, outcomes = [aligned_empty(arrays[0].shape, dtype) for dtype in self.dtypes], []
        rows = [x.reshape(*[1] * (x.ndim - 1), -1) for x in (*arrays, *results)]

        def run(part: slice) -> None:
            parts = [x[..., part] for x in rows]
            outcomes.append(self.code((*parts[: len(arrays)], *singles, *parts[len(arrays) :])))

        threads.in_pieces(run, arrays[0].size, self.many // 2)
        return results if reduce(operator.or_, outcomes) == self.success else None


class FixedLoop:
    """For operands of one layout, and results of another."""

    def __init__(self, recipe: Recipe, results: Sequence[Operand]) -> None:
        self.success, (self.code, dtypes, self._engine) = recipe.success, _compiled(recipe)
        self.layouts = [
            (shape, dtype, None, 0, [stride * dtype.itemsize for stride in strides or ()])
            for (_, shape, strides), dtype in zip(results, dtypes, strict=True)
        ]

    def __call__(self, *operands: Any) -> Sequence[np.ndarray] | None:
        results: list[Any] = [np.ndarray(*layout) for layout in self.layouts]
        outcome = self.code((*operands, *results))
        if outcome == REFUSED:  # as is an array that was unpickled, which has a dtype object of its own
            outcome = self.code((*[x.view(canonical(x.dtype)) if x.dtype.isnative else x for x in operands], *results))
        if outcome == REFUSED:
            raise Misfit
        return results if outcome == self.success else None


@lru_cache(maxsize=512)
def _compiled(recipe: Recipe) -> tuple[Callable[..., int], list[np.dtype], Any]:
    """A function of one tuple of operands and results, the dtypes of those results, and the owner of the code."""
    function = ir.Function(ir.Module(), ir.FunctionType(INDEX, [INDEX]), "loop")
    with np.errstate(all="ignore"):  # a constant may be too large for float32
        dtypes = write(function, recipe)
    address, owner = machine_code(function)
    return ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.py_object)(address), dtypes, owner
