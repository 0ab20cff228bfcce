"""Running a pure function of NumPy arrays from its recordings, which skips all of its dispatch."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from operator import attrgetter
from typing import Any, TypeAlias

import numpy as np

from probabstract.plugin import Shape
from probabstract.plugin.contract import Arrays
from probabstract_numpy.cuts import Cut
from probabstract_numpy.programs import Misfit, Program, exact_layout
from probabstract_numpy.recording import Tape, Unrecordable, handed_over
from probabstract_numpy.steps import Ending

BLOCK = 2**18
"""Elements of a pointwise function that are computed at a time, at most. Intermediate results then stay in
the cache, and each operation is long beside the time that threads take to pass the interpreter's lock."""
LARGEST_WHOLE = 2**16
"""Any other function is recorded only up to this many elements. Past them the cost of dispatch has faded, and a product
of matrices would wake the threads of NumPy's BLAS, which then spin on the cores that the framework needs."""
MOST_PATHS = 16
"""Recordings for one kind of arguments. Each follows one way through the formula's branches."""
SPECULATIONS = 2
"""Only the first recordings speculate, or small inputs would use up the paths by chance."""
MOST_SHAPES = 32
LARGEST_SETTLED = 2**14
"""Elements. Past them, finding the path takes no time to speak of."""
_SHORTEST = 97
"""A pointwise function is recorded on at least this many elements, so that no other axis is taken for theirs."""
_SHAPE_AND_DTYPE = attrgetter("shape", "dtype")

PullBack: TypeAlias = Callable[[Any], list[Any] | None]
Outputs: TypeAlias = tuple[Any, list[Any], dict[int, PullBack]]
"""Anything constant about a result; its arrays; and for the positions of any of those, a function from its cotangent to
gradients, which gives None if it cannot."""
_Settled: TypeAlias = tuple[Callable[..., Any], tuple[np.ndarray, ...], Shape]
"""A compiled path, the positions of a draw if it takes them, and the shape to spread its results over, if any."""


