"""Exponentials and logarithms that keep their relative accuracy, and their derivatives', in the tails."""

import math

from probabstract.ops import reductions
from probabstract.ops.creation import astype
from probabstract.ops.dispatch import axis_indices, floated, on_floats
from probabstract.ops.elementwise import abs, cosh, exp, isfinite, log, log1p, maximum, stop_gradient, where
from probabstract.ops.loops import surely
from probabstract.ops.reductions import Axes
from probabstract.ops.routines import routine
from probabstract.ops.shapes import expand_dims, ndim, shape, squeeze
from probabstract.plugin import Array

DOMINANT = 15 / 16
"""Above this share p, its own slope 1 − p comes from the other shares."""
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


class Exponentials:
    """eˣ⁻ᵐ along some axes, for the largest term m. Where that is not finite, `peak` is 0 and the terms are all 1."""

    def __init__(self, x: Array, axes: tuple[int, ...]) -> None:
        self.x, self.axes, self.largest = x, axes, stop_gradient(reductions.max(x, axes))
        self.is_plain = surely(finite := isfinite(self.largest))
        self.peak = expand_dims(self.largest if self.is_plain else where(finite, self.largest, 0), axes)
        self.gaps = x - self.peak if self.is_plain else where(expand_dims(finite, axes), x - self.peak, 0)
        self.terms = exp(self.gaps)

    def log_total(self) -> Array:
        """Leaving one largest term out of the sum keeps it accurate when the others are tiny."""
        is_peak = astype(self.gaps == 0, float)
        others, ties = (reductions.sum(part, self.axes) for part in (self.terms - is_peak, is_peak))
        total = log1p(others + (ties - 1))
        return expand_dims(total if self.is_plain else where(isfinite(self.largest), total, self.largest), self.axes)

    def log_shares(self) -> Array:
        return (self.x - self.peak) - self.log_total()

    def shares(self) -> Array:
        return self.terms * expand_dims(1 / reductions.sum(self.terms, self.axes), self.axes)


def logsumexp(x: Array, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """log Σ eˣ. Where every term is -inf it is -inf, with a gradient of zero."""
    place, (x,) = floated((x,))

    def total() -> Array:
        if any(isinstance(length, int) and length == 0 for length in shape(x)):
            return log(reductions.sum(x, axis, keepdims=keepdims))
        each = Exponentials(x, axis_indices(axis, x.ndim))
        kept = each.peak + each.log_total()
        return kept if keepdims else squeeze(kept, each.axes)

    return place.run(total)


def log_softmax(x: Array, /, axis: Axes = -1) -> Array:
    """x − logsumexp(x). For a share near 1 it keeps its digits, and so do its slopes."""
    return _log_softmax(x, axes=axis_indices(axis, ndim(x)))


def softmax(x: Array, /, axis: Axes = -1) -> Array:
    """eˣ / Σ eˣ, without overflow."""
    return _softmax(x, axes=axis_indices(axis, ndim(x)))


@routine()
def _log_softmax(x: Array, *, axes: tuple[int, ...]) -> Array:
    return Exponentials(x, axes).log_shares()


@routine()
def _softmax(x: Array, *, axes: tuple[int, ...]) -> Array:
    each = Exponentials(x, axes)
    return each.shares() if each.is_plain else where(expand_dims(isfinite(each.largest), axes), each.shares(), math.nan)


def _total(x: Array, axes: tuple[int, ...]) -> Array:
    """The axes come back last, since XLA vectorises no loop that ends in one element."""
    return expand_dims(reductions.sum(x, axes), axes)


def _change_of_logs(change: Array, shares: Array, axes: tuple[int, ...]) -> Array:
    is_dominant = shares > DOMINANT
    relative = where(is_dominant, 0, change - _total(where(is_dominant, change, 0), axes))
    return relative - _total(shares * relative, axes)


def gradient_of_logits(gradient: Array, shares: Array, axes: tuple[int, ...]) -> Array:
    """From the gradient of the logarithms of their shares."""
    plain, is_dominant = gradient - shares * _total(gradient, axes), shares > DOMINANT
    return plain if surely(~is_dominant) else where(is_dominant, -_total(where(is_dominant, 0, plain), axes), plain)


def _logs_and_shares(x: Array, *, axes: tuple[int, ...]) -> list[Array]:
    each = Exponentials(x, axes)
    return [each.log_shares(), each.shares()]


_log_softmax.jacobian(
    _logs_and_shares,
    lambda change, _, shares, axes: _change_of_logs(change, shares, axes),
    lambda gradient, _, shares, axes: gradient_of_logits(gradient, shares, axes),
)
_softmax.jacobian(
    None,
    lambda change, shares, axes: _known(shares) * _change_of_logs(change, _known(shares), axes),
    lambda gradient, shares, axes: gradient_of_logits(_known(shares) * gradient, _known(shares), axes),
)


def _known(shares: Array) -> Array:
    """A row with no finite peak must spoil no other's gradient."""
    return shares if surely(isfinite(shares)) else where(isfinite(shares), shares, 0)
