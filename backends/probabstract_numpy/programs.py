"""A recording that runs as lines of Python at first, and as compiled loops once it has done enough work to repay them.

Both give the same bits, so nothing but its speed shows which one ran.
"""

import math
from collections import Counter
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from operator import attrgetter
from pkgutil import resolve_name
from typing import Any

import numpy as np

from probabstract_numpy.long_arrays import LONG, REPAYS_COMPILING, fewest_for_ours
from probabstract_numpy.steps import Ending, Step, as_function, needed_by, values_of

FEW = 16
"""From this many elements, a loop takes them so many at a time."""
MOST_LAYOUTS = 64
_LAYOUT, _SIZE = attrgetter("shape", "strides", "dtype"), attrgetter("size")


class Misfit(Exception):
    """A loop was given operands of a kind that it was not compiled for."""


class Program:
    """The steps and then the ending, as a function of the inputs. It returns None if a guard fails.

    If the `size` of its largest result is given, it holds for one set of shapes, and is compiled for each layout.
    Else it is compiled for each kind of inputs, and again for a frequent layout that such loops would have to copy.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        steps: Sequence[Step],
        ending: Ending,
        constants: dict[str, Any],
        size: int | None,
        keys: Container[str] = (),
    ) -> None:
        self.inputs, self.ending, self.constants, self.size = inputs, ending, {**constants}, size
        self.keys = keys
        """The inputs that do not broadcast with the others."""
        self.steps, _ = needed_by(steps, ending)
        self.plain = as_function(inputs, self.steps, ending, constants)
        self.work = 0
        self.work_by_layout: Counter[Any] = Counter()
        self.compiled: dict[Any, Callable[..., Any]] = {}
        """By kind or by layout."""
        self.in_one_loop: set[Any] = set()
        self.settled: dict[Any, Callable[..., Any]] = {}
        """For the layouts that have nothing more to gain."""

    def __call__(self, *arrays: np.ndarray) -> Any:
        function = self.plain
        if self.work > REPAYS_COMPILING:
            layout = exact_layout(arrays)
            function = self.settled.get(layout) or self._best_for(layout, arrays)
        try:
            result = function(*arrays)
        except Misfit:
            return self.plain(*arrays)
        if function is self.plain and result is not None and result is not NotImplemented:
            self.work += LONG + (self.size or max(map(_SIZE, arrays), default=0))
        return result

    def is_one_loop(self, arrays: Sequence[np.ndarray]) -> bool:
        """Whether it has come to make just one pass over such arrays, so that blocks would gain nothing."""
        return _kind(arrays) in self.in_one_loop

    def _best_for(self, layout: Any, arrays: Sequence[np.ndarray]) -> Callable[..., Any]:
        if len(self.settled) + len(self.work_by_layout) >= 2 * MOST_LAYOUTS:
            self.settled, self.work_by_layout = {}, Counter()
        is_fixed = self.size is not None
        spread = [x for name, x in zip(self.inputs, arrays, strict=True) if name not in self.keys]
        general, is_final = layout if is_fixed else _kind(arrays), is_fixed or _need_no_copies(spread)
        if general not in self.compiled and self.work > REPAYS_COMPILING * (1 + len(self.compiled)):
            self._compile(general, arrays, is_fixed)
        if not is_final and layout not in self.compiled:
            self.work_by_layout[layout] += LONG + math.prod(np.broadcast_shapes(*{x.shape for x in spread}))
            if self.work_by_layout[layout] > 4 * REPAYS_COMPILING:
                self._compile(layout, arrays, True)
        best = self.compiled.get(general if is_final else layout)
        if best and best is not self.plain:
            self.settled[layout] = best
        return best or self.compiled.get(general, self.plain)

    def _compile(self, key: Any, arrays: Sequence[np.ndarray], is_fixed: bool) -> None:
        constants = {**self.constants}
        values = len(self.compiled) < MOST_LAYOUTS and values_of(self.inputs, self.steps, constants, arrays)
        if not values or key in self.compiled:
            return
        self.compiled[key] = self.plain  # for other threads, meanwhile
        with suppress(Exception):  # the lines give the same results, so the caller should lose only speed
            with_loops = resolve_name("probabstract_numpy.compiler.grouping:with_loops")
            steps = with_loops(self.steps, self.ending, values, constants, is_fixed)
            self.compiled[key] = as_function(self.inputs, steps, self.ending, constants)
            passes = [step for step in steps if any(np.size(values.get(name, 0)) >= LONG for name in step.operands)]
            if [step.function is None for step in passes] == [True] and ".copy()" not in self.ending.expression:
                self.in_one_loop.add(key)


def exact_layout(arrays: Sequence[np.ndarray], shape: Any = None) -> Any:
    """All that decides which compiled form of a recording is best, and whether it may be used."""
    return shape, fewest_for_ours.get(), *map(_LAYOUT, arrays)


def _need_no_copies(arrays: Sequence[np.ndarray]) -> bool:
    return len({x.shape for x in arrays if x.size > 1}) <= 1 and all(x.flags.c_contiguous for x in arrays)


def _kind(arrays: Sequence[np.ndarray]) -> Any:
    """What decides how steps are grouped: which axes each array has, its order, and roughly its size."""
    each = [(x.size < FEW, x.size < LONG, x.flags.c_contiguous, *[n > 1 for n in x.shape]) for x in arrays]
    return fewest_for_ours.get(), *each
