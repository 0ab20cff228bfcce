"""What a loop can do in place of each NumPy function, to the very same bits."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from probabstract.parameters.constraints import spans
from probabstract.runtime import trees
from probabstract.special.series import polynomial
from probabstract_numpy import long_arrays
from probabstract_numpy.compiler import elementary
from probabstract_numpy.compiler.borrowing import borrowed
from probabstract_numpy.compiler.loops import Loop
from probabstract_numpy.compiler.operands import Operand
from probabstract_numpy.compiler.recipes import Constant, Entry, Instruction, Recipe
from probabstract_numpy.compiler.vectors import BOOL, Operation, Vector, alike, intrinsic, where
from probabstract_numpy.programs import FEW
from probabstract_numpy.random_bits import WRITTEN_OUT
from probabstract_numpy.recording import Tape
from probabstract_numpy.steps import all_of, none_of

DTYPES = {np.dtype(name) for name in ("float32", "float64", "int32", "int64", "bool")}
_floor = intrinsic("floor")


def _extreme(is_beyond: Operation, *operands: Any) -> Vector:
    a, b = alike(*operands)
    return where(is_beyond(a, b) | (a != a), a, b)


def _shifted(shift: Operation, *operands: Any) -> Vector:
    """LLVM leaves a shift by the whole width undefined, and NumPy does not."""
    x, count = alike(*operands)
    last = 8 * x.dtype.itemsize - 1
    if count.number in range(last + 1):
        return shift(x, count)
    return where((count & last) == count, shift(x, count & last), shift(shift(x, last), 1))


_BY_KINDS: dict[str, dict[Any, Operation]] = {
    "f": {
        np.true_divide: operator.truediv,
        np.sqrt: elementary.sqrt,
        np.floor: _floor,
        np.sign: lambda x: where(x > 0, 1, where(x < 0, -1, abs(x))),
        np.isnan: lambda x: x != x,
        np.isfinite: lambda x: abs(x) < np.inf,
        operator.pow: lambda x, _: x * x,
        long_arrays.horner: lambda x, coefficients: polynomial(coefficients, x),
    },
    "fi": {
        np.add: operator.add,
        np.subtract: operator.sub,
        np.multiply: operator.mul,
        np.negative: operator.neg,
        np.absolute: operator.abs,
        np.maximum: partial(_extreme, operator.gt),
        np.minimum: partial(_extreme, operator.lt),
    },
    "i": {np.left_shift: partial(_shifted, operator.lshift), np.right_shift: partial(_shifted, operator.rshift)},
    "ib": {
        np.bitwise_and: operator.and_,
        np.bitwise_or: operator.or_,
        np.bitwise_xor: operator.xor,
        np.invert: operator.invert,
    },
    "fib": {
        np.less: operator.lt,
        np.less_equal: operator.le,
        np.greater: operator.gt,
        np.greater_equal: operator.ge,
        np.equal: operator.eq,
        np.not_equal: operator.ne,
        np.astype: Vector.astype,
        long_arrays.where: where,
        # A guard gives the mask of the elements that tell against it.
        none_of: lambda mask: mask.astype(BOOL),
        **dict.fromkeys([all_of, bool], lambda mask: ~mask.astype(BOOL)),
    },
}
_EXACT = {
    (function, kind): operation
    for kinds, table in _BY_KINDS.items()
    for kind in kinds
    for function, operation in table.items()
}
_OURS = {function: getattr(elementary, name) for name, function in long_arrays.ELEMENTARY.items()}


@cache
def _outside(first: float, last: float, whole: bool) -> Operation:
    def operation(x: Vector) -> Vector:
        x = x if x.dtype.kind == "f" else x.astype(np.dtype(float))
        low, high = x.dtype.type(first), x.dtype.type(last)  # which may have been rounded outwards
        inside = (x >= low if float(low) >= first else x > low) & (x <= high if float(high) <= last else x < high)
        return ~(inside & (_floor(x) == x) if whole else inside)

    return operation


@cache
def _written_out(function: Callable[..., Any], dtypes: tuple[np.dtype, ...]) -> tuple[Callable[..., Any], int]:
    """The operations of its formula's own recording, one after another, and the number of results."""
    tape = Tape(long_arrays.LONG, speculates=False)
    inputs = [np.ones(long_arrays.LONG, dtype) for dtype in dtypes]
    results, structure = trees.flatten(WRITTEN_OUT[function](*[tape.input(x, is_spread=True) for x in inputs]))
    seen = tape.constants | {x.name: x.value for x in tape.results.values()} | dict(zip(tape.inputs, inputs, strict=True))
    steps = [(step, operation_for(step.function, [eval(text, seen) for text in step.arguments])) for step in tape.steps]

    def operation(*operands: Vector) -> Any:
        scope = {name: operands[0].builder.constant(value) for name, value in tape.constants.items()}
        scope.update(zip(tape.inputs, operands, strict=True))
        for step, inner in steps:
            scope[step.targets[0]] = inner and inner(*[eval(text, scope) for text in step.arguments])
        return trees.unflatten(structure, [scope[x.name] for x in results])

    return operation, len(results)


