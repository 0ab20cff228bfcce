"""Telling whether a model's function is still the one that was compiled.

Compiled code holds the values that a function read from its closure and its module. In a notebook those are often the
data, and they change between runs while the function stays the same object.
"""

import dis
import hashlib
import inspect
from collections.abc import Callable, Iterator
from functools import partial
from types import CodeType
from typing import Any

import numpy as np

from probabstract.runtime import trees
from probabstract.runtime.arrays import is_array, to_numpy


def _names(code: CodeType, prefix: str) -> Iterator[str]:
    """The outer variables that `code`, or a function inside it, loads or stores."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in (f"{prefix}_GLOBAL", f"{prefix}_DEREF"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant, prefix)


def _read_by(function: Any) -> list[Any]:
    if isinstance(function, partial):
        return [function.func, *function.args, *function.keywords.values()]
    if inspect.ismethod(function):
        return [function.__func__, function.__self__]
    if not inspect.isfunction(function):
        return (
            [vars(function)]
            if hasattr(function, "__dict__") and not inspect.ismodule(function) and not inspect.isclass(function)
            else []
        )
    code = function.__code__
    outer = {**function.__globals__, **inspect.getclosurevars(function).nonlocals}
    names = sorted(set(_names(code, "LOAD")) - set(_names(code, "STORE")))
    return [code, function.__defaults__, *[outer[name] for name in names if name in outer]]


def _marks(value: Any, module: str, seen: set[int], is_nested: bool = False) -> Iterator[Any]:
    if isinstance(value, (int, float, str, CodeType)):
        # Integers inside containers are left out: they are more often the function's own tallies than its input.
        yield None if is_nested and isinstance(value, int) else value
    elif is_array(value) or hasattr(value, "columns"):
        array = to_numpy(value) if is_array(value) else np.asarray(value.to_csv())
        yield array.shape, hashlib.sha1(array.tobytes()).digest()
    elif id(value) not in seen:
        seen.add(id(value))
        if isinstance(value, (trees.Node, dict, tuple, list)):
            for leaf in value if isinstance(value, list) else trees.flatten(value)[0]:
                yield from filter(None, _marks(leaf, module, seen, is_nested=not isinstance(value, tuple)))
        elif isinstance(value, partial) or getattr(value, "__module__", None) == module:
            for read in _read_by(value):
                yield from _marks(read, module, seen)
        else:
            yield id(value)


class Fingerprinted:
    """A function that equals another only if it is the same one and reads the same values."""

    def __init__(self, function: Callable[..., Any]) -> None:
        module = getattr(getattr(function, "func", function), "__module__", "")
        self.function, self.marks = function, (function, *_marks(function, module, set()))

    def __hash__(self) -> int:
        return hash(self.marks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fingerprinted) and self.marks == other.marks
