"""Replaying a function that takes its elements one by one. One recording serves every shape."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from probabstract.plugin import Shape
from probabstract.plugin.contract import Arrays
from probabstract_numpy.cuts import Cut, even_share
from probabstract_numpy.paths import Function, Outputs, Paths, new_path
from probabstract_numpy.programs import Program
from probabstract_numpy.recording import Tape
from probabstract_numpy.replay import ByLayout, IsSmall, Replay, spread_over

BLOCK = 2**18
"""Elements that are computed at a time, at most. Intermediate results then stay in the cache, and each operation is
long beside the time that threads take to pass the interpreter's lock."""
LARGEST_SETTLED = 2**14
"""Elements. Past them, finding the path takes no time to speak of."""
SHORTEST = 97
"""A recording is made on at least this many elements, so that no other axis is taken for theirs."""


def is_in_blocks(size: int) -> bool:
    return size >= BLOCK // 2


class Pointwise(Replay):
    """`spread` marks the arrays that broadcast to the result. A path that is not pointwise is recorded by shape."""

    def __init__(self, function: Function, spread: Sequence[bool], *is_small: IsSmall) -> None:
        super().__init__(function, *is_small)
        self.spread = spread
        self.by_dtypes: dict[Any, Paths] = {}
        self.broadcasts: ByLayout[tuple[Paths, Shape]] = ByLayout()

    def takes(self, arrays: Arrays, shape: Shape | None) -> bool:
        return True

    def _by_any_path(self, layout: Any, arrays: Arrays, shape: Shape | None) -> Outputs:
        paths, full = self.broadcasts.get(layout) or self._broadcast(layout, arrays, shape)
        size = math.prod(full)
        if not 0 < size < 2**31:
            return NotImplemented
        if is_in_blocks(size):
            return self._in_blocks(paths, arrays, full, draws=shape is not None)
        positions = () if shape is None else (_positions(0, full),)
        if size <= LARGEST_SETTLED:
            self._settle(paths, arrays, shape, positions, full)
        outputs = self._block(paths, [*arrays, *positions], full)
        return super()._by_any_path(layout, arrays, shape) if outputs is NotImplemented else spread_over(full, outputs)

    def _broadcast(self, layout: Any, arrays: Arrays, shape: Shape | None) -> tuple[Paths, Shape]:
        """The recordings for these dtypes, and the shape of the result."""
        shapes = {x.shape for x, is_spread in zip(arrays, self.spread, strict=True) if is_spread} | {shape or ()}
        try:
            full = np.broadcast_shapes(*shapes) if len(shapes - {()}) > 1 else max(shapes)
        except ValueError:
            full = (0,)  # the formula names the culprits
        found = self.broadcasts[layout] = self.by_dtypes.setdefault(tuple([x.dtype for x in arrays]), Paths()), full
        return found

    def _block(self, paths: Paths, arrays: Arrays, full: Shape) -> Outputs:
        """For a draw, a further array gives the positions of the block's elements."""
        return paths.outputs(arrays, partial(self._record_flat, arrays, full))

    def _record_flat(self, arrays: Arrays, full: Shape, speculates: bool) -> Program:
        """With every array as one long vector, so that no step depends on which of them were broadcast."""
        tape = Tape(length := max(math.prod(full), SHORTEST), speculates)
        inputs = [
            tape.input(np.resize(np.broadcast_to(x, full), length) if is_spread else x, is_spread)
            for x, is_spread in zip(arrays, [*self.spread, True], strict=False)
        ]
        tape.positions = inputs.pop() if len(inputs) > len(self.spread) else None
        return new_path(self.function, tape, inputs, None if tape.positions is None else (length,))

    def _in_blocks(self, paths: Paths, arrays: Arrays, full: Shape, draws: bool) -> Outputs:
        whole, size, marked = full, math.prod(full), [*zip(arrays, self.spread, strict=True)]
        if all(x.size in (1, size) for x, is_spread in marked if is_spread):
            whole = (size,)
            arrays = [x.reshape(whole if x.size > 1 else ()) if is_spread else x for x, is_spread in marked]
            outputs = not draws and paths and paths[0].is_one_loop(arrays) and paths[0](*arrays)
            if outputs and all(x.shape == whole for x in outputs[1]):
                return outputs[0], [x.reshape(full) for x in outputs[1]], {}
        # A block of whole rows is contiguous, and so are the positions of its draws.
        axis = 0 if draws or size // whole[0] <= BLOCK // 2 else whole.index(max(whole))
        step = even_share(whole[axis], BLOCK * whole[axis] / size)
        ranks = [x.ndim if is_spread else 0 for x, is_spread in zip(arrays, self.spread, strict=True)]
        cut, constants = Cut.along(axis, whole, arrays, ranks, step), []

        def block(start: int) -> list[np.ndarray] | None:
            lengths = (*whole[:axis], min(step, whole[axis] - start), *whole[axis + 1 :])
            positions = [_positions(start * (size // whole[0]), lengths)] if draws else []
            outputs = self._block(paths, cut.block(arrays, start) + positions, lengths)
            if outputs is NotImplemented:
                return None
            constants.append(outputs[0])
            return [np.broadcast_to(x, lengths) for x in outputs[1]]

        results = cut.each(block, lambda _: axis)
        if results is None or any(constant != constants[0] for constant in constants):
            return NotImplemented
        return constants[0], [x.reshape(full) for x in results], {}


def _positions(first: int, shape: Shape) -> np.ndarray:
    return np.arange(first, first + math.prod(shape), dtype=np.int32).reshape(shape)