def operation_for(function: Any, arguments: Sequence[Any]) -> Operation | None:
    """None if a loop cannot take the function on such arguments."""
    arrays = [x for x in arguments if isinstance(x, (np.ndarray, np.generic))]
    numbers = [x for x in arguments if type(x) in (bool, int, float)]
    if not arrays or any(x.dtype not in DTYPES or not x.size for x in arrays):
        return None
    if any(type(x) is int and abs(x) >= 2**31 for x in numbers):
        return None
    dtype = np.result_type(*arrays, *numbers)
    kind = dtype.kind
    if isinstance(function, partial) and function.func is spans:
        return _outside(*function.args)
    if function in WRITTEN_OUT:
        operation, count = _written_out(function, tuple([x.dtype for x in arrays]))
        return operation if count == 1 else None
    if function in _OURS and np.broadcast(*arrays).size >= long_arrays.fewest_for_ours.get():
        return _OURS[function] if kind == "f" else None
    if short_form := long_arrays.SHORT_FORMS.get(function):
        is_short = max(x.size for x in arrays) < long_arrays.LONG
        return borrowed(*short_form(dtype), dtype) if is_short and kind == "f" else None
    if isinstance(function, np.ufunc) and not function.signature and function.nin == 1 and kind == "f":
        return _EXACT.get((function, kind)) or borrowed(function, dtype, dtype)
    if function is operator.pow and (numbers != [2] or arrays[0].dtype != dtype):
        return None
    if function is np.astype and arguments[1] not in DTYPES:
        return None
    return _EXACT.get((function, kind))


def in_one_pass(function: Any, *arguments: Any) -> Any:
    """One function of arrays that are not empty, and of constants, which are tuples."""
    operands = sorted([x for x in arguments if not isinstance(x, tuple)], key=lambda x: not x.ndim)
    signature = tuple([x if isinstance(x, tuple) else (x.dtype, x.ndim) for x in arguments])
    results = _loop_of_one(function, signature, FEW if operands[0].size >= FEW else 1)(*operands)
    return results and (results[0][()] if len(results) == 1 else tuple([x[()] for x in results]))


@lru_cache(maxsize=1024)
def _loop_of_one(function: Any, signature: tuple[Any, ...], width: int) -> Loop:
    operands = {position: one for position, one in enumerate(signature) if isinstance(one[0], np.dtype)}
    order = sorted(operands, key=lambda position: not operands[position][1])
    arguments = [
        Entry(order.index(i), (min(one[1], 1),)) if i in operands else Constant(one, repr(one))
        for i, one in enumerate(signature)
    ]
    ndim = max(ndim for _, ndim in operands.values())
    if function in WRITTEN_OUT:
        operation, count = _written_out(function, tuple([dtype for dtype, _ in signature]))
    else:
        operation, count = _OURS.get(function) or _EXACT[function, "f"], 1
    picks = [Instruction(operator.itemgetter(i), (0,)) for i in range(count) if count > 1]
    recipe = Recipe(
        operands=tuple([Operand(operands[i][0], (None,) * ndim if operands[i][1] else ()) for i in order]),
        instructions=(Instruction(operation, tuple(arguments)), *picks),
        stores=tuple([(Entry(len(operands) + i), i + (count > 1)) for i in range(count)]),
        width=width,
    )
    return Loop(recipe, range(1, 2**63))
