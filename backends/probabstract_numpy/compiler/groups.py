"""From tasks that can run together to their loop."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np

from probabstract.plugin import Shape
from probabstract_numpy.compiler.loops import MOST_MASKS, MOST_OPERANDS, FixedLoop, Loop
from probabstract_numpy.compiler.operands import Operand
from probabstract_numpy.compiler.recipes import Entry, Instruction, Recipe, Table, Value
from probabstract_numpy.compiler.unrolling import Cells, Run, Task
from probabstract_numpy.kernels import Kernel
from probabstract_numpy.long_arrays import LONG
from probabstract_numpy.programs import FEW
from probabstract_numpy.steps import Step

ARRANGING = 10
"""Broadcasting or copying a loop's operands takes as long as this many of NumPy's operations on a few elements."""


class Group:
    """Tasks with the same long axes, of whose results later steps need some."""

    def __init__(self, tasks: Sequence[Task], lengths: Shape, run: Run, needed: set[str]) -> None:
        self.tasks, self.lengths, self.size, self.run = tasks, lengths, math.prod(lengths), run
        self.views: list[Step] = []
        """Those that are needed. NumPy makes them after the loop, for nothing."""
        needed, own = set(needed), {name for task in tasks for name in task.step.targets}
        for task in reversed(tasks):
            if task.is_view and task.step.targets[0] in needed:
                self.views.insert(0, task.step)
                needed.update(task.step.operands)
        self.work = [task.step for task in tasks if not task.is_view]
        self.results = [name for step in self.work for name in step.targets if name in needed]
        read = [name for task in tasks for name in task.inputs if name not in own and name in run.arrays]
        self.operands = list(dict.fromkeys(read))
        self.instructions: dict[Instruction, int] = {}

    def repays_a_loop(self) -> bool:
        """Whether one can take it, and would be quicker than NumPy."""
        if not 0 < len(self.operands) <= MOST_OPERANDS or sum(not step.expected for step in self.work) > MOST_MASKS:
            return False
        return len(self.work) >= self._fewest_steps() or any(isinstance(step.function, Kernel) for step in self.work)

    def as_loop(self, constants: dict[str, Any]) -> list[Step]:
        """The steps that call its loop and take the results."""
        call, found = f"loop{len(constants)}", f"found{len(constants)}"
        constants[call] = self._loop()
        steps = [Step((found,), f"{call}({', '.join(self.operands)})", tuple(self.operands))]
        steps.append(Step((), f"{found} is not None", (found,)))
        for position, name in enumerate(self.results):
            is_number = isinstance(self.run.arrays[name], np.generic)  # as NumPy gives for most results without axes
            steps.append(Step((name,), f"{found}[{position}]{'[()]' * is_number}", (found,)))
        return steps + self.views

    def _fewest_steps(self) -> int:
        raise NotImplementedError

    def _loop(self) -> Callable[..., Any]:
        raise NotImplementedError

    def _entries(self, name: str, shape: Shape) -> Cells:
        """The cells of an operand or a result, broadcast to a shape."""
        raise NotImplementedError

    def _recipe(self, operands: Sequence[Operand]) -> Recipe:
        cells: dict[str, Cells] = {}
        masks: dict[bool, list[Value]] = {True: [], False: []}

        def cells_of(text: str, task: Task) -> Cells:
            if text == task.table:
                return np.array(Table(self.operands.index(text)))
            if text in self.operands:
                return self._entries(text, task.frame or self.run.arrays[text].shape)
            return cells[text] if text in cells else np.array(self.run.constant(text))

        for task in self.tasks:
            assert task.expand is not None
            found = np.asarray(task.expand(self._applying, *[cells_of(text, task) for text in task.inputs]), object)
            if task.step.targets:
                cells[task.step.targets[0]] = found.reshape(self.run.grid(self.run.result(task.step).shape))
            else:
                masks[task.step.expected].append(reduce(partial(self._added, operator.or_), found.flat))
        entries = {name: self._entries(name, self.run.arrays[name].shape) for name in self.results}
        stores = [pair for name in self.results for pair in zip(entries[name].flat, cells[name].flat, strict=True)]
        return Recipe(tuple(operands), tuple(self.instructions), tuple(stores), tuple(masks[True]), tuple(masks[False]))

    def _applying(self, operation: Callable[..., Any], count: int) -> np.ufunc:
        return np.frompyfunc(partial(self._added, operation), count, 1)

    def _added(self, operation: Callable[..., Any], *arguments: Value) -> int:
        return self.instructions.setdefault(Instruction(operation, arguments), len(self.instructions))


class AnyLength(Group):
    """Elementwise tasks of one shape. Their loop serves others, since it broadcasts its operands by copying them."""

    def __init__(self, tasks: Sequence[Task], lengths: Shape, run: Run, needed: set[str]) -> None:
        super().__init__(tasks, lengths, run, needed)
        # The results take the shape of the first.
        given = {name: run.arrays[name] for name in sorted(self.operands, key=lambda x: run.arrays[x].shape != lengths)}
        self.singles = [name for name, x in given.items() if x.size == 1 and not x.shape == lengths != ()]
        self.operands = [name for name in given if name not in self.singles] + self.singles
        self.is_ready = all(x.flags.c_contiguous and x.shape in (lengths, ()) for x in given.values())

    def repays_a_loop(self) -> bool:
        # The loop writes in C order, and a later sum over another order might round differently.
        return all(self.run.arrays[name].flags.c_contiguous for name in self.results) and super().repays_a_loop()

    def _fewest_steps(self) -> int:
        return 2 if self.size >= LONG else 2 + len(self.results) + (0 if self.is_ready else ARRANGING)

    def _entries(self, name: str, shape: Shape) -> Cells:
        return np.array(Entry([*self.operands, *self.results].index(name), (0 if name in self.singles else 1,)))

    def _loop(self) -> Callable[..., Any]:
        shapes = [() if name in self.singles else (None,) * len(self.lengths) for name in self.operands]
        operands = [
            Operand(self.run.arrays[name].dtype, shape) for name, shape in zip(self.operands, shapes, strict=True)
        ]
        recipe = self._recipe(operands)._replace(width=FEW if self.size >= FEW else 1)
        loop = Loop(recipe, range(LONG, 2**63) if self.size >= LONG else range(1, LONG))
        return loop if self.is_ready else loop.arranging


class OneLayout(Group):
    """Its loop is written for the shapes and strides of this run, and so copies nothing."""

    def _fewest_steps(self) -> int:
        return 1 if self.size >= LONG else 2 + len(self.results)

    def _strides(self, name: str, shape: Shape) -> tuple[int, ...]:
        x = np.broadcast_to(self.run.arrays[name], shape)
        return tuple([stride // x.itemsize * (length > 1) for length, stride in zip(shape, x.strides, strict=True)])

    @cached_property
    def levels(self) -> list[list[int]]:
        """The long axes that each level of the loop runs over: as many at once as lie evenly in every array."""
        shapes = [(text, task.frame) for task in self.tasks for text in task.inputs if text != task.table]
        every = set()
        for name, frame in [*shapes, *[(name, None) for name in self.results]]:
            if name in self.operands or name in self.results:
                shape = frame or self.run.arrays[name].shape
                every.add(tuple([self._strides(name, shape)[axis] for axis in self.run.long_axes(shape)]))
        levels: list[list[int]] = []
        for axis in sorted(range(len(self.lengths)), key=lambda axis: -max(abs(one[axis]) for one in every)):
            if levels and all(one[levels[-1][-1]] == one[axis] * self.lengths[axis] for one in every):
                levels[-1].append(axis)
            else:
                levels.append([axis])
        return levels

    def _entries(self, name: str, shape: Shape) -> Cells:
        strides, long = self._strides(name, shape), self.run.long_axes(shape)
        by_level = tuple([strides[long[level[-1]]] for level in self.levels]) or (0,)
        offsets = sum(map(operator.mul, np.indices(self.run.grid(shape), sparse=True), strides))
        entry = partial(Entry, [*self.operands, *self.results].index(name), by_level)
        return np.asarray(np.frompyfunc(entry, 1, 1)(offsets))

    def _loop(self) -> Callable[..., Any]:
        arrays = {name: self.run.arrays[name] for name in (*self.operands, *self.results)}
        layouts = [Operand(x.dtype, x.shape, self._strides(name, x.shape)) for name, x in arrays.items()]
        recipe = self._recipe(layouts[: len(self.operands)])
        lengths = tuple([math.prod([self.lengths[axis] for axis in level]) for level in self.levels]) or (1,)
        # Unrolled cells already fill the registers, and a short level should not be run over twice.
        is_wide = len(recipe.instructions) <= len(self.tasks) and (lengths[-1] % FEW == 0 or lengths[-1] > 4 * FEW)
        width = FEW if is_wide else min(FEW // 2, lengths[-1])
        return FixedLoop(recipe._replace(lengths=lengths, width=width), layouts[len(self.operands) :])
