"""Recording what a formula does to NumPy arrays, as lines of Python that can run again without the formula.

A `Recorded` array holds real values, so the formula runs as it always does. Whatever the formula concludes from those
values becomes a guard, and the lines give up when one fails. Any use that is not noted here raises `Unrecordable`, so
no value can slip into the lines as a constant.
"""

import operator
from collections.abc import Callable, Container, Sequence
from functools import partial, wraps
from typing import Any

import numpy as np
from autograd.extend import VSpace
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.numpy.numpy_vspaces import ArrayVSpace

from probabstract.runtime.arrays import StandIn
from probabstract_numpy import long_arrays
from probabstract_numpy.programs import Program
from probabstract_numpy.steps import Ending, Step, all_of, needed_by, none_of

MOST_STEPS = 3000
LARGEST_CONSTANT = 2**16
LARGEST_PASS = 2**19
"""A tape holds every intermediate result, and knows nothing of blocks, so it leaves long passes to the formula."""
ARRAYS: Any = (np.ndarray, np.generic)


class Unrecordable(Exception):
    """The formula did something that lines could not repeat for other values."""


class Tape:
    """The steps so far. With a `length`, each must treat the elements of arrays of that length one by one.

    A tape that `speculates` guesses that a mask which is all one way will stay so, and drops the side not taken.
    """

    def __init__(self, length: int | None, speculates: bool, largest_pass: int = LARGEST_PASS) -> None:
        self.length, self.speculates, self.largest_pass = length, speculates, largest_pass
        self.inputs: list[str] = []
        self.keys: set[str] = set()
        """The inputs that are not spread."""
        self.steps: list[Step] = []
        self.constants: dict[str, Any] = {}
        self.positions: Recorded | None = None
        """The input that numbers the elements of a draw."""
        self.results: dict[str, Any] = {}
        """By expression, so that no step is taken twice."""
        self.largest = 0
        """The most elements that a step has made."""

    def input(self, value: np.ndarray, is_spread: bool = False) -> "Recorded":
        self.inputs.append(f"x{len(self.inputs)}")
        self.keys.update([] if is_spread else self.inputs[-1:])
        return Recorded(self, self.inputs[-1], value, is_spread)

    def pull_back(self, function: Callable[[Any], Any], result: "Recorded") -> Ending:
        """Take off the tape the steps from a cotangent of `result` to gradients, as a program of their own."""
        count, cotangent = len(self.steps), Recorded(self, "g", np.ones_like(result.value), result.is_spread)
        try:
            gradients, steps = [self.operand(x) for x in function(cotangent)], self.steps[count:]
        finally:
            self.rewind(count)
        fresh = {name for step in steps for name in step.targets}
        ending = Ending(handed_over(gradients, fresh), {x.name for x in gradients})
        kept = sorted(needed_by(steps, ending)[1] - {"g", *fresh, *self.constants})
        backward = Program([*kept, "g"], steps, ending, self.constants, self._size())
        return Ending(f"{self._named(partial)}({', '.join([self._named(backward), *kept])})", set(kept))

    def rewind(self, count: int) -> None:
        del self.steps[count:]
        self.results = dict(list(self.results.items())[:count])

    def record(
        self, function: Callable[..., Any], arguments: Sequence[Any], pointwise: bool, form: str | None = None
    ) -> Any:
        """`function(*arguments)`. A boolean that it gives is a conclusion, and becomes a guard."""
        operands: list[Recorded] = []
        texts, values = zip(*[self._spelt(argument, operands) for argument in arguments], strict=True)
        expression = form.format(*texts) if form else f"{self._named(function)}({', '.join(texts)})"
        if expression in self.results:
            return self.results[expression]
        is_spread = any(x.is_spread for x in operands)
        if len(self.steps) > MOST_STEPS or (is_spread and not (pointwise and all(x.fits_each for x in operands))):
            raise Unrecordable(expression)
        result, names = function(*values), tuple([x.name for x in operands])
        if type(result) is bool:
            self.steps.append(Step((), expression, names, function, texts, result))
        else:
            arrays = result if isinstance(result, tuple) else (result,)
            if not all(isinstance(x, ARRAYS) and (not is_spread or x.shape == (self.length,)) for x in arrays):
                raise Unrecordable(expression)
            is_new = (
                isinstance(function, np.ufunc) or function in _GIVE_NEW_ARRAYS or function in long_arrays.SHORT_FORMS
            )
            self.largest = max(self.largest, arrays[0].size)
            if is_new and not is_spread and arrays[0].size > self.largest_pass:
                raise Unrecordable(expression)
            targets = tuple([f"t{len(self.steps)}_{position}" for position in range(len(arrays))])
            unpacking = "[0]" if isinstance(result, tuple) and len(arrays) == 1 else ""
            self.steps.append(Step(targets, expression + unpacking, names, function, texts))
            noted = [Recorded(self, name, x, is_spread, is_new) for name, x in zip(targets, arrays, strict=True)]
            result = tuple(noted) if isinstance(result, tuple) else noted[0]
        self.results[expression] = result
        return result

    def operand(self, x: Any) -> "Recorded":
        """An array that the formula computed from its arguments, or made from nothing."""
        if type(x) is Recorded and x.tape is self:
            return x
        if not isinstance(x, ARRAYS) or (x.size > LARGEST_CONSTANT and x.shape != (self.length,)):
            raise Unrecordable(f"a constant of the type {type(x)}")
        if x.shape != (self.length,):
            return Recorded(self, self._named(x), x, False)
        if x[:1].tobytes() * x.size == x.tobytes():
            return Recorded(self, self._named(np.array(x[0])), x, True)
        if self.positions is None or x.dtype != np.int32 or (x != np.arange(x.size)).any():
            raise Unrecordable("a constant that depends on the length")
        return self.positions

    def _spelt(self, argument: Any, operands: list["Recorded"]) -> tuple[str, Any]:
        """An argument's text and its value."""
        if isinstance(argument, (Recorded, ArrayBox, *ARRAYS)):
            operands.append(self.operand(argument))
            return operands[-1].name, operands[-1].value
        if isinstance(argument, (tuple, list)):
            parts = [self._spelt(one, operands) for one in argument]
            inside = "".join(f"{text}, " for text, _ in parts)
            values = [value for _, value in parts]
            return (f"[{inside}]", values) if isinstance(argument, list) else (f"({inside})", tuple(values))
        if isinstance(argument, slice) and any(isinstance(end, Recorded) for end in (argument.start, argument.stop)):
            raise Unrecordable("a slice whose length is computed")
        return repr(argument) if type(argument) in (int, bool, type(None)) else self._named(argument), argument

    def _named(self, constant: Any) -> str:
        """Equal numbers and equal slices share a name, so that steps with them are seen to repeat."""
        if isinstance(constant, ARRAYS) and not constant.ndim:
            name = f"c_{constant.dtype}_{constant.tobytes().hex()}"
        else:
            name = f"c_{repr(constant).encode().hex()}" if type(constant) is slice else f"c{id(constant)}"
        self.constants.setdefault(name, constant)
        return name

    def program(self, ending: Ending) -> Program:
        return Program(self.inputs, self.steps, ending, self.constants, self._size(), self.keys)

    def _size(self) -> int | None:
        return None if self.length else self.largest


