"""Gathering the elementwise steps of a recording into as few loops as their order allows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from probabstract.plugin import Shape
from probabstract_numpy.compiler.loops import MOST_MASKS, MOST_OPERANDS, Loop
from probabstract_numpy.compiler.operations import operation_for
from probabstract_numpy.compiler.recipes import Constant, Instruction, Recipe
from probabstract_numpy.long_arrays import LONG, SHORT_FORMS
from probabstract_numpy.programs import FEW
from probabstract_numpy.random_bits import WRITTEN_OUT
from probabstract_numpy.steps import Ending, Step

ARRANGING = 10
"""Broadcasting or copying a loop's operands takes as long as this many of NumPy's operations on a few elements."""


class Task(NamedTuple):
    step: Step
    operation: Any = None
    shape: Shape | None = None
    """Only tasks of one shape share a loop. It is None for those that are left to NumPy."""


class Run:
    """One run of a recording, which shows the shape and dtype of everything in it."""

    def __init__(self, values: dict[str, Any], constants: dict[str, Any]) -> None:
        self.scope = constants | values
        self.arrays = {
            name: x for name, x in self.scope.items() if name in values or (type(x) is np.ndarray and x.ndim)
        }
        """What a loop takes as operands. Other constants are written into its code."""

    def task(self, step: Step) -> Task:
        operation = operation_for(step.function, [eval(text, self.scope) for text in step.arguments])
        if operation is None or self.arrays.keys().isdisjoint(step.operands):
            return Task(step)
        result = self.scope[(step.targets or step.operands)[0]]
        # A loop writes in C order, and a later sum over another order might round differently.
        return Task(step, operation, result.shape) if result.flags.c_contiguous or not step.targets else Task(step)

    def constant(self, text: str) -> Constant:
        value = eval(text, self.scope)
        value = value[()] if isinstance(value, np.ndarray) else value
        return Constant(value, repr(value))


def with_loops(steps: Sequence[Step], ending: Ending, values: dict[str, Any], constants: dict[str, Any]) -> list[Step]:
    """Steps that do the same for inputs like those of one run, whose `values` are given. Loops join the constants."""
    run = Run(values, constants)
    tasks = [run.task(step) for step in steps]
    groups: dict[tuple[int, Shape | None], list[Task]] = {}
    for turn, task in sorted(zip(_turns(tasks), tasks, strict=True), key=lambda pair: pair[0]):
        groups.setdefault((turn, task.shape), []).append(task)
    needed = set(ending.needed)
    result: list[Step] = []
    for (_, shape), tasks in reversed(groups.items()):
        group = None if shape is None else Group(tasks, shape, run, needed)
        result[:0] = group.as_loop(constants) if group and group.repays_a_loop() else [task.step for task in tasks]
        needed.update(name for task in tasks for name in task.step.operands)
    return result


def _turns(tasks: Sequence[Task]) -> list[int]:
    """When each task runs. One that waits for a task of another shape takes a later turn."""
    maker = {name: position for position, task in enumerate(tasks) for name in task.step.targets}
    sources: list[list[int]] = []
    guards: list[int] = []
    turns: list[int] = []
    for position, (step, _, shape) in enumerate(tasks):
        # Arithmetic is harmless on any values, but anything else may rely on the guards before it.
        is_harmless = shape is not None or isinstance(step.function, np.ufunc) or step.function in SHORT_FORMS
        awaited = [guard for guard in guards if not is_harmless or tasks[guard].shape is None]
        sources.append([maker[name] for name in step.operands if name in maker] + awaited)
        turns.append(max([turns[one] + (tasks[one].shape != shape) for one in sources[-1]], default=0))
        guards += [] if step.targets else [position]

    # Each then moves to the last group that is soon enough, which empties some and keeps results out of memory.
    groups = {(turn, task.shape) for turn, task in zip(turns, tasks, strict=True)}
    deadlines = [max(turns, default=0)] * len(tasks)
    for position, task in reversed(list(enumerate(tasks))):
        turns[position] = next(turn for turn in range(deadlines[position], -1, -1) if (turn, task.shape) in groups)
        for one in sources[position]:
            deadlines[one] = min(deadlines[one], turns[position] - (tasks[one].shape != task.shape))
    return turns


class Group:
    """Tasks of one shape that can run together, and of whose results later steps need some."""

    def __init__(self, tasks: Sequence[Task], shape: Shape, run: Run, needed: set[str]) -> None:
        self.tasks, self.shape, self.size, self.run = tasks, shape, math.prod(shape), run
        self.own = [(task.step.targets or [f"guard {position}"])[0] for position, task in enumerate(tasks)]
        self.results = [name for name in self.own if name in needed]
        read = [name for task in tasks for name in task.step.operands if name not in self.own and name in run.arrays]
        # The results take the shape of the first.
        given = {name: run.arrays[name] for name in sorted(read, key=lambda name: run.arrays[name].shape != shape)}
        self.arrays = [name for name, x in given.items() if x.size > 1 or x.shape == shape != ()]
        self.operands = self.arrays + [name for name in given if name not in self.arrays]
        self.is_ready = all(x.flags.c_contiguous and x.shape in (shape, ()) for x in given.values())

    def repays_a_loop(self) -> bool:
        """Whether one can take it, and would be quicker than NumPy."""
        steps = [task.step for task in self.tasks]
        if len(self.operands) > MOST_OPERANDS or sum(not step.expected for step in steps) > MOST_MASKS:
            return False
        overhead = 0 if self.size >= LONG else len(self.results) + (0 if self.is_ready else ARRANGING)
        return len(steps) >= 2 + overhead or any(step.function in WRITTEN_OUT for step in steps)

    def recipe(self) -> Recipe:
        number = {name: position for position, name in enumerate(self.operands + self.own)}
        dtypes = tuple([self.run.arrays[name].dtype for name in self.operands])
        guards = {number[name]: step for name, (step, *_) in zip(self.own, self.tasks, strict=True) if not step.targets}

        def instruction(task: Task) -> Instruction:
            arguments = [number[text] if text in number else self.run.constant(text) for text in task.step.arguments]
            return Instruction(task.operation, tuple(arguments))

        return Recipe(
            ndim=len(self.shape),
            arrays=dtypes[: len(self.arrays)],
            singles=dtypes[len(self.arrays) :],
            instructions=tuple(map(instruction, self.tasks)),
            results=tuple([number[name] for name in self.results]),
            never=tuple([mask for mask, guard in guards.items() if guard.expected]),
            somewhere=tuple([mask for mask, guard in guards.items() if not guard.expected]),
            width=FEW if self.size >= FEW else 1,
        )

    def as_loop(self, constants: dict[str, Any]) -> list[Step]:
        """The steps that call its loop and take the results."""
        loop = Loop(self.recipe(), range(LONG, 2**63) if self.size >= LONG else range(1, LONG))
        call, found = f"loop{len(constants)}", f"found{len(constants)}"
        constants[call] = loop if self.is_ready else loop.arranging
        steps = [Step((found,), f"{call}({', '.join(self.operands)})", tuple(self.operands))]
        steps.append(Step((), f"{found} is not None", (found,)))
        for position, name in enumerate(self.results):
            is_number = isinstance(self.run.arrays[name], np.generic)  # as NumPy gives for most results without axes
            steps.append(Step((name,), f"{found}[{position}]{'[()]' * is_number}", (found,)))
        return steps
