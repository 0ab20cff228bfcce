"""What a loop can do in place of each NumPy function, to the very same bits."""

import math
import operator
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from probabstract.parameters.constraints import spans
from probabstract.special.series import polynomial
from probabstract_numpy import long_arrays
from probabstract_numpy.compiler import elementary
from probabstract_numpy.compiler.borrowing import borrowed
from probabstract_numpy.compiler.loops import MANY, Loop
from probabstract_numpy.compiler.operands import Operand
from probabstract_numpy.compiler.recipes import Constant, Entry, Instruction, Recipe
from probabstract_numpy.compiler.vectors import BOOL, Operation, Vector, alike, intrinsic, where
from probabstract_numpy.compiler.writing import written_out
from probabstract_numpy.kernels import Kernel
from probabstract_numpy.programs import FEW
from probabstract_numpy.steps import all_of, none_of

DTYPES = {np.dtype(name) for name in ("float32", "float64", "int32", "int64", "bool")}
_floor = intrinsic("floor")
_SIZE, _KIND = operator.attrgetter("size"), operator.attrgetter("dtype", "ndim")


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


@lru_cache(maxsize=256)
def _written_out(kernel: Kernel) -> Operation:
    return partial(written_out, kernel.formula, operation_for)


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
    if isinstance(function, Kernel):
        return (
            _written_out(function) if function.count == 1 and max(map(_SIZE, arrays)) < function.inlined_below else None
        )
    if function in _OURS and np.broadcast(*arrays).size >= long_arrays.fewest_for_ours.get():
        return _OURS[function] if kind == "f" else None
    if short_form := long_arrays.SHORT_FORMS.get(function):
        is_short = max(x.size for x in arrays) < long_arrays.LONG
        has_one_loop = short_form(dtype)[0] is not np.power  # which treats some single exponents apart
        return borrowed(*short_form(dtype), dtype) if is_short and has_one_loop and kind == "f" else None
    if isinstance(function, np.ufunc) and not function.signature and function.nin == 1 and kind == "f":
        return _EXACT.get((function, kind)) or borrowed(function, dtype, dtype)
    if function is operator.pow and (numbers != [2] or arrays[0].dtype != dtype):
        return None
    if function is np.astype and arguments[1] not in DTYPES:
        return None
    return _EXACT.get((function, kind))


def in_one_pass(function: Any, *operands: Any, constants: tuple[Any, ...] = ()) -> Any:
    """`function(*operands, *constants)`, for arrays that are not empty. One loop serves any number of axes."""
    shape = np.broadcast(*operands).shape if len(operands) > 1 else operands[0].shape
    if len(shape) > 1:
        operands = tuple([_flat(x, shape) if x.ndim else x for x in operands])
    loop, order = _loop_of_one(function, constants, math.prod(shape) >= FEW, *map(_KIND, operands))
    results = loop(*[operands[position] for position in order])
    if len(shape) != 1:
        results = [x.reshape(shape)[()] for x in results]
    return results[0] if len(results) == 1 else tuple(results)


def _flat(x: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    is_ready = x.shape == shape and x.flags.c_contiguous
    return (x if is_ready else long_arrays.broadcast_copy(x, shape, x.dtype)).reshape(-1)


@lru_cache(maxsize=1024)
def _loop_of_one(function: Any, constants: Any, is_wide: bool, *kinds: tuple[np.dtype, int]) -> tuple[Any, list[int]]:
    """The loop over vectors and numbers, and the order in which it takes them."""
    dtypes, ranks = zip(*kinds, strict=True)
    order = sorted(range(len(kinds)), key=lambda position: not ranks[position])
    entries = [Entry(order.index(position), (rank,)) for position, rank in enumerate(ranks)]
    if isinstance(function, Kernel):
        operation, count, many = _written_out(function), function.count, MANY // function.weight
    else:
        operation, count, many = _OURS.get(function) or _EXACT[function, "f"], 1, MANY
    whole = Instruction(operation, (*entries, *[Constant(one, repr(one)) for one in constants]))
    picks = [Instruction(operator.itemgetter(i), (0,)) for i in range(count) if count > 1]
    recipe = Recipe(
        operands=tuple([Operand(dtypes[i], (None,) * ranks[i]) for i in order]),
        instructions=(whole, *picks),
        stores=tuple([(Entry(len(kinds) + i), i + bool(picks)) for i in range(count)]),
        width=FEW if is_wide else 1,
    )
    return Loop(recipe, range(1, 2**63), many), order
