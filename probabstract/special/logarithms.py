"""Logarithms in the combinations that cancel, or that meet 0·log 0."""

import math
from collections.abc import Callable

from probabstract import ops
from probabstract.ops import Array
from probabstract.special.series import by_precision, polynomial

NEAR = 0.2
"""`atanh_excess` holds up to here."""


def atanh_excess(v: Array) -> Array:
    """atanh(v) − v, for |v| ≤ NEAR."""
    square = v * v
    return v * square * polynomial([1 / (2 * n + 3) for n in range(by_precision(v, 5, 11))], square)


def relative_gap(top: Array, bottom: Array, gap: Array) -> Array:
    """top/bottom − 1, given gap = top − bottom, in the form whose value and derivatives do not cancel."""
    return ops.where(ops.abs(gap) < 0.5 * bottom, gap / bottom, top / bottom - 1)


@ops.routine()
def quotient(top: Array, bottom: Array) -> Array:
    """top/bottom. The frameworks' own slope squares the bottom, and may overflow though the gradient would not."""
    return top / bottom


quotient.derivatives(lambda _, top, bottom: 1 / bottom, lambda value, _, bottom: (-value, 1 / bottom))


def one_at_origin(x: Array, y: Array) -> Array:
    """`y`, but 1 where both are 0, so that x/y and x·log y have finite derivatives."""
    return y if ops.surely(y != 0) else ops.where((x == 0) & (y == 0), 1, y)


def unless_infinite(slope: Array, x: Array, y: Array) -> Array:
    """The `slope` of a sum with the term x·log y, but 0 where that is infinite. A mixture would make it 0·∞."""
    return slope if ops.surely(y != 0) else ops.where((y == 0) & (x != 0), 0, slope)


@ops.routine(fused=True)
def log1pmx(x: Array) -> Array:
    """log(1 + x) − x."""
    v = x / (2 + x)
    far = ops.log1p(ops.where(x == math.inf, 0, x)) - x
    return ops.where(ops.abs(v) < NEAR, 2 * atanh_excess(v) - x * v, far)


def raised(small: Array, large: Array) -> tuple[Array, Array]:
    """`small`, scaled up if need be until its ratio with `large` is huge but in range, and the log of that factor."""
    factor, shift = by_precision(small, 2.0**100, 2.0**960), 0.0
    least = ops.where(large < math.inf, large, 0) * ops.finfo(small).smallest_normal
    for _ in range(2):
        is_far = small < least
        small, shift = ops.where(is_far, small * factor, small), ops.where(is_far, shift + math.log(factor), shift)
    return small, shift


@ops.routine(fused=True)
def _log_ratio(a: Array, b: Array, gap: Array) -> Array:
    growth = gap / b
    if ops.surely((growth > by_precision(growth, 2**-4, 2**-10) - 1) & (growth < math.inf)):
        return ops.log1p(growth)
    small, size, sign = ops.where(gap < 0, a, b), ops.abs(gap), ops.where(gap < 0, -1.0, 1.0)
    if ops.surely((growth := size / small) < math.inf):
        return sign * ops.log1p(growth)
    small, shift = raised(small, size)
    return sign * (ops.log1p(size / small) + shift)


def log_ratio(a: Array, b: Array, gap: Array = None) -> Array:
    """log(a/b), for numbers that may be very close or very far apart. Give `gap` = a − b if it is known better."""
    return _log_ratio(a, b, a - b if gap is None else gap)


@ops.routine()
def xlogy(x: Array, y: Array) -> Array:
    """x·log y, which is 0 at x = 0."""
    return _times(x, ops.log, y)


@ops.routine()
def xlog1py(x: Array, y: Array) -> Array:
    """x·log(1 + y), which is 0 at x = 0."""
    return _times(x, ops.log1p, y)


def _times(x: Array, logarithm: Callable[[Array], Array], y: Array) -> Array:
    product = x * logarithm(y)
    return product if ops.surely(x != 0) else ops.where((x == 0) & ~ops.isnan(y), 0, product)


@ops.routine(fused=True)
def log1mexp(x: Array) -> Array:
    """log(1 − eˣ), for x ≤ 0."""
    return ops.branch(x > -math.log(2), lambda x: ops.log(-ops.expm1(x)), lambda x: ops.log1p(-ops.exp(x)), x)


def _usable(x: Array, y: Array, lowest: float) -> Array:
    """`y`, moved to where its logarithm is 0 if that is not finite and x = 0 makes it irrelevant."""
    return y if ops.surely(x != 0) else ops.where((x == 0) & ((y <= lowest) | (y == math.inf)), lowest + 1, y)


_log_ratio.derivatives(lambda _, a, b, gap: 1 / a, lambda _, a, b, gap: -1 / b, None)
log1pmx.derivatives(lambda _, x: relative_gap(1.0, 1 + x, -x))
xlogy.derivatives(
    lambda _, x, y: unless_infinite(ops.log(_usable(x, y, 0)), x, y),
    lambda _, x, y: unless_infinite(x / _usable(x, y, 0), x, y),
)
xlog1py.derivatives(
    lambda _, x, y: unless_infinite(ops.log1p(_usable(x, y, -1)), x, 1 + y),
    lambda _, x, y: unless_infinite(x / (1 + _usable(x, y, -1)), x, 1 + y),
)
log1mexp.derivatives(lambda _, x: -ops.exp(x) / ops.abs(ops.expm1(x)))
