"""Cutting arrays into blocks along one axis, for threads to share."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from probabstract.plugin import Shape
from probabstract.plugin.contract import Arrays
from probabstract_numpy import threads
from probabstract_numpy.memory import aligned_empty

MOST_THREADS = 8
"""Each holds the interpreter's lock between one operation and the next, so more would only queue for it."""
Axes = tuple[int | None, ...]
"""For each array, the axis that it is cut along, if it is."""


class Cut(NamedTuple):
    batch: Shape
    """Up to the axis that is cut."""
    axes: Axes
    rows: int
    """In a block."""

    @classmethod
    def along(cls, axis: int, batch: Shape, arrays: Arrays, ranks: Sequence[int], rows: int) -> "Cut":
        """For arrays that broadcast to `batch` in their first `ranks` axes."""
        own = [axis - len(batch) + rank for rank in ranks]
        axes = [i if i >= 0 and x.shape[i] > 1 else None for x, i in zip(arrays, own, strict=True)]
        return cls(batch[: axis + 1], tuple(axes), rows)

    def block(self, arrays: Arrays, start: int) -> list[np.ndarray]:
        return [x if axis is None else x[self.at(axis, start)] for x, axis in zip(arrays, self.axes, strict=True)]

    def at(self, axis: int, start: int) -> tuple[slice, ...]:
        return (*[slice(None)] * axis, slice(start, start + self.rows))

    def each(self, work: Callable[[int], list[np.ndarray] | None], axes: Callable[[int], Any]) -> Arrays | None:
        """What `work(start)` gives for all blocks: joined along `axes(position)`, or summed if that is None."""
        starts = range(0, self.batch[-1], self.rows)
        wholes: dict[int, np.ndarray] = {}
        terms: dict[int, list[Any]] = {}
        failed: list[int] = []

        def term(start: int, position: int, x: np.ndarray) -> np.ndarray | None:
            if (axis := axes(position)) is None:
                return x
            if position not in wholes:
                shape = (*x.shape[:axis], self.batch[-1], *x.shape[axis + 1 :])
                wholes.setdefault(position, aligned_empty(shape, x.dtype))
            wholes[position][self.at(axis, start)] = x
            return None

        def fill(start: int) -> None:
            if failed or (found := work(start)) is None:
                return failed.append(start)
            terms[start] = [term(start, *pair) for pair in enumerate(found)]

        threads.in_parallel(fill, starts, min(threads.available(), len(starts), MOST_THREADS))
        if failed:
            return None
        columns = zip(*[terms[start] for start in starts], strict=True)
        return [wholes[position] if position in wholes else _total(each) for position, each in enumerate(columns)]


def even_share(length: int, most: float) -> int:
    """The rows in each of an even number of blocks, so that two threads end together."""
    return math.ceil(length / (2 * math.ceil(length / (2 * most))))


@np.errstate(all="ignore")
def _total(terms: Sequence[np.ndarray]) -> np.ndarray:
    return np.asarray(np.sum(terms, 0, float), terms[0].dtype)
