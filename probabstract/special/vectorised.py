"""Elementary functions and short sums as plain arithmetic, for a compiler that would not vectorise them on a CPU."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.ops.shapes import is_known
from probabstract.plugin import Backend
from probabstract.runtime.placement import decide
from probabstract.special import tables
from probabstract.special.series import fitted_in_parallel

SMALL_MATRIX, SHORT_AXIS = 4, 10
Bitcast = Callable[[Array, str], Array]
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _log1p_near_zero(f: Array) -> Array:
    """For √½ ≤ 1 + f ≤ √2."""
    return f + (f * f) * fitted_in_parallel(tables.LOG_NEAR_ONE, f * (8 / 3) - 1 / 6)


@ops.routine(fused=True)
def _log_from_bits(x: Array, *, bitcast: Bitcast) -> Array:
    bits = bitcast(x, "int64")
    exponent = ops.bitwise_right_shift(bits - _BITS_OF_ROOT_HALF, 52)
    f = bitcast(bits - ops.bitwise_left_shift(exponent, 52), "float64") - 1
    value = ops.astype(ops.astype(exponent, "int32"), float) * math.log(2) + _log1p_near_zero(f)
    return ops.where(x > 0, ops.where(x < math.inf, value, x), ops.where(x == 0, -math.inf, math.nan))


@ops.routine(fused=True)
def _log1p_from_bits(x: Array, *, bitcast: Bitcast) -> Array:
    rounded = ops.abs(1 + x)  # which keeps a compiler from simplifying (1 + x) − 1, whose rounding error is the point
    lost = ops.where(ops.abs(x) < 1, (x - (rounded - 1)) / rounded, 0)
    return _log_from_bits.portable(1 + x, bitcast=bitcast) + lost


@ops.routine(fused=True)
def softplus_by_table(x: Array) -> Array:
    """Its logarithm is of a number between 1 and 2, so one halving does for taking the exponent apart."""
    small = ops.exp(-ops.abs(x))
    is_halved = small > math.sqrt(2) - 1
    logarithm = _log1p_near_zero(ops.where(is_halved, (small - 1) / 2, small)) + ops.where(is_halved, math.log(2), 0)
    return ops.where(x > 0, x, 0) + logarithm


@ops.routine(fused=True)
def _asinh_by_log(x: Array) -> Array:
    size, is_huge = ops.abs(x), ops.abs(x) > 1e100
    excess = ops.where(is_huge, 0, x * x / (1 + ops.sqrt(1 + x * x)))
    return ops.where(x < 0, -1.0, 1.0) * (ops.log1p(size + excess) + ops.where(is_huge, math.log(2), 0))


@ops.routine()
def _separate_root(x: Array, *, sqrt: Callable[[Array], Array]) -> Array:
    """XLA turns a division by a bare root into one operation, and then vectorises none of the loop around it."""
    return ops.abs(sqrt(x))


def _atan_up_to_one(x: Array) -> Array:
    return x + x * (x * x) * fitted_in_parallel(tables.ARCTANGENT, 2 * (x * x) - 1)


@ops.routine(fused=True)
def _atan_by_table(x: Array) -> Array:
    is_steep = ops.abs(x) > 1
    angle = _atan_up_to_one(ops.where(is_steep, -1 / x, x))
    return ops.where(is_steep, ops.where(x < 0, -math.pi / 2, math.pi / 2) + angle, angle)


@ops.routine(fused=True)
def _atan2_by_table(y: Array, x: Array) -> Array:
    rise, run = ops.abs(y), ops.abs(x)
    # Adding a reciprocal brings out the sign of a zero.
    is_left, is_below = x + 1 / x < 0, y + 1 / y < 0
    angle = _atan_by_table.portable(ops.where(rise == run, ops.sign(run), rise / run))
    angle = ops.where(is_left, math.pi - angle, angle)
    return ops.where(is_below, -angle, angle)


_log_from_bits.derivatives(lambda _, x, bitcast: 1 / x)
_log1p_from_bits.derivatives(lambda _, x, bitcast: 1 / (1 + x))
softplus_by_table.derivatives(lambda _, x: ops.sigmoid(x))
_separate_root.derivatives(lambda root, _, sqrt: 0.5 / root)
_atan_by_table.derivatives(lambda _, x: 1 / (1 + x * x))
_atan2_by_table.derivatives(lambda _, y, x: x / (x * x + y * y), lambda _, y, x: -y / (x * x + y * y))


def _substituted(lower: Array, b: Array, transpose: bool) -> Array:
    """`solve_triangular`, written out row by row."""
    size = lower.shape[-1]
    rows: dict[int, Array] = {}
    for i in reversed(range(size)) if transpose else range(size):
        known = [(lower[..., j, i, None] if transpose else lower[..., i, j, None]) * row for j, row in rows.items()]
        rows[i] = reduce(operator.sub, known, b[..., i, :]) / lower[..., i, i, None]
    return ops.stack([rows[i] for i in range(size)], -2)


def is_long_in_cpu_code(x: Array) -> bool:
    return decide([x]).backend.is_long_in_cpu_code(x)


def sum_of_terms(term: Callable[..., Array], *tables: Array) -> Array:
    """Σ term(*tables) along the last axis. Short rows are compiled a column at a time, which makes the loops long."""
    lengths = tuple(ops.shape(x)[-1] for x in tables)
    if not (any(map(is_long_in_cpu_code, tables)) and is_known(lengths) and max(lengths) <= SHORT_AXIS):
        return ops.sum(term(*tables), -1)
    return sum(term(*[x[..., i % x.shape[-1]] for x in tables]) for i in range(max(lengths)))


def _folded(join: Callable[[Array, Array], Array], x: Array) -> Array:
    """A reduction of the last axis as elementwise steps, which fuse with their neighbours."""
    return reduce(join, [x[..., i] for i in range(x.shape[-1])])


@ops.routine()
def _with_slope_of(twin: Array, value: Array) -> Array:
    """`value`, differentiated as its equal `twin`, which a compiler then need not compute."""
    return value


def _folded_sum(plain: Callable[[Array, tuple[int, ...]], Array], x: Array) -> Array:
    """The `plain` sum's gradient is a broadcast, where that of each slice would be padded with zeros."""
    return _with_slope_of(plain(x, (x.ndim - 1,)), _folded(operator.add, x))


