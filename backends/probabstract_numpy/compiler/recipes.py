"""What a loop computes, and the LLVM instructions that check its operands and compute it."""

import operator
from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from probabstract_numpy.compiler.structures import C_CONTIGUOUS, ArrayObject
from probabstract_numpy.compiler.vectors import BOOL, INDEX, Builder, Vector
from probabstract_numpy.programs import FEW

_FLAG, _INT = ir.IntType(1), ir.IntType(32)
REFUSED = -1
"""What the code returns for operands that it cannot take as they are."""


class Constant(NamedTuple):
    value: Any
    spelling: str
    """It tells apart what compares equal, such as 0.0 and −0.0."""


class Instruction(NamedTuple):
    operation: Callable[..., Vector]
    arguments: tuple[int | Constant, ...]
    """A number names a value: first come the loop's operands, and then the result of each instruction."""


class Recipe(NamedTuple):
    ndim: int
    arrays: tuple[np.dtype, ...]
    singles: tuple[np.dtype, ...]
    """Operands after the arrays, without axes."""
    instructions: tuple[Instruction, ...]
    results: tuple[int, ...]
    never: tuple[int, ...] = ()
    """Masks that must be false throughout."""
    somewhere: tuple[int, ...] = ()
    """Masks that must each be true for some element."""
    width: int = FEW
    """Elements at a time. They fill several registers, whose long chains of arithmetic the processor then overlaps."""


@cache
def canonical(dtype: np.dtype) -> np.dtype:
    """The one object that nearly all arrays of this dtype have, and that is never freed."""
    return np.dtype(dtype.name)


def write(function: ir.Function, recipe: Recipe) -> list[np.dtype]:
    """The last round goes back over elements that are done, so that it too is whole. Returns the results' dtypes."""
    builder, count = Builder(function.append_basic_block(), recipe.width), len(recipe.arrays) + len(recipe.singles)
    items = range(count + len(recipe.results))
    objects = [builder.read(function.args[0], tuple.__basicsize__ + tuple.__itemsize__ * i) for i in items]
    size = _checked_size(builder, objects[: len(recipe.arrays)], recipe)
    singles = [_single(builder, *one) for one in zip(objects[len(recipe.arrays) : count], recipe.singles, strict=True)]
    sources = [builder.read(x, ArrayObject.data.offset) for x in objects[: len(recipe.arrays)]]
    targets = [builder.read(x, ArrayObject.data.offset) for x in objects[count:]]
    last = builder.sub(size, INDEX(recipe.width))
    entry, body, end = builder.block, function.append_basic_block(), function.append_basic_block()
    builder.branch(body)

    builder.position_at_end(body)
    start, before = builder.phi(INDEX), [builder.phi(_FLAG) for _ in range(1 + len(recipe.somewhere))]
    values = [builder.loaded(memory, start, dtype) for memory, dtype in zip(sources, recipe.arrays, strict=True)]
    values += singles
    for operation, arguments in recipe.instructions:
        given = [builder.constant(x.value) if isinstance(x, Constant) else values[x] for x in arguments]
        values.append(operation(*given))
    for memory, position in zip(targets, recipe.results, strict=True):
        values[position].store(memory, start)
    wrong = reduce(operator.or_, [values[position] for position in recipe.never], builder.vector(False, BOOL))
    masks = [wrong, *[values[position] for position in recipe.somewhere]]
    seen = [builder.or_(earlier, mask.any()) for earlier, mask in zip(before, masks, strict=True)]
    following = builder.add(start, INDEX(recipe.width))
    following = builder.select(builder.icmp_signed("<", following, last), following, last)
    for carried, then in zip([start, *before], [following, *seen], strict=True):
        carried.add_incoming(carried.type(0), entry)
        carried.add_incoming(then, builder.block)
    builder.cbranch(builder.icmp_signed("<", start, last), body, end)

    builder.position_at_end(end)
    builder.ret(reduce(builder.or_, [builder.select(one, INDEX(2**bit), INDEX(0)) for bit, one in enumerate(seen)]))
    return [values[position].dtype for position in recipe.results]


def _require(builder: Builder, *pairs: tuple[ir.Value, Any]) -> None:
    """Refuse the operands unless each pair is equal."""
    tests = [builder.icmp_unsigned("!=", a, b if isinstance(b, ir.Value) else a.type(b)) for a, b in pairs]
    with builder.if_then(reduce(builder.or_, tests, _FLAG(0))):
        builder.ret(INDEX(REFUSED))


def _require_array(builder: Builder, x: ir.Value, dtype: np.dtype, ndim: int) -> None:
    _require(builder, (builder.read(x, ArrayObject.type.offset), id(np.ndarray)))
    _require(
        builder,
        (builder.read(x, ArrayObject.dtype.offset), id(canonical(dtype))),
        (builder.read(x, ArrayObject.ndim.offset, _INT), ndim),
        (builder.and_(builder.read(x, ArrayObject.flags.offset, _INT), _INT(C_CONTIGUOUS)), C_CONTIGUOUS),
    )


def _checked_size(builder: Builder, arrays: Sequence[ir.Value], recipe: Recipe) -> ir.Value:
    """The number of elements in each array. These checks are all that keeps the loop inside their memory."""
    shapes: list[list[ir.Value]] = []
    for x, dtype in zip(arrays, recipe.arrays, strict=True):
        _require_array(builder, x, dtype, recipe.ndim)
        lengths = builder.read(x, ArrayObject.shape.offset)
        shapes.append([builder.read(lengths, 8 * axis) for axis in range(recipe.ndim)])
    _require(builder, *[pair for shape in shapes[1:] for pair in zip(shape, shapes[0], strict=True)])
    return reduce(builder.mul, shapes[0] if shapes else [], INDEX(1))


def _single(builder: Builder, x: ir.Value, dtype: np.dtype) -> Vector:
    is_number = builder.icmp_unsigned("==", builder.read(x, ArrayObject.type.offset), INDEX(id(dtype.type)))
    within, entry = builder.add(x, INDEX(ArrayObject.data.offset)), builder.block
    with builder.if_then(builder.not_(is_number)):
        _require_array(builder, x, dtype, 0)
        data, checked = builder.read(within, 0), builder.block
    memory = builder.phi(INDEX)
    memory.add_incoming(within, entry)
    memory.add_incoming(data, checked)
    return builder.repeated(memory, dtype)
