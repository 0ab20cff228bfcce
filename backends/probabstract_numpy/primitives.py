"""Array operations for which `autograd` has no derivative, or one of the wrong shape, as primitives of our own."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import autograd.numpy as anp
import numpy as np
from autograd.extend import defvjp, defvjp_argnum, primitive, vspace
from autograd.numpy.numpy_boxes import ArrayBox
from autograd.numpy.numpy_vjps import untake
from autograd.tracer import getval

from probabstract.plugin import Array, Shape
from probabstract_numpy import long_arrays
from probabstract_numpy.recording import Recorded, as_one_step

LONG_SUM = 64
"""NumPy adds one element at a time along all but the last axis. Past this many, float32 sums run in float64."""


Primitive = Callable[..., Array]


def shape(x: Array) -> Shape:
    return np.shape(getval(x))


def unbroadcast(gradient: Array, target: Array) -> Array:
    """Sum `gradient` over the axes that broadcasting added to `target`."""
    have, want = shape(gradient), shape(target)
    if have == want:
        return gradient
    added = len(have) - len(want)
    axes = tuple(axis for axis, length in enumerate(have) if axis < added or want[axis - added] != length)
    return anp.reshape(total(gradient, axes), want)


def differentiable(
    function: Callable[..., Array], *pullbacks: Callable[..., Array] | None, pointwise: bool = False
) -> Primitive:
    """`function` as a primitive, with a pullback `(cotangent, value, *arguments)` or None for each argument."""
    wrapped = primitive(as_one_step(function, pointwise))

    def maker(position: int, value: Array, arguments: Sequence[Any], _: object) -> Callable[[Array], Array]:
        pullback = pullbacks[position]
        assert pullback is not None
        return lambda cotangent: pullback(cotangent, value, *arguments)

    defvjp_argnum(wrapped, maker)
    return wrapped


def _spread(reduced: Array, x: Array, axes: tuple[int, ...]) -> Array:
    return anp.reshape(reduced, [1 if axis in axes else length for axis, length in enumerate(shape(x))])


def _total(x: Array, axes: tuple[int, ...]) -> Array:
    if x.size > LONG_SUM and x.dtype == np.float32 and math.prod([x.shape[axis] for axis in axes]) > LONG_SUM:
        is_pairwise = x.flags.c_contiguous and min(axes) == x.ndim - len(axes)
        if not is_pairwise:
            return np.add.reduce(x, axes, np.float64).astype(np.float32)
    return long_arrays.reduced(np.add.reduce, x, axes, x.dtype)


def _cumulative_sum(x: Array, axis: int) -> Array:
    is_long = x.dtype == np.float32 and x.shape[axis] > LONG_SUM
    return np.cumsum(x, axis, np.float64 if is_long else x.dtype).astype(x.dtype, copy=False)


def _share_of_max(g: Array, largest: Array, x: Array, axes: tuple[int, ...]) -> Array:
    ties = (getval(x) == _spread(getval(largest), x, axes)).astype(getval(x).dtype)
    return _spread(g, x, axes) * (ties / ties.sum(axes, keepdims=True))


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


def _add_at(values: Array, index: tuple[Any, ...], lengths: Shape) -> Array:
    result = np.zeros(lengths, values.dtype)
    if any(isinstance(part, (np.ndarray, list)) for part in (index if isinstance(index, tuple) else [index])):
        np.add.at(result, index, values)
    else:
        result[index] = values
    return result


def _along(indices: Array, axis: int) -> tuple[Array, ...]:
    grids = np.indices(indices.shape, sparse=True)
    return (*grids[:axis], indices, *grids[axis + 1 :])


def _elementary(name: str, *pullbacks: Callable[..., Array]) -> Primitive:
    return differentiable(long_arrays.ELEMENTARY[name], *pullbacks, pointwise=True)


astype: Primitive = differentiable(np.astype, lambda g, _, x, dtype: astype(g, getval(x).dtype), pointwise=True)
absolute: Primitive = differentiable(np.abs, lambda g, _, x: g * np.sign(getval(x)), pointwise=True)
exp = _elementary("exp", lambda g, y, _: g * y)
expm1 = _elementary("expm1", lambda g, y, _: g * (y + 1))
log = _elementary("log", lambda g, _, x: g / x)
log1p = _elementary("log1p", lambda g, _, x: g / (x + 1))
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
total: Primitive = differentiable(_total, lambda g, _, x, axes: broadcast_to(_spread(g, x, axes), shape(x)))
prod: Primitive = differentiable(lambda x, axes: np.multiply.reduce(x, axes, x.dtype), _product_of_others)
largest: Primitive = differentiable(partial(long_arrays.reduced, np.maximum.reduce), _share_of_max)
any_of = as_one_step(partial(long_arrays.reduced, np.logical_or.reduce))
searchsorted = as_one_step(long_arrays.searchsorted)
cumulative_sum: Primitive = differentiable(
    _cumulative_sum, lambda g, _, x, axis: flip(cumulative_sum(flip(g, axis), axis), axis)
)
diagonal: Primitive = differentiable(
    lambda x: np.diagonal(x, 0, -2, -1),
    lambda g, _, x: add_at(g, (..., *np.diag_indices(shape(g)[-1])), shape(x)),
)
add_at: Primitive = differentiable(_add_at, lambda g, _, values, index, lengths: g[index])
take: Primitive = differentiable(
    np.take, lambda g, _, x, indices, axis: add_at(g, (slice(None),) * axis + (indices,), shape(x))
)
take_along_axis: Primitive = differentiable(
    np.take_along_axis, lambda g, _, x, at, axis: add_at(g, _along(at, axis), shape(x))
)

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


defvjp_argnum(concat, _concat_pullback)
defvjp(ArrayBox.__getitem__, _index_pullback)
