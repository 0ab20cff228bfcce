"""Functions of each element."""

import math
import operator
from collections.abc import Callable

from probabstract.ops.dispatch import assembled, converted, floated, on_floats, on_numbers, promoted
from probabstract.plugin import Array
from probabstract.runtime.arrays import dtype_of
from probabstract.runtime.dtypes import is_float
from probabstract.runtime.placement import decide
from probabstract.runtime.settings import thread

abs = on_numbers("abs")
floor = on_floats("floor")
sqrt = on_floats("sqrt")
exp = on_floats("exp")
log = on_floats("log")
log1p = on_floats("log1p")
sin = on_floats("sin")
cos = on_floats("cos")
tan = on_floats("tan")
asin = on_floats("asin")
acos = on_floats("acos")
atan = on_floats("atan")
sinh = on_floats("sinh")
cosh = on_floats("cosh")
acosh = on_floats("acosh")
atanh = on_floats("atanh")
isnan = on_floats("isnan")
pow = on_floats("pow")
atan2 = on_floats("atan2")
maximum = on_numbers("maximum")
minimum = on_numbers("minimum")
bitwise_left_shift = on_numbers("bitwise_left_shift")
bitwise_right_shift = on_numbers("bitwise_right_shift")


def _with_promotion(function: Callable[..., Array], as_floats: bool = False) -> Callable[..., Array]:
    """A Python operator that, unlike the frameworks' own, takes any mix of dtypes and neutral data."""

    def operation(*operands: Array) -> Array:
        place = thread.placement
        if place is not None and all(map(place.holds, operands)):
            return function(*operands)
        place, arrays = floated(operands) if as_floats else promoted(operands)
        return place.run(function, *arrays)

    return operation


add = _with_promotion(operator.add)
subtract = _with_promotion(operator.sub)
multiply = _with_promotion(operator.mul)
divide = _with_promotion(operator.truediv, as_floats=True)
negative = _with_promotion(operator.neg)
square = _with_promotion(lambda x: x * x)
reciprocal = _with_promotion(lambda x: 1 / x, as_floats=True)
equal = _with_promotion(operator.eq)
not_equal = _with_promotion(operator.ne)
less = _with_promotion(operator.lt)
less_equal = _with_promotion(operator.le)
greater = _with_promotion(operator.gt)
greater_equal = _with_promotion(operator.ge)
logical_and = _with_promotion(operator.and_)
logical_or = _with_promotion(operator.or_)
logical_not = _with_promotion(operator.invert)
ceil = _with_promotion(lambda x: -floor(-x), as_floats=True)
isfinite = _with_promotion(lambda x: abs(x) < math.inf, as_floats=True)
isinf = _with_promotion(lambda x: abs(x) == math.inf, as_floats=True)
log2 = _with_promotion(lambda x: log(x) / math.log(2), as_floats=True)
log10 = _with_promotion(lambda x: log(x) / math.log(10), as_floats=True)
remainder = _with_promotion(lambda x, y: x - y * floor(x / y) if is_float(dtype_of(x)) else x % y)


def where(condition: Array, x1: Array, x2: Array, /) -> Array:
    """`x1` where `condition` holds, else `x2`. A NaN derivative of the side not taken still spreads: see `branch`."""
    place = thread.placement
    if place is not None and isinstance(condition, place.backend.array_types) and dtype_of(condition) == "bool":
        return place.backend.where(condition, *promoted((x1, x2))[1])
    operands = [assembled(condition), assembled(x1), assembled(x2)]
    place = decide(operands)
    return place.run(lambda: place.backend.where(place.cast(operands[0], "bool"), *promoted(operands[1:])[1]))


def clip(x: Array, /, min: Array = None, max: Array = None) -> Array:
    x = converted(x)[1] if min is None else maximum(x, min)
    return x if max is None else minimum(x, max)


def sign(x: Array, /) -> Array:
    place, x = converted(x)
    return place.run(lambda: where(x > 0, 1, where(x < 0, -1, place.backend.stop_gradient(x))))


def round(x: Array, /) -> Array:
    """The nearest whole number, with halves going to the even one."""
    place, (x,) = floated((x,))

    def nearest() -> Array:
        below = floor(x)
        is_odd = below != 2 * floor(below / 2)
        return where((x - below > 0.5) | ((x - below == 0.5) & is_odd), below + 1, below)

    return place.run(nearest)


def stop_gradient(x: Array, /) -> Array:
    """`x`, as a constant to differentiation."""
    place, x = converted(x)
    return place.run(place.backend.stop_gradient, x)