class Replay:
    """`function(arrays, shape)`, which gives `Outputs`. A call returns `NotImplemented` if it must run for real.

    `shape` is that of a draw, or None. If `spread` is given, the function is pointwise in the arrays that it marks. One
    recording then serves every shape, and large arrays are computed in blocks on several threads. Else there is a
    recording for each shape that `is_small` admits.
    """

    def __init__(
        self,
        function: Callable[[Sequence[Any], Any], Outputs],
        spread: Sequence[bool] | None,
        is_small: Callable[[Sequence[Any], Any], bool] = lambda *given: size_of(*given) <= LARGEST_WHOLE,
    ) -> None:
        self.function, self.spread, self.is_small = function, spread, is_small
        self.for_any_shape: dict[Any, list[Program]] = {}
        self.broadcasts: dict[Any, tuple[list[Any], Shape]] = {}
        self.by_shape: dict[Any, list[Program]] = {}
        self.settled: dict[Any, _Settled] = {}
        """By the exact layout of the arrays."""

    def __call__(self, arrays: Arrays, shape: Shape | None = None) -> Outputs:
        if self.settled and (settled := self.settled.get(exact_layout(arrays, shape))):
            function, positions, full = settled
            try:
                outputs = function(*arrays, *positions)
            except Misfit:
                outputs = None
            if outputs is not None:
                return _spread_over(full, outputs) if full else outputs
        key = layout_of(arrays, shape)
        if self.spread is None:
            return self._whole(key, arrays, shape)
        paths, full = self.broadcasts.get(key) or self._broadcast(key, arrays, self.spread, shape)
        size = math.prod(full)
        if not 0 < size < 2**31:
            return NotImplemented
        if size >= BLOCK // 2:
            return self._in_blocks(paths, arrays, self.spread, full, shape is not None)
        positions = () if shape is None else (_positions(0, full),)
        if size <= LARGEST_SETTLED:
            self._settle(paths, arrays, shape, positions, full)
        outputs = self._block(paths, [*arrays, *positions], self.spread, full)
        return self._whole(key, arrays, shape) if outputs is NotImplemented else _spread_over(full, outputs)

    def or_run(self, arrays: Arrays, shape: Shape | None) -> Outputs:
        outputs = self(arrays, shape)
        return self.run(arrays, shape) if outputs is NotImplemented else outputs

    def takes(self, arrays: Arrays, shape: Shape | None) -> bool:
        """Whether such a call may come to be replayed."""
        return self.spread is not None or self.is_small(arrays, shape)

    def run(self, arrays: Arrays, shape: Shape | None) -> Outputs:
        """The function itself, for want of a recording. What it gives may be views of what it took."""
        with np.errstate(all="ignore"):
            constant, results, pull_backs = self.function(arrays, shape)
        return constant, [x.copy() for x in results], {i: partial(_copied, one) for i, one in pull_backs.items()}

    def _settle(self, paths: list[Program], arrays: Arrays, shape: Any, positions: Any = (), full: Shape = ()) -> None:
        """Send later calls of this layout straight to the latest path, once that has nothing more to gain."""
        if paths and paths[0].settled and (function := paths[0].settled.get(exact_layout([*arrays, *positions]))):
            if len(self.settled) >= MOST_SHAPES:
                self.settled.clear()
            self.settled[exact_layout(arrays, shape)] = function, positions, full

    def _broadcast(
        self, key: Any, arrays: Arrays, spread: Sequence[bool], shape: Shape | None
    ) -> tuple[list[Any], Shape]:
        """The recordings for these dtypes, and the shape of the result."""
        shapes = {x.shape for x, is_spread in zip(arrays, spread, strict=True) if is_spread} | {shape or ()}
        try:
            full = np.broadcast_shapes(*shapes) if len(shapes - {()}) > 1 else max(shapes)
        except ValueError:
            full = (0,)  # the formula names the culprits
        if len(self.broadcasts) >= MOST_SHAPES:
            self.broadcasts.clear()
        found = self.broadcasts[key] = self.for_any_shape.setdefault(tuple([x.dtype for x in arrays]), []), full
        return found

    def _whole(self, key: Any, arrays: Arrays, shape: Shape | None) -> Outputs:
        paths = self.by_shape.get(key)
        if paths is not None:
            self._settle(paths, arrays, shape)
            outputs = _first_that_holds(paths, arrays)
            if outputs is None:
                return _recorded(paths, arrays, partial(self._record, None, arrays, [False] * len(arrays), shape))
            return outputs
        # Only shapes that come again are worth recording.
        if self.is_small(arrays, shape):
            if len(self.by_shape) >= MOST_SHAPES:
                self.by_shape.clear()
            self.by_shape[key] = []
        return NotImplemented

    def _block(self, paths: list[Any], arrays: Arrays, spread: Sequence[bool], full: Shape) -> Outputs:
        """For a draw, a further array gives the positions of the block's elements."""
        outputs = _first_that_holds(paths, arrays)
        return (
            _recorded(paths, arrays, partial(self._record_flat, arrays, spread, full)) if outputs is None else outputs
        )

    def _record_flat(self, arrays: Arrays, spread: Sequence[bool], full: Shape, speculates: bool) -> Callable[..., Any]:
        """With every array as one long vector, so that no step depends on which of them were broadcast."""
        length, marks = max(math.prod(full), _SHORTEST), [*spread, True][: len(arrays)]
        flat = [
            np.resize(np.broadcast_to(x, full), length) if mark else x for x, mark in zip(arrays, marks, strict=True)
        ]
        return self._record(length, flat, marks, (length,) if len(arrays) > len(spread) else None, speculates)

    def _in_blocks(self, paths: list[Any], arrays: Arrays, spread: Sequence[bool], full: Shape, draws: bool) -> Outputs:
        whole, size = full, math.prod(full)
        if all(x.size in (1, size) for x, mark in zip(arrays, spread, strict=True) if mark):
            whole = (size,)
            arrays = [
                x.reshape(whole if x.size > 1 else ()) if mark else x for x, mark in zip(arrays, spread, strict=True)
            ]
            outputs = not draws and paths and paths[0].is_one_loop(arrays) and paths[0](*arrays)
            if outputs and all(x.shape == whole for x in outputs[1]):
                return outputs[0], [x.reshape(full) for x in outputs[1]], {}
        # A block of whole rows is contiguous, and so are the positions of its draws.
        axis = 0 if draws or size // whole[0] <= BLOCK // 2 else whole.index(max(whole))
        step = math.ceil(whole[axis] / (2 * math.ceil(size / (2 * BLOCK))))  # an even number of blocks
        cut = Cut.along(axis, whole, arrays, [x.ndim * mark for x, mark in zip(arrays, spread, strict=True)], step)
        constants = []

        def block(start: int) -> list[np.ndarray] | None:
            lengths = (*whole[:axis], min(step, whole[axis] - start), *whole[axis + 1 :])
            positions = [_positions(start * (size // whole[0]), lengths)] if draws else []
            outputs = self._block(paths, cut.block(arrays, start) + positions, spread, lengths)
            if outputs is NotImplemented:
                return None
            constants.append(outputs[0])
            return [np.broadcast_to(x, lengths) for x in outputs[1]]

        results = cut.each(block, lambda _: axis)
        if results is None or any(constant != constants[0] for constant in constants):
            return NotImplemented
        return constants[0], [x.reshape(full) for x in results], {}

    def _record(
        self, length: int | None, arrays: Arrays, spread: Sequence[bool], shape: Any, speculates: bool
    ) -> Callable[..., Any]:
        tape = Tape(length, speculates)
        inputs = [tape.input(x, mark) for x, mark in zip(arrays, spread, strict=True)]
        if tape.length and shape is not None:
            tape.positions = inputs.pop()
        # Whatever goes wrong here, an invalid parameter included, the real run then says it properly.
        with suppress(Exception), np.errstate(all="ignore"):
            constant, results, pull_backs = self.function(inputs, shape)
            outputs = [tape.operand(x) for x in results]
            if tape.length and not all(x.is_spread for x in outputs):
                raise Unrecordable("a result that is not pointwise")
            tape.constants["constant"] = constant
            inner = {i: tape.pull_back(one, outputs[i]) for i, one in pull_backs.items()}
            names, kept = {x.name for x in outputs}, {name for one in inner.values() for name in one.needed}
            listed = ", ".join(f"{i}: {one.expression}" for i, one in inner.items())
            return tape.program(Ending(f"constant, {handed_over(outputs, names - kept)}, {{{listed}}}", names | kept))
        return tape.program(Ending("NotImplemented", set()))


def _copied(pull_back: PullBack, cotangent: np.ndarray) -> list[np.ndarray]:
    return [x.copy() for x in pull_back(cotangent) or ()]


def _positions(first: int, shape: Shape) -> np.ndarray:
    return np.arange(first, first + math.prod(shape), dtype=np.int32).reshape(shape)


def _spread_over(full: Shape, outputs: Outputs) -> Outputs:
    """A pointwise recording leaves a result unbroadcast if it depends on only some of the arrays."""
    for position, x in enumerate(outputs[1]):
        if x.shape != full:
            outputs[1][position] = np.full(full, x)
    return outputs


def _first_that_holds(paths: list[Any], arrays: Arrays) -> Outputs | None:
    for position, path in enumerate(paths[:]):
        outputs = path(*arrays)
        if outputs is not None:
            if position:
                paths[:] = [path, *[other for other in paths if other is not path]]
            return outputs
    return None


def _recorded(paths: list[Any], arrays: Arrays, record: Callable[[bool], Any]) -> Outputs:
    """The outputs by a new path, if there is room for one. It takes no lock, since a formula may wait on threads."""
    if len(paths) >= MOST_PATHS:
        return NotImplemented
    known = paths[:]
    path = record(len(known) < SPECULATIONS)
    outputs = _first_that_holds([other for other in paths if other not in known], arrays)  # another thread's
    if outputs is None:
        paths.insert(0, path)
        outputs = path(*arrays)
    return NotImplemented if outputs is None else outputs


def layout_of(arrays: Arrays, shape: Shape | None) -> Any:
    return shape, *map(_SHAPE_AND_DTYPE, arrays)


def size_of(arrays: Arrays, shape: Shape | None) -> int:
    return max([math.prod(shape or ()), *[x.size for x in arrays]])
