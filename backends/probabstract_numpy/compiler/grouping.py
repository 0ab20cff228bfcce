"""Gathering the steps of a recording into as few loops as their order allows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from probabstract.plugin import Shape
from probabstract_numpy.compiler.groups import AnyLength, OneLayout
from probabstract_numpy.compiler.unrolling import Run, Task
from probabstract_numpy.kernels import Kernel
from probabstract_numpy.long_arrays import SHORT_FORMS, horner
from probabstract_numpy.steps import Ending, Step, needed_by

UNROLLINGS = (48, 4, 1)
"""The most cells for one array. The first is taken that keeps what unrolling adds within `MOST_INSTRUCTIONS`."""
MOST_INSTRUCTIONS = 3000
"""They take a quarter of a second to compile."""


def _instructions(step: Step) -> int:
    """About how many it takes for each cell."""
    return 200 if isinstance(step.function, Kernel) else 40 if step.function in (*SHORT_FORMS, horner) else 1


def with_loops(
    steps: Sequence[Step], ending: Ending, values: dict[str, Any], constants: dict[str, Any], is_fixed: bool
) -> list[Step]:
    """Steps that do the same as in one run, whose `values` are given. Their loops join the constants.

    They take inputs of the same kind, or if `is_fixed` only those with the same shapes and strides.
    """
    for most in UNROLLINGS if is_fixed else [0]:
        run = Run(values, constants, most)
        cells = [(step, math.prod(run.grid(run.result(step).shape))) for step in steps if step.targets]
        if sum([(count - 1) * _instructions(step) for step, count in cells]) <= MOST_INSTRUCTIONS:
            break
    tasks = [run.task(step) for step in steps]
    groups: dict[tuple[int, Shape | None], list[Task]] = {}
    for turn, task in sorted(zip(_turns(tasks), tasks, strict=True), key=lambda pair: pair[0]):
        groups.setdefault((turn, task.lengths), []).append(task)
    needed = set(ending.needed)
    result: list[Step] = []
    for (_, lengths), tasks in reversed(groups.items()):
        group = None if lengths is None else (OneLayout if is_fixed else AnyLength)(tasks, lengths, run, needed)
        result[:0] = group.as_loop(constants) if group and group.repays_a_loop() else [task.step for task in tasks]
        needed.update(name for task in tasks for name in task.step.operands)
    return needed_by(result, ending)[0]


def _turns(tasks: Sequence[Task]) -> list[int]:
    """When each task runs. One that waits for a task that cannot share its loop takes a later turn."""
    maker = {name: position for position, task in enumerate(tasks) for name in task.step.targets}
    sources: list[list[tuple[int, bool]]] = []
    guards: list[int] = []
    harmless = {*SHORT_FORMS, np.reshape, np.transpose, np.broadcast_to}
    turns: list[int] = []
    for position, task in enumerate(tasks):
        # Arithmetic is harmless on any values, but anything else may rely on the guards before it.
        step, function = task.step, task.step.function
        is_harmless = task.lengths is not None or isinstance(function, np.ufunc) or function in harmless
        awaited = [guard for guard in guards if not is_harmless or tasks[guard].lengths is None]
        awaited += [maker[name] for name in step.operands if name in maker]
        sources.append([(i, tasks[i].lengths != task.lengths or task.table in tasks[i].step.targets) for i in awaited])
        turns.append(max([turns[i] + is_apart for i, is_apart in sources[-1]], default=0))
        guards += [] if step.targets else [position]

    # Each then moves to the last group that is soon enough, which empties some and keeps results out of memory.
    groups = {(turn, task.lengths) for turn, task in zip(turns, tasks, strict=True)}
    deadlines = [max(turns, default=0)] * len(tasks)
    for position, task in reversed(list(enumerate(tasks))):
        turns[position] = next(turn for turn in range(deadlines[position], -1, -1) if (turn, task.lengths) in groups)
        for i, is_apart in sources[position]:
            deadlines[i] = min(deadlines[i], turns[position] - is_apart)
    return turns
