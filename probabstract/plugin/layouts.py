"""Shapes in which XLA vectorises an elementwise loop on a CPU.

It does so only along the last axis, which therefore must be long. If threads take unequal parts of that axis, each
element has its index tested, and most formulas then take ten times as long.
"""

import math
import os
from collections.abc import Callable
from typing import NamedTuple

from probabstract.plugin import Array, Shape

SHORT_ROW = 32


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Moves(NamedTuple):
    """A framework's own operations, which leave a dtype as it is."""

    reshape: Callable[[Array, Shape], Array]
    permute: Callable[[Array, Shape], Array]
    lengthen: Callable[[Array, int], Array]
    """A vector with so many more elements."""


class Padded(NamedTuple):
    """For a shape with one axis of more than one element."""

    moves: Moves
    shape: Shape
    padding: int

    def arranged(self, x: Array) -> Array:
        if math.prod(x.shape) == 1:
            return self.moves.reshape(x, ())
        return self.moves.lengthen(self.moves.reshape(x, (-1,)), self.padding)

    def restored(self, result: Array) -> Array:
        return self.moves.reshape(result[: -self.padding], self.shape)


class Turned(NamedTuple):
    """With the longest axis and the last one swapped."""

    moves: Moves
    order: Shape

    def arranged(self, x: Array) -> Array:
        return self.restored(self.moves.reshape(x, (1,) * (len(self.order) - len(x.shape)) + tuple(x.shape)))

    def restored(self, result: Array) -> Array:
        return self.moves.permute(result, self.order)


Layout = Padded | Turned


def layout_for(moves: Moves, shape: Shape, sizes: set[int], is_light: bool, is_split: bool) -> Layout | None:
    """For arguments of these sizes, which broadcast to `shape`, or None to leave them as they are.

    A layout costs a copy of each result, which takes about as long as a formula that `is_light`.
    """
    size, longest, last = math.prod(shape), max(shape), len(shape) - 1
    # XLA gives a part to each core, or to the square root of their number if the loop mostly moves memory.
    padding = -longest % math.lcm(core_count(), math.ceil(math.sqrt(core_count()))) if is_split else 0
    if longest == size:
        return Padded(moves, shape, padding) if padding and (1 in sizes or not is_light) else None
    is_short = shape[-1] <= (SHORT_ROW // 3 if is_light else SHORT_ROW) < longest
    if not is_short or (is_light and not padding and sizes <= {1, size}):
        return None
    swap = {shape.index(longest): last, last: shape.index(longest)}
    return Turned(moves, tuple(swap.get(axis, axis) for axis in range(len(shape))))
