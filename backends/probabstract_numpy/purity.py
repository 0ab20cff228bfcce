"""Finding everything that a user's function reads besides its arguments, by reading its bytecode.

Only what is known to be harmless passes: numbers, small NumPy arrays, our own formulas and objects, and functions made
of the same. Whatever could have an effect, or change unseen, is `Impure`.
"""

import builtins
import dis
import math
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from probabstract.parameters import Parameterized, constraints
from probabstract.parameters.methods import era
from probabstract.random import Key

LARGEST, LONGEST = 2**14, 2**10
"""Elements of an array, and of one axis, past which Python's share of a call has faded."""
_CONSTANTS = {bool, int, float, str, type(None), np.bool_, np.int32, np.int64, np.float32, np.float64}
_BUILT_IN = (abs, all, any, dict, enumerate, float, int, len, list, map, max, min, pow, range, sum, tuple, zip)
_PUBLIC = ("ops", "special", "random", "bijectors", "distributions", "kernels", "gp")
_WITH_STATE = {"set_seed", "routine", "for_constraint", "register_constraint", "register_kl"}
_OF_ATTRIBUTES = ("LOAD_ATTR", "LOAD_METHOD")


class Impure(Exception):
    """The function may do more than compute its result from what can be watched."""


def is_small(x: Any) -> bool:
    return math.prod(x.shape) <= LARGEST and all(length <= LONGEST for length in x.shape)


class Reads:
    """What a function, and the constants among its arguments, depend on."""

    def __init__(self, function: Callable[..., Any], arguments: Any, also_allowed: Iterable[Any] = ()) -> None:
        self.watched: list[tuple[Callable[[], Any], Any]] = [(partial(getattr, era, "token"), era.token)]
        self.arrays: list[tuple[np.ndarray, Any]] = []
        self.seen: dict[int, Any] = {id(value): value for value in also_allowed}
        self._admit(function)
        self._admit_argument(arguments)

    def are_unchanged(self) -> bool:
        return all(read() is value for read, value in self.watched) and all(
            _contents(x) == contents for x, contents in self.arrays
        )

    def _watch(self, read: Callable[..., Any], *arguments: Any) -> Any:
        self.watched.append((partial(read, *arguments), value := read(*arguments)))
        return value

    def _admit_argument(self, tree: Any) -> None:
        """Lists and dicts are harmless here, since each call builds its own."""
        if type(tree) in (dict, list, tuple):
            for child in [*tree, *tree.values()] if type(tree) is dict else tree:
                self._admit_argument(child)
        else:
            self._admit(tree)

    def _admit(self, value: Any) -> None:
        if type(value) in _CONSTANTS or id(value) in self.seen or _is_a_formula(value) or _is_a_constraint(value):
            return
        self.seen[id(value)] = value
        if type(value) is np.ndarray and value.dtype.kind in "bif" and is_small(value):
            self.arrays.append((value, _contents(value)))
        elif type(value) is tuple:
            for item in value:
                self._admit(item)
        elif type(value) is Key or (isinstance(value, Parameterized) and value._is_fusable()):
            for name in ["words"] if isinstance(value, Key) else value.table:
                self._admit(self._watch(vars(value).get, name))
        elif type(value) is FunctionType and value.__globals__["__name__"] == "probabstract.ops.transforms":
            self._admit(getattr(value, "__wrapped__", Impure))
        elif type(value) is FunctionType and not vars(value) and not value.__kwdefaults__:
            self._admit(self._watch(getattr, value, "__defaults__"))
            self._admit_code(self._watch(getattr, value, "__code__"), value)
        else:
            raise Impure(type(value))

    def _admit_code(self, code: CodeType, function: FunctionType) -> None:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        value = None
        for step in _instructions(code):
            name = step.argval
            if isinstance(value, ModuleType) and step.opname in _OF_ATTRIBUTES:
                getattr(value, name, None)  # which may import it
                value = self._watch(vars(value).get, name, Impure)
                continue
            self._admit(value)  # a module that is passed around cannot be followed, and fails here
            value = None
            if step.opname == "LOAD_GLOBAL":
                value = self._watch(function.__globals__.get, name, getattr(builtins, name, Impure))
            elif step.opname == "LOAD_DEREF" and name in cells:
                value = self._watch(_held_by, cells[name])
            elif _may_have_effects(step) or (step.opname.endswith("_DEREF") and name in cells):
                raise Impure(step.opname)


def is_pure(function: Callable[..., Any], arguments: Any, also_allowed: Iterable[Any]) -> bool:
    try:
        Reads(function, arguments, also_allowed)
    except Impure:
        return False
    return True


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """With those of the functions and comprehensions inside."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _may_have_effects(step: dis.Instruction) -> bool:
    """Imports, stores outside the function, `+=` and its like, and handlers, which would catch a recording's errors."""
    if step.opname in _OF_ATTRIBUTES:
        return step.argval.startswith("_")
    is_in_place = step.opname == "BINARY_OP" and step.argrepr.endswith("=")
    return step.opcode in dis.hasname or is_in_place or step.opname == "PUSH_EXC_INFO"


def _is_a_formula(value: Any) -> bool:
    if not callable(value):
        return False
    homes = [math, *filter(None, [sys.modules.get(f"probabstract.{module}") for module in _PUBLIC])]
    public = [one for home in homes for name, one in vars(home).items() if name[0] != "_" and name not in _WITH_STATE]
    ufuncs = [vars(np).get(value.__name__)] if type(value) is np.ufunc else []  # NumPy's own, and not one of a user's
    return any(value is one for one in (*_BUILT_IN, *public, *ufuncs))


def _is_a_constraint(value: Any) -> bool:
    """One of ours, or one of their classes."""
    is_of_the_kind = issubclass(value if isinstance(value, type) else type(value), constraints.Constraint)
    return is_of_the_kind and any(value is one for one in vars(constraints).values())


def _held_by(cell: Any) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # it is empty
        return Impure


def _contents(x: np.ndarray) -> Any:
    return x.shape, x.dtype, x.tobytes()
