"""The checks that compiled code makes of its operands. They are all that keeps a loop inside their memory."""

from collections.abc import Sequence
from functools import cache, reduce
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from probabstract_numpy.compiler.structures import C_CONTIGUOUS, ArrayObject
from probabstract_numpy.compiler.vectors import INDEX, Builder

_FLAG, _INT = ir.IntType(1), ir.IntType(32)
REFUSED = -1
"""What the code returns for operands that it cannot take as they are."""


class Operand(NamedTuple):
    dtype: np.dtype
    shape: tuple[Any, ...] = ()
    strides: tuple[int, ...] | None = None
    """In elements. Without them it is in C order, and has as many axes as `shape` but the lengths of the first."""


@cache
def canonical(dtype: np.dtype) -> np.dtype:
    """The one object that nearly all arrays of this dtype have, and that is never freed."""
    return np.dtype(dtype.name)


def checked(builder: Builder, objects: Sequence[ir.Value], operands: Sequence[Operand]) -> tuple[list[Any], ir.Value]:
    """The address of each one's elements, and how many those in C order have."""
    memory: list[ir.Value] = []
    shared: list[ir.Value] = []
    for x, (dtype, shape, strides) in zip(objects, operands, strict=True):
        if not shape:
            memory.append(_single(builder, x, dtype))
            continue
        _require_array(builder, x, dtype, len(shape))
        lengths = _numbers(builder, x, ArrayObject.shape.offset, len(shape))
        if strides is None:
            shared, flags = shared or lengths, builder.read(x, ArrayObject.flags.offset, _INT)
            order = [(builder.and_(flags, _INT(C_CONTIGUOUS)), C_CONTIGUOUS)]
        else:
            found = _numbers(builder, x, ArrayObject.strides.offset, len(shape))
            order = [(found[axis], stride * dtype.itemsize) for axis, stride in enumerate(strides) if shape[axis] > 1]
        _require(builder, *order, *zip(lengths, shared if strides is None else shape, strict=True))
        memory.append(builder.read(x, ArrayObject.data.offset))
    return memory, reduce(builder.mul, shared, INDEX(1))


def _numbers(builder: Builder, x: ir.Value, offset: int, count: int) -> list[ir.Value]:
    first = builder.read(x, offset)
    return [builder.read(first, 8 * axis) for axis in range(count)]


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
    )


def _single(builder: Builder, x: ir.Value, dtype: np.dtype) -> ir.Value:
    """The address of the value of a NumPy number, or of an array without axes."""
    is_number = builder.icmp_unsigned("==", builder.read(x, ArrayObject.type.offset), INDEX(id(dtype.type)))
    within, entry = builder.add(x, INDEX(ArrayObject.data.offset)), builder.block
    with builder.if_then(builder.not_(is_number)):
        _require_array(builder, x, dtype, 0)
        data, after_checks = builder.read(within, 0), builder.block
    memory = builder.phi(INDEX)
    memory.add_incoming(within, entry)
    memory.add_incoming(data, after_checks)
    return memory
