"""A recording that runs as lines of Python at first, and as compiled loops once it has done enough work to repay them.

Both give the same bits, so nothing but its speed shows which one ran.
"""

from collections.abc import Callable, Sequence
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
_LAYOUT, _SIZE = attrgetter("shape", "strides"), attrgetter("size")


class Misfit(Exception):
    """A loop was given operands of a kind that it was not compiled for."""


class Program:
    """The steps and then the ending, as a function of the inputs. It returns None if a guard fails."""

    def __init__(self, inputs: Sequence[str], steps: Sequence[Step], ending: Ending, constants: dict[str, Any]) -> None:
        self.inputs, self.ending, self.constants = inputs, ending, {**constants}
        self.steps, _ = needed_by(steps, ending)
        self.plain = as_function(inputs, self.steps, ending, constants)
        self.work = 0
        self.by_kind: dict[Any, Callable[..., Any]] = {}
        self.in_one_loop: set[Any] = set()
        self.by_layout: dict[Any, Callable[..., Any]] = {}

    def __call__(self, *arrays: np.ndarray) -> Any:
        if self.by_kind:
            layout = (fewest_for_ours.get(), *map(_LAYOUT, arrays))
            if compiled := self.by_layout.get(layout) or self._of_the_same_kind(layout, arrays):
                try:
                    return compiled(*arrays)
                except Misfit:
                    return self.plain(*arrays)
        result = self.plain(*arrays)
        if result is not None and result is not NotImplemented:
            self.work += LONG + max(map(_SIZE, arrays), default=0)
            if self.work > REPAYS_COMPILING and len(self.by_kind) < MOST_LAYOUTS:
                self.work = 0
                with suppress(Exception):  # the lines give the same results, so the caller should lose only speed
                    self._compile(arrays)
        return result

    def is_one_loop(self, arrays: Sequence[np.ndarray]) -> bool:
        """Whether it has come to make just one pass over such arrays, so that blocks would gain nothing."""
        return _kind(arrays) in self.in_one_loop

    def _of_the_same_kind(self, layout: Any, arrays: Sequence[np.ndarray]) -> Callable[..., Any] | None:
        compiled = self.by_kind.get(_kind(arrays))
        if compiled:
            if len(self.by_layout) >= MOST_LAYOUTS:
                self.by_layout.clear()
            self.by_layout[layout] = compiled
        return compiled

    def _compile(self, arrays: Sequence[np.ndarray]) -> None:
        kind, constants = _kind(arrays), {**self.constants}
        self.by_kind[kind] = self.plain  # for other threads, meanwhile
        if values := values_of(self.inputs, self.steps, constants, arrays):
            with_loops = resolve_name("probabstract_numpy.compiler.grouping:with_loops")
            steps = with_loops(self.steps, self.ending, values, constants)
            self.by_kind[kind], self.by_layout = as_function(self.inputs, steps, self.ending, constants), {}
            passes = [step for step in steps if any(np.size(values.get(name, 0)) >= LONG for name in step.operands)]
            is_loop = [step.function is None for step in passes]
            if is_loop == [True] and ".copy()" not in self.ending.expression:
                self.in_one_loop.add(kind)


def _kind(arrays: Sequence[np.ndarray]) -> Any:
    """What decides how steps are grouped: which axes each array has, its order, and roughly its size."""
    each = [(x.size < FEW, x.size < LONG, x.flags.c_contiguous, *[n > 1 for n in x.shape]) for x in arrays]
    return fewest_for_ours.get(), *each
