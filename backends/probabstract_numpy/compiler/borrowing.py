"""Calling the C functions behind NumPy's and SciPy's ufuncs from a loop."""

from functools import cache

import numpy as np
from llvmlite import ir

from probabstract_numpy.compiler.structures import inner_loop
from probabstract_numpy.compiler.vectors import INDEX, Operation, Vector


@cache
def borrowed(ufunc: np.ufunc, inside: np.dtype, outside: np.dtype) -> Operation | None:
    """A call of the ufunc's own C function, in one dtype, with its result in another."""
    addresses = inner_loop(ufunc, inside)

    def operation(*operands: Vector) -> Vector:
        builder, (function, data) = operands[0].builder, map(INDEX, addresses or ())
        slots = builder.scratch([x.astype(inside).value for x in operands])
        slots.append(slots[0])
        lists = [slots, [INDEX(builder.width)], [INDEX(inside.itemsize)] * len(slots)]  # arrays, length and strides
        pointer = builder.inttoptr(function, ir.FunctionType(ir.VoidType(), [INDEX] * 4).as_pointer())
        builder.call(pointer, [*[builder.scratch(one)[0] for one in lists], data])
        return builder.loaded(slots[0], 1, inside).astype(outside)

    return addresses and operation
