"""Array operations for which `autograd` has no derivative, or one of the wrong shape, as primitives of our own."""

from collections.abc import Callable, Sequence
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defjvp, defvjp, defvjp_argnum, primitive, vspace
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.numpy.numpy_vjps import untake
from autograd.tracer import getval

from probabstract.plugin import Array, Shape
from probabstract_numpy import long_arrays, reductions
from probabstract_numpy.recording import Recorded, as_one_step

Primitive = Callable[..., Array]


def shape(x: Array) -> Shape:
    return np.shape(getval(x))


def unbroadcast(gradient: Array, target: Array) -> Array:
    """Sum `gradient` over the axes that broadcasting added to `target`."""
    return _summed_to(shape(target), gradient)


def _summed_to(want: Shape, gradient: Array) -> Array:
    have = shape(gradient)
    if have == want:
        return gradient
    added = len(have) - len(want)
    axes = tuple(axis for axis, length in enumerate(have) if axis < added or want[axis - added] != length)
    return anp.reshape(total(gradient, axes), want)


def differentiable(
    function: Callable[..., Array], *pullbacks: Callable[..., Array] | None, pointwise: bool = False
) -> Primitive:
    """`with_pullbacks`, for a function that a tape takes as one step."""
    return with_pullbacks(as_one_step(function, pointwise), *pullbacks)


def with_pullbacks(function: Callable[..., Array], *pullbacks: Callable[..., Array] | None) -> Primitive:
    """`function` as a primitive, with a pullback `(cotangent, value, *arguments)` or None for each argument."""
    wrapped = primitive(function)

    def maker(position: int, value: Array, arguments: Sequence[Any], _: object) -> Callable[[Array], Array]:
        pullback = pullbacks[position]
        assert pullback is not None
        return lambda cotangent: pullback(cotangent, value, *arguments)

    defvjp_argnum(wrapped, maker)
    return wrapped


def _spread(reduced: Array, x: Array, axes: tuple[int, ...]) -> Array:
    return anp.reshape(reduced, [1 if axis in axes else length for axis, length in enumerate(shape(x))])


def _share_of_max(g: Array, largest: Array, x: Array, axes: tuple[int, ...]) -> Array:
    ties = (getval(x) == _spread(getval(largest), x, axes)).astype(getval(x).dtype)
    return _spread(g, x, axes) * (ties / _spread(total(ties, axes), x, axes))


def _product_of_others(g: Array, product: Array, x: Array, axes: tuple[int, ...]) -> Array:
    zero = getval(x) == 0
    factors = where(zero, 1, x)
    zeros_elsewhere = zero.sum(axes, keepdims=True) - zero
    the_zero_elsewhere = _spread(total(where(zero, x, 0), axes), x, axes) - where(zero, x, 0)
    others = _spread(prod(factors, axes), x, axes) / factors
    return (
        _spread(g, x, axes)
        * others
        * where(zeros_elsewhere == 0, 1, where(zeros_elsewhere == 1, the_zero_elsewhere, 0))
    )


def added_to_zeros(values: Array, index: tuple[Any, ...], lengths: Shape) -> Array:
    result = np.zeros(lengths, values.dtype)
    if any(isinstance(part, (np.ndarray, list)) for part in (index if isinstance(index, tuple) else [index])):
        np.add.at(result, index, values)
    else:
        result[index] = values
    return result


def diagonal_of(x: Array) -> Array:
    return np.diagonal(x, 0, -2, -1)


def _tally(values: Array, indices: Array, length: int) -> Array:
    return np.bincount(indices.ravel(), values.ravel(), length).astype(values.dtype, copy=False)


def _taken_back(g: Array, _: Array, x: Array, indices: Array, axis: int) -> Array:
    if len(shape(x)) == 1:
        return tally(g, indices, *shape(x))
    return add_at(g, (slice(None),) * axis + (indices,), shape(x))


def _put_back(g: Array, _: Array, x: Array, indices: Array, axis: int) -> Array:
    grids = np.indices(shape(x), sparse=True)
    if indices.shape[axis] == 1:
        return where(grids[axis] == indices, g, 0)
    return add_at(g, (*grids[:axis], indices, *grids[axis + 1 :]), shape(x))


def _elementary(name: str, *pullbacks: Callable[..., Array]) -> Primitive:
    return differentiable(long_arrays.ELEMENTARY[name], *pullbacks, pointwise=True)


