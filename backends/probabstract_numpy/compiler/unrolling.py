"""What a loop can make of each step of a recording.

A loop runs over the long axes of its arrays. Along their short axes it is unrolled: an array is a grid of cells, each
of which names a value of the recipe. A sum, slice or stack along short axes then moves no memory, and NumPy itself
works it out on the cells.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from probabstract.plugin import Shape
from probabstract_numpy import primitives, reductions
from probabstract_numpy.compiler.operations import DTYPES, operation_for
from probabstract_numpy.compiler.recipes import Constant
from probabstract_numpy.compiler.vectors import Vector, where
from probabstract_numpy.long_arrays import SHORT_AXIS, take_along_axis
from probabstract_numpy.steps import Step

Cells = np.ndarray
Applying = Callable[[Callable[..., Any], int], np.ufunc]
"""From an operation and its number of arguments, a ufunc on cells that adds an instruction for each."""

_JOINS = {reductions.total: np.add, reductions.largest: np.maximum, reductions.any_of: np.bitwise_or}
_MOVES = {
    *(operator.getitem, np.reshape, np.transpose, np.swapaxes, np.expand_dims, np.squeeze, np.flip, np.broadcast_to),
    *(np.stack, np.concatenate, np.take, primitives.diagonal_of, primitives.added_to_zeros),
}


class Task(NamedTuple):
    step: Step
    lengths: Shape | None = None
    """Those of its long axes, which the tasks of one loop share. It is None for a task that is left to NumPy."""
    expand: Callable[..., Cells] | None = None
    """From `Applying` and the cells of its inputs, those of its result. A guard's tell against it."""
    inputs: Sequence[str] = ()
    frame: Shape | None = None
    """The shape that the inputs broadcast to, if they do."""
    table: str | None = None
    """An input that is indexed, and so must be whole in memory."""
    is_view: bool = False


