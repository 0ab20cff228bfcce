"""Running a pure function of NumPy arrays from its recordings, which skips all of its dispatch."""

import math
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from probabstract.plugin import Shape
from probabstract.plugin.contract import Arrays
from probabstract_numpy.paths import Function, Outputs, Paths, PullBack, new_path
from probabstract_numpy.programs import Misfit, Program, exact_layout
from probabstract_numpy.recording import Tape

LARGEST_WHOLE = 2**16
"""Elements up to which a function is recorded for its shapes. Past them the cost of dispatch has faded."""
MOST_SHAPES = 32
_SHAPE_AND_DTYPE = attrgetter("shape", "dtype")

Value = TypeVar("Value")
IsSmall = Callable[[Arrays, Any], bool]


class ByLayout(dict[Any, Value]):
    """A cache that starts afresh when it is full."""

    def __setitem__(self, key: Any, value: Value) -> None:
        if len(self) >= MOST_SHAPES:
            self.clear()
        super().__setitem__(key, value)


class Replay:
    """A function with recordings for each shape that `is_small`. A call gives `NotImplemented` if it must `run`."""

    def __init__(self, function: Function, is_small: IsSmall = lambda *given: size_of(*given) <= LARGEST_WHOLE) -> None:
        self.function, self.is_small = function, is_small
        self.by_shape: ByLayout[Paths] = ByLayout()
        self.settled: ByLayout[tuple[Callable[..., Any], Arrays, Shape]] = ByLayout()
        """A compiled path, any further arrays that it takes, and any shape to spread its results over."""

    def __call__(self, arrays: Arrays, shape: Shape | None = None) -> Outputs:
        if self.settled and (settled := self.settled.get(exact_layout(arrays, shape))):
            path, further, full = settled
            try:
                if (outputs := path(*arrays, *further)) is not None:
                    return spread_over(full, outputs) if full else outputs
            except Misfit:
                pass
        return self._by_any_path(layout_of(arrays, shape), arrays, shape)

    def run(self, arrays: Arrays, shape: Shape | None) -> Outputs:
        """The function itself, for want of a recording. What it gives may be views of what it took."""
        with np.errstate(all="ignore"):
            constant, results, pull_backs = self.function(arrays, shape)
        return constant, [x.copy() for x in results], {i: partial(_copied, one) for i, one in pull_backs.items()}

    def or_run(self, arrays: Arrays, shape: Shape | None) -> Outputs:
        outputs = self(arrays, shape)
        return self.run(arrays, shape) if outputs is NotImplemented else outputs

    def takes(self, arrays: Arrays, shape: Shape | None) -> bool:
        """Whether such a call may come to be replayed."""
        return self.is_small(arrays, shape)

    def _by_any_path(self, layout: Any, arrays: Arrays, shape: Shape | None) -> Outputs:
        if (paths := self.by_shape.get(layout)) is not None:
            self._settle(paths, arrays, shape)
            return paths.outputs(arrays, partial(self._record, arrays, shape))
        if self.is_small(arrays, shape):
            self.by_shape[layout] = Paths()  # only shapes that come again are worth recording
        return NotImplemented

    def _record(self, arrays: Arrays, shape: Shape | None, speculates: bool) -> Program:
        tape = Tape(None, speculates)
        return new_path(self.function, tape, [tape.input(x) for x in arrays], shape)

    def _settle(self, paths: Paths, arrays: Arrays, shape: Any, further: Arrays = (), full: Shape = ()) -> None:
        """Send later calls of this layout straight to the latest path, once that has nothing more to gain."""
        if paths and paths[0].settled and (path := paths[0].settled.get(exact_layout([*arrays, *further]))):
            self.settled[exact_layout(arrays, shape)] = path, further, full


def _copied(pull_back: PullBack, cotangent: np.ndarray) -> list[np.ndarray]:
    return [x.copy() for x in pull_back(cotangent) or ()]


def spread_over(full: Shape, outputs: Outputs) -> Outputs:
    """A recording for any shape leaves a result unbroadcast if it depends on only some of the arrays."""
    for position, x in enumerate(outputs[1]):
        if x.shape != full:
            outputs[1][position] = np.full(full, x)
    return outputs


def layout_of(arrays: Arrays, shape: Shape | None) -> Any:
    return shape, *map(_SHAPE_AND_DTYPE, arrays)


def size_of(arrays: Arrays, shape: Shape | None) -> int:
    return max([math.prod(shape or ()), *[x.size for x in arrays]])
