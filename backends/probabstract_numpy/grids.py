"""Unchecked matrices for Numba code, of numbers or of lanes: an address and two strides, indexed as `grid[i, j]`.

They compile several times as fast as array views do. A grid does not keep its memory alive, and does not know its size.
"""

import operator
from collections.abc import Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import alloca_once, unpack_tuple
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from probabstract_numpy.lanes import LANES, WIDTH, piece, spread

Grid = Any


class GridType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"grid of {element}")


@register_model(GridType)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: GridType) -> None:
        fields = [("corner", types.CPointer(kind.element)), ("down", types.intp), ("across", types.intp)]
        super().__init__(manager, kind, fields)


def _fields(builder: Any, grid: Any) -> list[Any]:
    return [builder.extract_value(grid, position) for position in range(3)]


def _made(context: Any, builder: Any, signature: Any, fields: Sequence[Any]) -> Any:
    grid = context.make_helper(builder, signature.return_type)
    grid.corner, grid.down, grid.across = builder.bitcast(fields[0], grid.corner.type), *fields[1:]
    return grid._getvalue()


def _address(builder: Any, grid: Any, i: Any, j: Any) -> Any:
    # Loops over grids are short and on lanes already. Unrolled and vectorised they are slower to compile, and to run.
    builder.function.attributes.add("optsize")
    corner, down, across = _fields(builder, grid)
    return builder.gep(corner, [builder.add(builder.mul(i, down), builder.mul(j, across))], inbounds=True)


type_callable(operator.getitem)(lambda _: lambda grid, at: grid.element if isinstance(grid, GridType) else None)
type_callable(operator.setitem)(lambda _: lambda grid, at, value: types.none if isinstance(grid, GridType) else None)


@lower_builtin(operator.getitem, GridType, types.BaseTuple)
def _get(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(builder, values[0], *unpack_tuple(builder, values[1])))


@lower_builtin(operator.setitem, GridType, types.BaseTuple, types.Any)
def _set(context: Any, builder: Any, signature: Any, values: Any) -> None:
    element, given = signature.args[0].element, signature.args[2]
    value = spread(builder, values[2]) if element == LANES else context.cast(builder, values[2], given, element)
    builder.store(value, _address(builder, values[0], *unpack_tuple(builder, values[1])))


def _over_an_array(element: Any) -> Any:
    def typed(_: Any, array: Any, at: Any, down: Any, across: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            grid = _made(
                context, builder, signature, [context.make_array(array)(context, builder, values[0]).data, *values[2:]]
            )
            return builder.insert_value(grid, builder.gep(_fields(builder, grid)[0], [values[1]]), 0)

        return GridType(element or array.dtype)(array, types.intp, types.intp, types.intp), emit

    return intrinsic(typed)


numbers = _over_an_array(None)
"""(array, at, down, across): entry (i, j) is `array.flat[at + i * down + j * across]`."""
rows_of_lanes = _over_an_array(LANES)
"""The same, counting in lanes, over float64 memory that is aligned to them."""


@intrinsic(prefer_literal=True)
def on_stack(_: Any, size: Any) -> Any:
    """Memory for a constant number of floats, aligned to lanes. What only constants index is kept in registers."""
    kind = types.Array(types.float64, 1, "C")

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        array = context.make_array(kind)(context, builder)
        memory = alloca_once(builder, context.get_data_type(LANES), size.literal_value // WIDTH)
        array.data = builder.bitcast(memory, array.data.type)
        return array._getvalue()

    return kind(size), emit


@intrinsic
def transposed(_: Any, grid: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        corner, down, across = _fields(builder, values[0])
        return _made(context, builder, signature, [corner, across, down])

    return grid(grid), emit


@intrinsic
def from_corner(_: Any, grid: Any, i: Any, j: Any) -> Any:
    """grid[i:, j:]."""
    return grid(grid, types.intp, types.intp), lambda _, builder, __, values: builder.insert_value(
        values[0], _address(builder, *values), 0
    )


@intrinsic
def in_lane(_: Any, grid: Any, lane: Any) -> Any:
    """The numbers in one lane of a grid."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        corner, *strides = _fields(builder, values[0])
        first = builder.gep(builder.bitcast(corner, context.get_data_type(types.float64).as_pointer()), [values[1]])
        return _made(context, builder, signature, [first, *[builder.mul(x, x.type(WIDTH)) for x in strides]])

    return GridType(types.float64)(grid, types.intp), emit


@intrinsic
def store_column(_: Any, grid: Any, j: Any, lanes: Any) -> Any:
    """grid[:WIDTH, j] = lanes, for a grid of integers."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        whole = builder.fptosi(values[2], ir.VectorType(context.get_data_type(grid.element), WIDTH))
        for lane in map(values[1].type, range(WIDTH)):
            builder.store(builder.extract_element(whole, lane), _address(builder, values[0], lane, values[1]))

    return types.none(grid, types.intp, LANES), emit


@piece
def copy(out: Grid, grid: Grid, rows: int, columns: int) -> None:
    for i in range(rows):
        for j in range(columns):
            out[i, j] = grid[i, j]


@piece
def fill(out: Grid, value: float, rows: int, columns: int) -> None:
    for i in range(rows):
        for j in range(columns):
            out[i, j] = value