class Run:
    """One run of a recording, which shows the layout of everything in it."""

    def __init__(self, values: dict[str, Any], constants: dict[str, Any], most_cells: int) -> None:
        """With no cells at all, every axis is long, and the tasks hold for other lengths too."""
        self.scope, self.most_cells = constants | values, most_cells
        self.computed = values.keys()
        self.arrays = {
            name: x for name, x in self.scope.items() if name in values or (type(x) is np.ndarray and x.ndim)
        }
        """What a loop takes as operands. Other constants are written into its code."""

    def long_axes(self, shape: Shape) -> list[int]:
        are_few = math.prod([length for length in shape if length <= SHORT_AXIS]) <= self.most_cells
        shortest = 0 if not self.most_cells else SHORT_AXIS + 1 if are_few else 2
        return [axis for axis, length in enumerate(shape) if length >= shortest]

    def lengths(self, shape: Shape) -> Shape:
        return tuple([shape[axis] for axis in self.long_axes(shape)])

    def grid(self, shape: Shape) -> Shape:
        """The shape of an array's cells."""
        long = self.long_axes(shape)
        return tuple([1 if axis in long else length for axis, length in enumerate(shape)])

    def constant(self, text: str) -> Constant:
        value = eval(text, self.scope)
        value = value[()] if isinstance(value, np.ndarray) else value
        return Constant(value, repr(value))

    def result(self, step: Step) -> Any:
        """For a guard, what it looks at."""
        return self.scope[(step.targets or step.operands)[0]]

    def task(self, step: Step) -> Task:
        arrays = [self.scope[name] for name in (*step.operands, *step.targets)]
        if self.arrays.keys().isdisjoint(step.operands) or any(x.dtype not in DTYPES or not x.size for x in arrays):
            return Task(step)
        arguments, shape = [eval(text, self.scope) for text in step.arguments], self.result(step).shape
        if operation := operation_for(step.function, arguments):
            return Task(step, self.lengths(shape), partial(_each, operation), step.arguments, shape)
        task = self.most_cells and self._along_short_axes(Task(step, self.lengths(shape)), *arguments)
        return task or Task(step)

    def _along_short_axes(self, task: Task, x: Any, *others: Any) -> Task | None:
        function, names, shape = task.step.function, task.step.arguments, self.result(task.step).shape
        if function is np.take and x.ndim == 1 and names[1] in self.arrays and (x.size > SHORT_AXIS or task.lengths):
            return task._replace(expand=partial(_each, operator.call), inputs=names[:2], frame=shape, table=names[0])
        if function in _MOVES:
            return self._moving(task, x, *others)
        if function not in (*_JOINS, reductions.cumulative_sum, take_along_axis, np.argmax):
            return None
        axes = others[-1] if function in _JOINS else [others[-1]]
        if (
            not axes
            or None in axes
            or min(axes) < 0
            or self.lengths(x.shape) != task.lengths
            or not set(axes).isdisjoint(self.long_axes(x.shape))
        ):
            return None
        if function is take_along_axis:
            is_aligned = others[0].shape == shape and self.long_axes(x.shape) == self.long_axes(shape)
            return task._replace(expand=partial(_chosen, axes[0]), inputs=names[:2]) if is_aligned else None
        if function is np.argmax:
            return task._replace(expand=partial(_first_largest, axes[0]), inputs=names[:1])
        join = operation_for(_JOINS.get(function, np.add), [x, x])
        if join is None or x.dtype != self.result(task.step).dtype:
            return None
        expand = partial(_folded if function in _JOINS else _accumulated, join, axes)
        return task._replace(expand=expand, inputs=names[:1])

    def _moving(self, task: Task, given: Any, *others: Any) -> Task | None:
        """The step is run on the numbers of its elements, to see that each stays in its round of the loop."""
        step, result = task.step, self.result(task.step)
        is_list = isinstance(given, (list, tuple))
        names, indices = step.operands[: len(given) if is_list else 1], step.operands[len(given) if is_list else 1 :]
        arrays = [self.scope[name] for name in names]
        is_sum = step.function is primitives.added_to_zeros and indices
        if is_sum or not self.computed.isdisjoint(indices) or (is_list and list(map(id, arrays)) != [*map(id, given)]):
            return None
        if any(x.dtype != result.dtype or self.lengths(x.shape) != task.lengths for x in arrays):
            return None
        numbered, count = [], 1  # 0 stands for a zero
        for x in arrays:
            grid = self.grid(x.shape)
            numbered.append((self._rounds(x.shape) << 16) + count + np.arange(math.prod(grid)).reshape(grid))
            count += math.prod(grid)
        moved = np.asarray(step.function(numbered if is_list else numbered[0], *others))
        sources = moved[tuple(map(slice, self.grid(result.shape)))] % 2**16
        if not np.array_equal(moved, np.where(sources, (self._rounds(result.shape) << 16) + sources, 0)):
            return None
        zero = result.dtype.type(0)
        expand = partial(_moved, Constant(zero, repr(zero)), sources)
        return task._replace(expand=expand, inputs=names, is_view=np.may_share_memory(result, arrays[0]))

    def _rounds(self, shape: Shape) -> np.ndarray:
        """The number of the round in which a loop comes to each element."""
        long = self.long_axes(shape)
        lengths = [length if axis in long else 1 for axis, length in enumerate(shape)]
        return np.arange(math.prod(lengths)).reshape(lengths)


def _each(operation: Callable[..., Any], applying: Applying, *inputs: Cells) -> Cells:
    return applying(operation, len(inputs))(*inputs)


def _folded(join: Callable[..., Any], axes: Sequence[int], applying: Applying, x: Cells) -> Cells:
    return reductions.folded(applying(join, 2), x, tuple(axes))


def _accumulated(join: Callable[..., Any], axes: Sequence[int], applying: Applying, x: Cells) -> Cells:
    return applying(join, 2).accumulate(x, axes[0])


def _first_largest(axis: int, applying: Applying, x: Cells) -> Cells:
    positions = [Constant(np.intp(i), repr(np.intp(i))) for i in range(x.shape[axis])]
    best, position = x.take(0, axis), np.full(x.take([0], axis).shape, positions[0]).squeeze(axis)
    for i in range(1, x.shape[axis]):
        is_better = applying(_beats, 2)(x.take(i, axis), best)
        best = applying(where, 3)(is_better, x.take(i, axis), best)
        position = applying(where, 3)(is_better, positions[i], position)
    return position


def _beats(x: Vector, best: Vector) -> Vector:
    """NumPy takes NaN for the largest."""
    return ~(x <= best) & (best == best)


def _moved(zero: Constant, sources: np.ndarray, _: Applying, *inputs: Cells) -> Cells:
    return np.concatenate([[zero], *[x.ravel() for x in inputs]])[sources]


def _chosen(axis: int, applying: Applying, x: Cells, indices: Cells) -> Cells:
    chosen = x.take([0], axis)
    for i in range(1, x.shape[axis]):
        is_this = applying(operator.eq, 2)(indices, Constant(i, repr(i)))
        chosen = applying(where, 3)(is_this, x.take([i], axis), chosen)
    return np.broadcast_to(chosen, indices.shape)
