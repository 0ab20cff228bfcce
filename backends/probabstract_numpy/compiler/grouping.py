"""Gathering the elementwise steps of a recording into as few loops as their order allows."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from probabstract.plugin import Shape
from probabstract_numpy.compiler.loops import MOST_MASKS, MOST_OPERANDS, Constant, Instruction, Loop, Recipe
from probabstract_numpy.compiler.operations import operation_for
from probabstract_numpy.fusing import WRITTEN_OUT
from probabstract_numpy.long_arrays import LONG, SHORT_FORMS
from probabstract_numpy.programs import FEW
from probabstract_numpy.steps import Ending, Step

ARRANGING = 10
"""Broadcasting or copying a loop's operands takes as long as this many of NumPy's operations on a few elements."""


class Task(NamedTuple):
    step: Step
    operation: Any = None
    shape: Shape | None = None
    """Only tasks of one shape share a loop. It is None for those that are left to NumPy."""


def with_loops(steps: Sequence[Step], ending: Ending, values: dict[str, Any], constants: dict[str, Any]) -> list[Step]:
    """Steps that do the same for inputs like those of one run, whose `values` are given. Loops join the constants."""
    scope = constants | values
    tasks = [_task(step, scope) for step in steps]
    groups: dict[tuple[int, Shape | None], list[Task]] = {}
    for turn, task in sorted(zip(_turns(tasks), tasks, strict=True), key=lambda pair: pair[0]):
        groups.setdefault((turn, task.shape), []).append(task)
    needed = set(ending.needed)
    result: list[Step] = []
    for group in reversed(groups.values()):
        result[:0] = _as_loop(group, needed, scope, constants) or [task.step for task in group]
        needed.update(name for task in group for name in task.step.operands)
    return result


def _task(step: Step, scope: dict[str, Any]) -> Task:
    operation = operation_for(step.function, [eval(text, scope) for text in step.arguments])
    if operation is None or all(_is_constant(name, scope) for name in step.operands):
        return Task(step)
    result = scope[(step.targets or step.operands)[0]]
    # A loop writes in C order, and a later sum over another order might round differently.
    return Task(step, operation, result.shape) if result.flags.c_contiguous or not step.targets else Task(step)


def _is_constant(text: str, scope: dict[str, Any]) -> bool:
    return text[0] not in "xtg" and not getattr(scope.get(text), "ndim", 0)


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
    groups, deadlines = (
        {(turn, task.shape) for turn, task in zip(turns, tasks, strict=True)},
        [max(turns, default=0)] * len(tasks),
    )
    for position, task in reversed(list(enumerate(tasks))):
        turns[position] = next(turn for turn in range(deadlines[position], -1, -1) if (turn, task.shape) in groups)
        for one in sources[position]:
            deadlines[one] = min(deadlines[one], turns[position] - (tasks[one].shape != task.shape))
    return turns


def _as_loop(group: Sequence[Task], needed: set[str], scope: dict[str, Any], constants: dict[str, Any]) -> list[Step]:
    """The steps that call the group's loop, or none if NumPy is as quick."""
    shape, steps = group[0].shape, [task.step for task in group]
    if shape is None:
        return []
    own = [step.targets[0] if step.targets else f"guard {position}" for position, step in enumerate(steps)]
    read = dict.fromkeys(name for step in steps for name in step.operands)
    given = [name for name in read if name not in own and not _is_constant(name, scope)]
    results, size = [name for name in own if name in needed], math.prod(shape)
    is_ready = all(scope[name].flags.c_contiguous and scope[name].shape in (shape, ()) for name in given)
    count = sum(2 * ARRANGING if step.function in WRITTEN_OUT else 1 for step in steps)
    if count < (2 if size >= LONG else 2 + len(results) + (0 if is_ready else ARRANGING)):
        return []
    if len(given) > MOST_OPERANDS or sum(not step.expected for step in steps) > MOST_MASKS:
        return []
    given.sort(key=lambda name: scope[name].shape != shape)  # the results take the shape of the first
    arrays = [name for name in given if scope[name].size > 1 or scope[name].shape == shape != ()]
    singles = [name for name in given if name not in arrays]
    number = {name: position for position, name in enumerate([*arrays, *singles, *own])}

    def argument(text: str) -> int | Constant:
        if text in number:
            return number[text]
        value = eval(text, scope)
        value = value[()] if isinstance(value, np.ndarray) else value
        return Constant(value, repr(value))

    guards = [(number[name], step.expected) for name, step in zip(own, steps, strict=True) if not step.targets]
    recipe = Recipe(
        ndim=len(shape),
        arrays=tuple([scope[name].dtype for name in arrays]),
        singles=tuple([scope[name].dtype for name in singles]),
        instructions=tuple([Instruction(task.operation, tuple(map(argument, task.step.arguments))) for task in group]),
        results=tuple([number[name] for name in results]),
        never=tuple([mask for mask, expected in guards if expected]),
        somewhere=tuple([mask for mask, expected in guards if not expected]),
        width=FEW if size >= FEW else 1,
    )
    loop, found = f"loop{len(constants)}", f"found{len(constants)}"
    compiled = Loop(recipe, range(LONG, 2**63) if size >= LONG else range(1, LONG))
    constants[loop] = compiled if is_ready else compiled.arranging
    # NumPy gives a number, not an array, for most results without axes.
    ends = ["[()]" if isinstance(scope[name], np.generic) else "" for name in results]
    return [
        Step((found,), f"{loop}({', '.join(arrays + singles)})", tuple(given)),
        Step((), f"{found} is not None", (found,)),
        *[Step((name,), f"{found}[{position}]{ends[position]}", (found,)) for position, name in enumerate(results)],
    ]
