"""Eight float64 numbers as one value in Numba code, which LLVM maps to the processor's vector registers.

A recursion is written once, as for one number, and runs on eight independent problems at a time.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from probabstract_numpy.caching import ON_DISK
from probabstract_numpy.compiler import elementary
from probabstract_numpy.compiler.vectors import Builder, Vector
from probabstract_numpy.memory import misalignment

WIDTH = 8
_REALS, _WORDS = ir.VectorType(ir.DoubleType(), WIDTH), ir.VectorType(ir.IntType(64), WIDTH)
_POSITIONS = ir.VectorType(ir.IntType(32), WIDTH)

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
kernel = njit(cache=ON_DISK, nogil=True, **_OPTIONS)
lean_kernel = njit(cache=ON_DISK, nogil=True, _nrt=False, **_OPTIONS)
"""One that allocates nothing, and so need not count references to its arrays."""
part = njit(cache=ON_DISK, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
"""Called from kernels alone, and lean."""
piece = njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
"""A part that is too small to be worth a call."""
pasted = njit(inline="always")
"""Copied into its caller before either is compiled: it may return a view, and what it calls is not optimised twice."""


class LanesType(types.Type):
    pass


Lanes = Any
LANES = LanesType("lanes")
register_model(LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _REALS))


def lane_memory(size: int) -> np.ndarray:
    """At least so many zeros, aligned to lanes."""
    memory = np.zeros(size + WIDTH)
    return memory[misalignment(memory) // memory.itemsize :]


def spread(builder: Any, value: Any) -> Any:
    if value.type == _REALS:
        return value
    first = builder.insert_element(_REALS(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _POSITIONS(None))


def _lanewise(result: Any, emit: Callable[..., Any]) -> Any:
    """A function of two lanes or floats. A float stands for itself in every lane."""

    def typed(_: Any, a: Any, b: Any) -> Any:
        return result(*_kinds(a, b)), _on_lanes(emit)

    return intrinsic(typed)


def _kinds(*given: Any) -> list[Any]:
    return [kind if kind == LANES else types.float64 for kind in given]


def _on_lanes(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda _, builder, __, values: emit(builder, *[spread(builder, x) for x in values])


def _operator(operation: Callable[..., Any], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: LANES if LANES in (a, b) else None)
    emit = _on_lanes(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"]))
    for kinds in ((LANES, LANES), (LANES, types.float64), (types.float64, LANES)):
        lower_builtin(operation, *kinds)(emit)


_operator(operator.add, "fadd")
_operator(operator.iadd, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")
_operator(operator.truediv, "fdiv")


def _where_less(builder: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), if_less, otherwise)


def _any_less(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<", a, b), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", bits, bits.type(0))


_WHOLE = _REALS([2.0**52 + 1023] * WIDTH)
"""Adding this to a whole number leaves it in the low bits, biased as an exponent is."""


def _times_power_of_two(builder: Any, a: Any, n: Any) -> Any:
    power = builder.shl(builder.bitcast(builder.fadd(n, _WHOLE), _WORDS), _WORDS([52] * WIDTH))
    product = builder.fmul(a, builder.bitcast(power, _REALS))
    return _where_less(builder, n, _REALS([-1021.0] * WIDTH), _REALS(None), product)


def _exponent(builder: Any, a: Any) -> Any:
    biased = builder.lshr(builder.bitcast(a, _WORDS), _WORDS([52] * WIDTH))
    whole = builder.or_(biased, builder.bitcast(_REALS([2.0**52] * WIDTH), _WORDS))
    return builder.fsub(builder.bitcast(whole, _REALS), _WHOLE)


def _unary(emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: (LANES(*_kinds(a)), _on_lanes(emit)))


larger = _lanewise(LANES, lambda builder, a, b: _where_less(builder, b, a, a, b))
"""Like `smaller`, it passes on a NaN in its second argument, and drops one in its first."""
smaller = _lanewise(LANES, lambda builder, a, b: _where_less(builder, a, b, a, b))
any_less = _lanewise(types.boolean, _any_less)
times_power_of_two = _lanewise(LANES, _times_power_of_two)
"""a 2ⁿ for a whole n, and zero where 2ⁿ is nearly denormal."""
splat = _unary(lambda _, a: a)
exponent = _unary(_exponent)
"""⌊log₂ x⌋, and −1023 at zero."""


@intrinsic
def where_less(_: Any, a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
    return LANES(*_kinds(a, b, if_less, otherwise)), _on_lanes(_where_less)


@intrinsic
def store_whole(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """array[at : at + WIDTH] = lanes, for a contiguous vector of integers, unchecked."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> None:
        place = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        whole = builder.fptosi(values[2], ir.VectorType(context.get_data_type(array.dtype), WIDTH))
        builder.store(whole, builder.bitcast(place, whole.type.as_pointer()), align=1)

    return types.none(array, types.intp, LANES), emit


def _elementary(function: Callable[[Vector], Vector]) -> Any:
    def emit(builder: Any, a: Any) -> Any:
        result = function(Vector(Builder(builder.block, WIDTH), a, np.dtype(float)))
        builder.position_at_end(builder.block)
        return result.value

    return _unary(emit)


exp, log, sqrt = map(_elementary, (elementary.normal_exp, elementary.normal_log, elementary.sqrt))
"""`exp` is for x < 709 and `log` for a finite x, and both take denormal numbers for zero."""
LOG_2 = math.log(2)