def handed_over(arrays: Sequence["Recorded"], spare: Container[str]) -> str:
    """A list of the arrays that shares no memory with anything else. Only those named in `spare` may go uncopied."""
    names = [x.name for x in arrays]
    is_spare = [x.is_new and x.name in spare and names.count(x.name) == 1 for x in arrays]
    return f"[{', '.join(name if free else f'{name}.copy()' for name, free in zip(names, is_spare, strict=True))}]"


class Recorded(StandIn):
    """An array on a tape. It is spread if it has an element for each of a pointwise result's."""

    __array_priority__ = 50.0
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, tape: Tape, name: str, value: Any, is_spread: bool, is_new: bool = False) -> None:
        self.tape, self.name, self.value, self.is_spread = tape, name, value, is_spread
        self.is_new = is_new
        """Whether it is sure to share memory with no argument and no constant."""
        self.shape, self.ndim, self.size, self.dtype = value.shape, value.ndim, value.size, value.dtype
        self.fits_each = is_spread or not value.ndim

    def verdict(self, test: Callable[[np.ndarray], bool]) -> bool:
        return self.tape.record(test, [self], True)

    def all(self, *axes: Any, **options: Any) -> Any:
        return np.all(self, *axes, **options) if axes or options else self.verdict(all_of)

    def any(self, *axes: Any, **options: Any) -> Any:
        return np.any(self, *axes, **options) if axes or options else not self.verdict(none_of)

    def min(self, *axes: Any, **options: Any) -> Any:
        return np.min(self, *axes, **options) if self.ndim else self

    def max(self, *axes: Any, **options: Any) -> Any:
        return np.max(self, *axes, **options) if self.ndim else self

    def astype(self, dtype: Any, copy: bool = True) -> "Recorded":
        if self.dtype == dtype:
            return self
        return self.tape.record(np.astype, [self, np.dtype(dtype)], True, "{}.astype({})")

    def __pow__(self, exponent: Any) -> Any:
        if type(exponent) is ArrayBox:
            return NotImplemented
        return self.tape.record(operator.pow, [self, exponent], True, "({} ** {})")  # which rounds unlike `np.power`

    def __bool__(self) -> bool:
        return self.verdict(bool)

    def __len__(self) -> int:
        return len(self.value)

    def __getitem__(self, index: Any) -> "Recorded":
        parts = index if isinstance(index, tuple) else (index,)
        if any(isinstance(part, Recorded) and part.dtype == bool for part in parts):
            raise Unrecordable("a mask, which makes the shape depend on the values")
        return self.tape.record(operator.getitem, [self, index], False, "{}[{}]")

    def __getattr__(self, name: str) -> Any:
        if name in ("sum", "reshape"):
            return lambda *arguments, **options: getattr(np, name)(self, *arguments, **options)
        raise (AttributeError if name.startswith("_") else Unrecordable)(name)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise Unrecordable("a conversion")

    __float__ = __int__ = __index__ = __array__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        if any(type(x) is ArrayBox for x in operands):
            return NotImplemented
        if method != "__call__" or options:
            raise Unrecordable(f"{ufunc.__name__}.{method}")
        return self.tape.record(ufunc, _typed(operands), ufunc.signature is None, _FORMS.get(ufunc))

    def __array_function__(self, function: Any, _: Any, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
        if function in _OF_LAYOUT:
            return function(*[x.value if isinstance(x, Recorded) else x for x in arguments], **options)
        if function not in _OF_FIXED_SHAPE:
            raise Unrecordable(function.__name__)
        return recorded(function, arguments, options, function is np.where and len(arguments) == 3)


def _typed(operands: Sequence[Any]) -> list[Any]:
    """With Python floats already in the dtype that NumPy would give them at every run."""
    dtype = np.result_type(*[x.dtype for x in operands if hasattr(x, "dtype")])
    return [np.array(x, dtype) if type(x) in (float, int) and dtype.kind == "f" else x for x in operands]


def _chosen_whole(condition: Any, a: Any, b: Any) -> "Recorded | None":
    """`where(condition, a, b)` as one of its sides: for a single boolean, or if a tape speculates, behind a guard."""
    if type(condition) is not Recorded:
        return None
    is_alike = all(isinstance(x, (Recorded, *ARRAYS)) for x in (a, b)) and (a.shape, a.dtype) == (b.shape, b.dtype)
    if is_alike and not condition.ndim and condition.tape.length is None:
        return condition.tape.record(lambda a, c, b: a if c else b, [a, condition, b], False, "({} if {} else {})")
    for test, side in ((all_of, a), (none_of, b)) if condition.tape.speculates else ():
        if test(condition.value) and type(side) is Recorded and side.is_spread == condition.is_spread:
            is_whole = side.shape == np.broadcast_shapes(*map(np.shape, (condition, a, b)))
            if is_whole and side.dtype == np.result_type(a, b):
                condition.verdict(test)
                return side
    return None


def recorded(function: Callable[..., Any], arguments: Sequence[Any], options: dict[str, Any], pointwise: bool) -> Any:
    """A call with a recorded array among its arguments, as one step."""
    if function is long_arrays.where and (side := _chosen_whole(*arguments)) is not None:
        return side
    every = [*arguments, *options.values()]
    tape = next(
        x for one in every for x in (one if isinstance(one, (tuple, list)) else [one]) if type(x) is Recorded
    ).tape
    if not options:
        return tape.record(function, every, pointwise)
    form = f"{tape._named(function)}({'{}, ' * len(arguments)}{', '.join(f'{name}={{}}' for name in options)})"
    count = len(arguments)
    return tape.record(
        lambda *both: function(*both[:count], **dict(zip(options, both[count:], strict=True))), every, pointwise, form
    )


def as_one_step(function: Callable[..., Any], pointwise: bool = False) -> Callable[..., Any]:
    """A pure function whose result's shape follows from its arguments', and whose inside a tape need not see."""

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        if Recorded in map(type, arguments):
            return recorded(function, arguments, options, pointwise)
        return function(*arguments, **options)

    return call


_SIGNS = {
    "add": (np.add, "+"),
    "sub": (np.subtract, "-"),
    "mul": (np.multiply, "*"),
    "truediv": (np.true_divide, "/"),
    "floordiv": (np.floor_divide, "//"),
    "mod": (np.remainder, "%"),
    "and": (np.bitwise_and, "&"),
    "or": (np.bitwise_or, "|"),
    "xor": (np.bitwise_xor, "^"),
    "matmul": (np.matmul, "@"),
    "lt": (np.less, "<"),
    "le": (np.less_equal, "<="),
    "gt": (np.greater, ">"),
    "ge": (np.greater_equal, ">="),
    "eq": (np.equal, "=="),
    "ne": (np.not_equal, "!="),
}
# On NumPy's scalars, an operator takes a tenth of the time of its function.
_FORMS = {**{ufunc: f"({{}} {sign} {{}})" for ufunc, sign in _SIGNS.values()}, np.negative: "(-{})", np.invert: "(~{})"}
_GIVE_NEW_ARRAYS = {long_arrays.where, long_arrays.horner, np.astype, np.take, np.stack, np.concatenate}
_OF_LAYOUT = {np.shape, np.ndim, np.size, np.result_type, np.iscomplexobj}
_OF_FIXED_SHAPE = {
    *(np.all, np.any, np.sum, np.min, np.max, np.argmax, np.argsort, np.searchsorted, np.where),
    *(np.reshape, np.transpose, np.swapaxes, np.expand_dims, np.squeeze, np.concatenate, np.stack),
}


def _operator(ufunc: np.ufunc, is_reflected: bool) -> Callable[..., Any]:
    def method(self: Recorded, *other: Any) -> Any:
        return self.__array_ufunc__(ufunc, "__call__", *((*other, self) if is_reflected else (self, *other)))

    return method


for _name, (_ufunc, _) in _SIGNS.items():
    setattr(Recorded, f"__{_name}__", _operator(_ufunc, False))
    setattr(Recorded, f"__r{_name}__", _operator(_ufunc, True))
for _name, _ufunc in {"neg": np.negative, "invert": np.invert, "rpow": np.power}.items():
    setattr(Recorded, f"__{_name}__", _operator(_ufunc, True))


class _RecordedSpace(ArrayVSpace):
    """Lets `autograd` differentiate a formula while it is recorded, so that its gradient is recorded too."""

    def __init__(self, value: Recorded) -> None:
        self.shape, self.dtype = value.shape, value.dtype

    def _mut_add(self, total: Any, term: Any) -> Any:
        return term if isinstance(total, np.ndarray) and not total.any() else total + term


ArrayBox.register(Recorded)
VSpace.register(Recorded, _RecordedSpace)
