"""The steps of a recording, and the Python function that they spell."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np


class Step(NamedTuple):
    targets: tuple[str, ...]
    """A guard has none."""
    expression: str
    operands: tuple[str, ...]
    """The names of the arrays that it reads."""
    function: Any = None
    arguments: tuple[str, ...] = ()
    """The expression is `function` of these."""
    expected: bool = True
    """What a guard must give."""

    @property
    def line(self) -> str:
        if self.targets:
            return f"{', '.join(self.targets)} = {self.expression}"
        return f"if {'not ' if self.expected else ''}({self.expression}): return None"


class Ending(NamedTuple):
    """What is returned."""

    expression: str
    needed: set[str]


def all_of(mask: np.ndarray) -> bool:
    return bool(np.count_nonzero(mask) == mask.size)


def none_of(mask: np.ndarray) -> bool:
    return not np.count_nonzero(mask)


def needed_by(steps: Sequence[Step], ending: Ending) -> tuple[list[Step], set[str]]:
    """The guards, the steps that they or the ending need, and every name that is read."""
    needed, kept = set(ending.needed), []
    for step in reversed(steps):
        if not step.targets or not needed.isdisjoint(step.targets):
            kept.append(step)
            needed.update(step.operands)
    return kept[::-1], needed


def as_function(
    inputs: Sequence[str], steps: Sequence[Step], ending: Ending, constants: dict[str, Any]
) -> Callable[..., Any]:
    """It returns None if a guard fails."""
    needed, lines = set(ending.needed), [f"return {ending.expression}"]
    own = {name for step in steps for name in step.targets}
    for step in reversed(steps):
        # An array that is freed at once leaves its memory, still in the cache, to the next.
        lines += [f"del {name}" for name in dict.fromkeys(step.operands) if name not in needed and name in own]
        lines.append(step.line)
        needed.update(step.operands)
    body, scope = "".join(f"    {line}\n" for line in reversed(lines)), dict(constants)
    exec(compile(f"def replay({', '.join(inputs)}):\n{body}", "<recorded formula>", "exec"), scope)
    has_only_loops = all(step.function is None for step in steps)  # which never warn
    return scope["replay"] if has_only_loops else np.errstate(all="ignore")(scope["replay"])


def values_of(
    inputs: Sequence[str], steps: Sequence[Step], constants: dict[str, Any], arrays: Sequence[Any]
) -> dict[str, Any]:
    """Every input and result of one run by its name, or none if a guard fails."""
    names = [*inputs, *[name for step in steps for name in step.targets]]
    everything = as_function(inputs, steps, Ending(f"[{', '.join(names)}]", set(names)), constants)
    return dict(zip(names, everything(*arrays) or (), strict=False))
