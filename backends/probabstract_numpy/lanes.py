"""Eight float64 numbers as one value in Numba code, which LLVM maps to the processor's vector registers.

Loops over a handful of states are too short for the compiler to vectorise unless it is given their length, and that
would mean compiling again for every number of states.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
_REALS, _WORDS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_POSITIONS = ir.VectorType(ir.IntType(32), WIDTH)

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
kernel = njit(cache=True, nogil=True, **_OPTIONS)
lean_kernel = njit(cache=True, nogil=True, _nrt=False, **_OPTIONS)
"""One that allocates nothing, and so need not count references to its arrays."""
part = njit(cache=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
"""Called from kernels alone, and lean."""
piece = njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
"""A part that is too small to be worth a call."""
pasted = njit(inline="always")
"""Copied into its caller before either is compiled: it may return a view, and what it calls is not optimised twice."""


class LanesType(types.Type):
    pass


Lanes = Any
_LANES = LanesType("lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _REALS))


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _REALS:
        return value
    first = builder.insert_element(_REALS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _POSITIONS(None))


def _lanewise(result: Any, emit: Callable[..., Any]) -> Any:
    """A function of two lanes or floats. A float stands for itself in every lane."""

    def typed(_: Any, a: Any, b: Any) -> Any:
        kinds = [kind if kind == _LANES else types.float64 for kind in (a, b)]
        return result(*kinds), lambda _, builder, __, values: emit(builder, *[_spread(builder, x) for x in values])

    return intrinsic(typed)


def _operator(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _LANES if _LANES in (a, b) else None)
    for kinds in ((_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)):
        lower_builtin(operation, *kinds)(
            lambda _, builder, __, values: getattr(builder, instruction)(
                *[_spread(builder, x) for x in values], flags=["contract"]
            )
        )


_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _first_at_least(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(WIDTH))
    return builder.zext(builder.cttz(bits, ir.IntType(1)(0)), ir.IntType(64))


def _times_power_of_two(builder: Any, a: Any, n: Any) -> Any:
    # Adding 2⁵² leaves a whole number in the low bits, from where it is shifted into the exponent.
    biased = builder.bitcast(builder.fadd(n, _REALS([2.0**52 + 1023] * WIDTH)), _WORDS)
    product = builder.fmul(a, builder.bitcast(builder.shl(biased, _WORDS([52] * WIDTH)), _REALS))
    return builder.select(builder.fcmp_ordered("<", n, _REALS([-1021.0] * WIDTH)), _REALS(None), product)


def _rounded(builder: Any, a: Any, _: Any) -> Any:
    signature = ir.FunctionType(_REALS, [_REALS])
    return builder.call(get_or_insert_function(builder.module, signature, f"llvm.rint.v{WIDTH}f64"), [a])


def _folded(combine: Callable[..., Any]) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        x, reach = values[0], WIDTH // 2
        while reach:
            x = combine(builder, x, builder.shuffle_vector(x, x, _POSITIONS([i ^ reach for i in range(WIDTH)])))
            reach //= 2
        return builder.extract_element(x, ir.IntType(32)(0))

    return intrinsic(lambda _, x: (types.float64(_LANES), emit))


larger = _lanewise(_LANES, _larger)
smaller = _lanewise(_LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
first_at_least = _lanewise(types.int64, _first_at_least)
"""The first lane of a that is at least b, or `WIDTH` if none is."""
total, largest = _folded(lambda builder, a, b: builder.fadd(a, b)), _folded(_larger)
_scaled, _nearest = _lanewise(_LANES, _times_power_of_two), _lanewise(_LANES, _rounded)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.gep(context.make_array(signature.args[0])(context, builder, values[0]).data, [values[1]])


@intrinsic
def splat(_: Any, value: Any) -> Any:
    return _LANES(types.float64), lambda _, builder, __, values: _spread(builder, values[0])


@intrinsic
def lane(_: Any, lanes: Any, position: Any) -> Any:
    return types.float64(_LANES, types.intp), lambda _, builder, __, values: builder.extract_element(*values)


@intrinsic
def where_at_least(_: Any, a: Any, b: Any, value: Any, otherwise: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">=", *values[:2]), _spread(builder, values[2]), values[3])

    return _LANES(_LANES, _LANES, types.float64, _LANES), emit


@intrinsic
def load(_: Any, array: Any, at: Any) -> Any:
    """array[at : at + WIDTH], from a contiguous float64 vector, unchecked."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(builder.bitcast(_address(context, builder, *call), _REALS.as_pointer()), align=8)

    return _LANES(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target = builder.bitcast(_address(context, builder, signature, values), _REALS.as_pointer())
        builder.store(values[2], target, align=8)

    return types.none(array, types.intp, _LANES), emit


@intrinsic
def _transpose_tile(_: Any, out: Any, at: Any, out_stride: Any, array: Any, start: Any, stride: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def places(position: int) -> list[Any]:
            data = context.make_array(signature.args[position])(context, builder, values[position]).data
            first, step = values[position + 1 : position + 3]
            offsets = [builder.add(first, builder.mul(step, step.type(i))) for i in range(WIDTH)]
            return [builder.bitcast(builder.gep(data, [offset]), _REALS.as_pointer()) for offset in offsets]

        rows = [builder.load(place, align=8) for place in places(3)]
        for _ in range(WIDTH.bit_length() - 1):  # each round rotates the bits of (row, lane) by one
            halves = [_POSITIONS([*range(parity, 2 * WIDTH, 2)]) for parity in (0, 1)]
            rows = [builder.shuffle_vector(*rows[i : i + 2], half) for half in halves for i in range(0, WIDTH, 2)]
        for row, place in zip(rows, places(0), strict=True):
            builder.store(row, place, align=8)

    return types.none(out, types.intp, types.intp, array, types.intp, types.intp), emit


@piece
def transpose(out: Any, out_stride: int, array: Any, stride: int, rows: int, columns: int) -> None:
    """Between flat matrices with these row strides, in whole tiles."""
    for i in range(0, rows, WIDTH):
        for j in range(0, columns, WIDTH):
            _transpose_tile(out, j * out_stride + i, out_stride, array, i * stride + j, stride)


_LOG_2_HEAD = math.floor(math.log(2) * 2**32) / 2**32
_LOG_2_TAIL = 1.9082149292705877e-10
_TAYLOR = tuple(1 / math.factorial(n) for n in range(13, -1, -1))


@piece
def exp(x: Lanes) -> Lanes:
    """eˣ for x < 709, to two roundings, and zero where it would be denormal."""
    n = _nearest(x * (1 / math.log(2)), 0.0)
    rest, even, odd = (x - n * _LOG_2_HEAD) - n * _LOG_2_TAIL, splat(0.0), splat(0.0)
    for i in range(0, len(_TAYLOR), 2):  # two short chains run side by side
        odd, even = odd * (rest * rest) + _TAYLOR[i], even * (rest * rest) + _TAYLOR[i + 1]
    return _scaled(even + odd * rest, n)
