"""What a loop computes, and the LLVM instructions that compute it."""

import operator
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from probabstract_numpy.compiler.operands import Operand, checked
from probabstract_numpy.compiler.structures import ArrayObject
from probabstract_numpy.compiler.vectors import INDEX, Builder, Vector
from probabstract_numpy.programs import FEW


@dataclass(frozen=True)
class Constant:
    value: Any = field(compare=False)
    spelling: str
    """It tells apart what compares equal, such as 0.0 and −0.0."""


@dataclass(frozen=True)
class Entry:
    """The element of an array that each round of a loop is at. Distances count elements."""

    array: int
    """Its position among the operands, which the results follow."""
    strides: tuple[int, ...] = (1,)
    """One for each level of the loop."""
    offset: int = 0


@dataclass(frozen=True)
class Table:
    """An operand with one axis, as a function of indices."""

    array: int


Value = int | Constant | Entry | Table
"""A number names the result of an instruction."""


class Instruction(NamedTuple):
    operation: Callable[..., Vector]
    arguments: tuple[Value, ...]


class Recipe(NamedTuple):
    operands: tuple[Operand, ...]
    instructions: tuple[Instruction, ...]
    stores: tuple[tuple[Entry, Value], ...]
    never: tuple[Value, ...] = ()
    """Masks that must be false throughout."""
    somewhere: tuple[Value, ...] = ()
    """Masks that must each be true for some element."""
    lengths: tuple[int, ...] | None = None
    """Of each level, from the outermost. Without them there is one, over all the elements of the first operand."""
    width: int = FEW
    """Elements at a time. They fill several registers, whose long chains of arithmetic the processor then overlaps."""

    @property
    def success(self) -> int:
        """The code gives a bit for each mask that it found true somewhere, with the lowest for all those in `never`."""
        return 2 ** (len(self.somewhere) + 1) - 2


def write(function: ir.Function, recipe: Recipe) -> list[np.dtype]:
    """The function takes one tuple of the operands and the results. Returns the dtypes that the results must have."""
    builder, count = Builder(function.append_basic_block(), recipe.width), len(recipe.operands)
    items = range(max([count, *[entry.array + 1 for entry, _ in recipe.stores]]))
    objects = [builder.read(function.args[0], tuple.__basicsize__ + tuple.__itemsize__ * i) for i in items]
    memory, size = checked(builder, objects[:count], recipe.operands)
    memory += [builder.read(x, ArrayObject.data.offset) for x in objects[count:]]
    dtypes = {position: operand.dtype for position, operand in enumerate(recipe.operands)}
    outcome = builder.alloca(INDEX)
    builder.store(INDEX(0), outcome)

    with ExitStack() as levels:
        *outer, inner = [size] if recipe.lengths is None else map(INDEX, recipe.lengths)
        counters = [levels.enter_context(_counting(builder, length, 1)) for length in outer]
        counters.append(levels.enter_context(_counting(builder, inner, recipe.width)))
        results: list[Vector] = []

        @cache
        def corner(array: int, strides: tuple[int, ...]) -> ir.Value:
            position = reduce(builder.add, map(builder.mul, counters, map(INDEX, strides)))
            return builder.element(memory[array], position, dtypes[array])

        def address(entry: Entry) -> ir.Value:
            return builder.element(corner(entry.array, entry.strides), INDEX(entry.offset), dtypes[entry.array])

        @cache
        def vector(value: Value) -> Any:
            match value:
                case Constant():
                    return builder.constant(value.value)
                case Entry(array, strides):
                    return builder.loaded(address(value), strides[-1], dtypes[array])
                case Table(array):
                    dtype, (length,), (stride,) = recipe.operands[array]  # type: ignore[misc]
                    return partial(builder.picked, memory[array], length, stride, dtype)
            return results[value]

        for operation, arguments in recipe.instructions:
            results.append(operation(*map(vector, arguments)))
        for entry, value in recipe.stores:
            dtype = dtypes.setdefault(entry.array, vector(value).dtype)
            vector(value).astype(dtype).store(address(entry), entry.strides[-1])
        for bit, masks in enumerate([recipe.never, *[[mask] for mask in recipe.somewhere]]):
            if masks:
                found = builder.select(reduce(operator.or_, map(vector, masks)).any(), INDEX(2**bit), INDEX(0))
                builder.store(builder.or_(builder.load(outcome), found), outcome)

    builder.ret(builder.load(outcome))
    return [dtypes[position] for position in items[count:]]


@contextmanager
def _counting(builder: Builder, length: ir.Value, step: int) -> Iterator[ir.Value]:
    """A loop and its counter. The last round goes back over elements that are done, so that it too is whole."""
    last, before, body = builder.sub(length, INDEX(step)), builder.block, builder.append_basic_block()
    builder.branch(body)
    builder.position_at_end(body)
    counter = builder.phi(INDEX)
    counter.add_incoming(INDEX(0), before)
    yield counter
    following, after = builder.add(counter, INDEX(step)), builder.append_basic_block()
    counter.add_incoming(builder.select(builder.icmp_signed("<", following, last), following, last), builder.block)
    builder.cbranch(builder.icmp_signed("<", counter, last), body, after)
    builder.position_at_end(after)