astype: Primitive = differentiable(np.astype, lambda g, _, x, dtype: astype(g, getval(x).dtype), pointwise=True)
absolute: Primitive = differentiable(np.abs, lambda g, _, x: g * np.sign(getval(x)), pointwise=True)
exp = _elementary("exp", lambda g, y, _: g * y)
expm1 = _elementary("expm1", lambda g, y, _: g * (y + 1))
log = _elementary("log", lambda g, _, x: g / x)
log1p = _elementary("log1p", lambda g, _, x: g / (x + 1))
pow: Primitive = _elementary(
    "pow",
    lambda g, _, x, y: unbroadcast(g * y * pow(x, where(y != 0, y - 1, 1)), x),
    lambda g, power, x, y: unbroadcast(g * log(where(x != 0, x, 1)) * power, y),
)
sin: Primitive = _elementary("sin", lambda g, _, x: g * cos(x))
cos: Primitive = _elementary("cos", lambda g, _, x: -g * sin(x))
tan = _elementary("tan", lambda g, y, _: g * (1 + y * y))
sinh: Primitive = _elementary("sinh", lambda g, _, x: g * cosh(x))
cosh: Primitive = _elementary("cosh", lambda g, _, x: g * sinh(x))
tanh = _elementary("tanh", lambda g, y, _: g * (1 - y * y))
atanh = _elementary("atanh", lambda g, _, x: g / (1 - x * x))
asinh = _elementary("asinh", lambda g, _, x: g / anp.sqrt(x * x + 1))
atan = _elementary("atan", lambda g, _, x: g / (1 + x * x))
atan2 = _elementary(
    "atan2",
    lambda g, _, y, x: unbroadcast(g * x / (x * x + y * y), y),
    lambda g, _, y, x: unbroadcast(g * -y / (x * x + y * y), x),
)
where: Primitive = differentiable(
    long_arrays.where,
    None,
    lambda g, _, condition, a, b: unbroadcast(where(condition, g, 0), a),
    lambda g, _, condition, a, b: unbroadcast(where(condition, 0, g), b),
    pointwise=True,
)
broadcast_to: Primitive = differentiable(np.broadcast_to, lambda g, _, x, lengths: unbroadcast(g, x))
flip: Primitive = differentiable(np.flip, lambda g, _, x, axis: flip(g, axis))
total: Primitive = differentiable(reductions.total, lambda g, _, x, axes: broadcast_to(_spread(g, x, axes), shape(x)))
prod: Primitive = differentiable(lambda x, axes: np.multiply.reduce(x, axes, x.dtype), _product_of_others)
largest: Primitive = differentiable(reductions.largest, _share_of_max)
any_of = as_one_step(reductions.any_of)
searchsorted = as_one_step(long_arrays.searchsorted)
cumulative_sum: Primitive = differentiable(
    reductions.cumulative_sum, lambda g, _, x, axis: flip(cumulative_sum(flip(g, axis), axis), axis)
)
diagonal: Primitive = differentiable(
    diagonal_of,
    lambda g, _, x: add_at(g, (..., *np.diag_indices(shape(g)[-1])), shape(x)),
)
add_at: Primitive = differentiable(added_to_zeros, lambda g, _, values, index, lengths: g[index])
tally: Primitive = differentiable(_tally, lambda g, _, values, indices, length: take(g, indices, 0))
take: Primitive = differentiable(np.take, _taken_back)
take_along_axis: Primitive = differentiable(long_arrays.take_along_axis, _put_back)

stack = primitive(lambda axis, *arrays: np.stack(arrays, axis))
defvjp_argnum(stack, lambda position, _, arguments, __: lambda g: g[(slice(None),) * arguments[0] + (position - 1,)])
concat = primitive(lambda axis, *arrays: np.concatenate(arrays, axis))


def _concat_pullback(position: int, _: Array, arguments: Sequence[Any], __: object) -> Callable[[Array], Array]:
    axis, lengths = arguments[0], [shape(x)[arguments[0]] for x in arguments[1 : position + 1]]
    return lambda g: g[(slice(None),) * axis + (slice(sum(lengths[:-1]), sum(lengths)),)]


def _index_pullback(_: Array, x: Array, index: Any) -> Callable[[Array], Array]:
    """`autograd` adds this gradient in place, which fails once a scalar's has become a NumPy number."""
    if type(getval(x)) is Recorded and shape(x):  # and a tape takes nothing in place
        return lambda g: add_at(g, index, shape(x))
    return (lambda g: untake(g, index, vspace(x))) if shape(x) else anp.sum


def _real(x: Array) -> Array:
    return anp.real(x) if np.iscomplexobj(getval(x)) else x


def _pullback_for(x: Any, slope: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """`autograd`'s own adds up float32 one term at a time. The rules that use this serve its other users too."""
    want, is_complex = shape(x), np.iscomplexobj(getval(x))
    return lambda g: _summed_to(want, slope(g) if is_complex else _real(slope(g)))


defjvp(total, "same")
defvjp(anp.add, lambda _, a, b: _pullback_for(a, lambda g: g), lambda _, a, b: _pullback_for(b, lambda g: g))
defvjp(anp.subtract, lambda _, a, b: _pullback_for(a, lambda g: g), lambda _, a, b: _pullback_for(b, lambda g: -g))
defvjp(
    anp.multiply, lambda _, a, b: _pullback_for(a, lambda g: b * g), lambda _, a, b: _pullback_for(b, lambda g: a * g)
)
for _divide in (anp.divide, anp.true_divide):
    defvjp(
        _divide,
        lambda _, a, b: _pullback_for(a, lambda g: g / b),
        lambda quotient, a, b: _pullback_for(b, lambda g: -g * quotient / b),
    )
defvjp_argnum(concat, _concat_pullback)
defvjp(ArrayBox.__getitem__, _index_pullback)
