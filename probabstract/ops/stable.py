"""Exponentials and logarithms that keep their relative accuracy, and their derivatives', in the tails."""

import math

from probabstract.ops import reductions
from probabstract.ops.creation import astype
from probabstract.ops.dispatch import axis_indices, floated, on_floats
from probabstract.ops.elementwise import abs, cosh, exp, isfinite, isnan, log, log1p, maximum, stop_gradient, where
from probabstract.ops.loops import surely
from probabstract.ops.reductions import Axes
from probabstract.ops.routines import routine
from probabstract.ops.shapes import expand_dims, ndim, shape, squeeze
from probabstract.plugin import Array

_asinh, _expm1, _tanh = on_floats("asinh"), on_floats("expm1"), on_floats("tanh")


@routine()
def expm1(x: Array) -> Array:
    """eˣ − 1."""
    return _expm1(x)


@routine()
def asinh(x: Array) -> Array:
    """Its slope is right where x² overflows."""
    return _asinh(x)


@routine()
def tanh(x: Array) -> Array:
    """Its slope keeps its digits where the value has rounded to ±1."""
    return _tanh(x)


@routine()
def sigmoid(x: Array) -> Array:
    """1 / (1 + e⁻ˣ)."""
    small = exp(-abs(x))
    return where(x >= 0, 1, small) / (1 + small)


@routine()
def softplus(x: Array) -> Array:
    """log(1 + eˣ)."""
    return maximum(x, 0) + log1p(exp(-abs(x)))


@routine()
def logaddexp(x1: Array, x2: Array) -> Array:
    """log(e^x1 + e^x2)."""
    return maximum(x1, x2) + log1p(exp(-abs(_gap(x1, x2))))


def _gap(x1: Array, x2: Array) -> Array:
    """x1 − x2, which is 0 for equal infinities too."""
    infinite = (x1 == x2) & ~isfinite(x1)
    return where(infinite, 0, x1) - where(infinite, 0, x2)


# The frameworks derive these from the value, which has rounded to ±1 by the time the slope is small.
expm1.derivatives(lambda _, x: exp(x))
tanh.derivatives(lambda _, x: 4 * sigmoid(2 * x) * sigmoid(-2 * x))
sigmoid.derivatives(lambda y, x: y * sigmoid(-x))
softplus.derivatives(lambda _, x: sigmoid(x))
logaddexp.derivatives(lambda _, a, b: sigmoid(_gap(a, b)), lambda _, a, b: sigmoid(_gap(b, a)))
# Theirs squares x, which overflows.
asinh.derivatives(lambda y, _: 1 / cosh(y))


def log_sigmoid(x: Array, /) -> Array:
    """log sigmoid(x), which is finite where the sigmoid underflows."""
    place, (x,) = floated((x,))
    return place.run(lambda: -softplus(-x))


def _peak_and_rest(x: Array, axis: Axes) -> tuple[Array, Array]:
    """m and r with logsumexp(x) = m + r, where m is the largest term, or 0 if that is not finite."""
    axes = axis_indices(axis, x.ndim)  # they come back last, since XLA vectorises no loop that ends in one element
    largest = stop_gradient(reductions.max(x, axis))
    finite = isfinite(largest)
    is_plain = surely(finite)
    peak = expand_dims(largest if is_plain else where(finite, largest, 0), axes)
    # Leaving one largest term out of the sum keeps r accurate when the others are tiny.
    gaps = x - peak if is_plain else where(expand_dims(finite, axes), x - peak, 0)
    is_peak, terms = astype(gaps == 0, float), exp(gaps)
    others, ties = (reductions.sum(part, axis) for part in (terms - is_peak, is_peak))
    rest = log1p(others + (ties - 1))
    return peak, expand_dims(rest if is_plain else where(finite, rest, largest), axes)


def logsumexp(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """log Σ eˣ. Where every term is -inf it is -inf, with a gradient of zero."""
    place, (x,) = floated((x,))

    def total() -> Array:
        if any(isinstance(length, int) and length == 0 for length in shape(x)):
            return log(reductions.sum(x, axis, keepdims=keepdims))
        peak, rest = _peak_and_rest(x, axis)
        return peak + rest if keepdims else squeeze(peak + rest, tuple(range(x.ndim)) if axis is None else axis)

    return place.run(total)


@routine()
def _log_softmax(x: Array, *, axes: tuple[int, ...]) -> Array:
    peak, rest = _peak_and_rest(x, axes)
    return (x - peak) - rest


def _shares(logs: Array) -> tuple[Array, Array]:
    """Each share p, and whether it is so near 1 that its own slope, 1 − p, must come from the others."""
    is_lost = isnan(logs)  # in a row with no finite peak, which must spoil no other's gradient
    return exp(logs if surely(~is_lost) else where(is_lost, -math.inf, logs)), logs > -1 / 16


def _total(x: Array, axes: tuple[int, ...]) -> Array:
    return expand_dims(reductions.sum(x, axes), axes)


def _change_of_logs(change: Array, logs: Array, *, axes: tuple[int, ...]) -> Array:
    shares, is_dominant = _shares(logs)
    relative = where(is_dominant, 0, change - _total(where(is_dominant, change, 0), axes))
    return relative - _total(shares * relative, axes)


def _gradient_of_logits(gradient: Array, logs: Array, *, axes: tuple[int, ...]) -> Array:
    shares, is_dominant = _shares(logs)
    plain = gradient - shares * _total(gradient, axes)
    return plain if surely(~is_dominant) else where(is_dominant, -_total(where(is_dominant, 0, plain), axes), plain)


_log_softmax.jacobian(_change_of_logs, _gradient_of_logits)


def log_softmax(x: Array, /, axis: Axes = -1) -> Array:
    """x − logsumexp(x), which keeps its digits for a share near 1, as do its derivatives."""
    return _log_softmax(x, axes=axis_indices(axis, ndim(x)))


def softmax(x: Array, /, axis: Axes = -1) -> Array:
    """eˣ / Σ eˣ, without overflow."""
    return exp(log_softmax(x, axis))