@ops.routine()
def _folded_max(x: Array) -> Array:
    return _folded(lambda a, b: ops.where((a > b) | ops.isnan(a), a, b), x)


def _folded_pick(x: Array, indices: Array) -> Array:
    """One entry of each row, by comparisons in place of a look-up."""
    picked = x[..., 0]
    for i in range(1, x.shape[-1]):
        picked = ops.where(indices[..., 0] == i, x[..., i], picked)
    return picked[..., None]


def _shared_between_ties(_: Sequence[bool], outputs: Sequence[Array], x: Array) -> list[Array]:
    is_largest = ops.astype(x == outputs[0][..., None], float)
    return [is_largest / ops.sum(is_largest, -1)[..., None]]


_with_slope_of.derivatives(lambda value, *_: ops.ones_like(value), None)
_folded_max.gradient(lambda x: [_folded_max.portable(x)], _shared_between_ties)


def vectorise(backend: Backend, bitcast: Bitcast) -> None:
    """Replace the backend's own operations wherever an operand `is_long_in_cpu_code`."""

    def replace(name: str, ours: Callable[..., Array], dtypes: tuple[str, ...] = ("float64",)) -> None:
        theirs = getattr(backend, name)

        def operation(*operands: Array) -> Array:
            is_long = any(map(backend.is_long_in_cpu_code, operands))
            return (ours if is_long and backend.dtype_of(operands[0]) in dtypes else theirs)(*operands)

        setattr(backend, name, operation)

    def fold(name: str, ours: Callable[[Array], Array]) -> None:
        theirs = getattr(backend, name)

        def reduction(x: Array, axes: tuple[int, ...]) -> Array:
            is_short = backend.is_long_in_cpu_code(x) and axes == (x.ndim - 1,) and x.shape[-1] <= SHORT_AXIS
            return ours(x) if is_short and "int" not in backend.dtype_of(x) else theirs(x, axes)

        setattr(backend, name, reduction)

    fold("sum", partial(_folded_sum, backend.sum))
    fold("any", partial(_folded, operator.or_))
    fold("max", _folded_max)
    replace("log", partial(_log_from_bits, bitcast=bitcast))
    replace("log1p", partial(_log1p_from_bits, bitcast=bitcast))
    replace("asinh", _asinh_by_log)  # `ops.asinh` has its own derivative
    replace("sqrt", partial(_separate_root, sqrt=backend.sqrt))
    replace("atan", _atan_by_table, ("float32", "float64"))
    replace("atan2", _atan2_by_table, ("float32", "float64"))
    one_at_a_time, looked_up = backend.solve_triangular, backend.take_along_axis

    def take_along_axis(x: Array, indices: Array, axis: int) -> Array:
        is_short = backend.is_long_in_cpu_code(x) and axis == x.ndim - 1 and x.shape[-1] <= SHORT_AXIS
        if not (is_short and indices.shape == (*x.shape[:-1], 1) and "float" in backend.dtype_of(x)):
            return looked_up(x, indices, axis)
        is_picked = indices == ops.arange(x.shape[-1])
        return _with_slope_of(ops.sum(ops.where(is_picked, x, 0), -1, keepdims=True), _folded_pick(x, indices))

    def solve_triangular(lower: Array, b: Array, transpose: bool) -> Array:
        are_many_and_small = backend.is_long_in_cpu_code(lower) and lower.shape[-1] <= SMALL_MATRIX
        return (_substituted if are_many_and_small else one_at_a_time)(lower, b, transpose)

    backend.solve_triangular, backend.take_along_axis = solve_triangular, take_along_axis
