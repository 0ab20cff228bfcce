import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from probabstract import ops
from probabstract.bijectors.bijector import Bijector, Mapped
from probabstract.bijectors.formulas import append, prepend
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, constraints, option, parameter
from probabstract.parameters.fields import UpTo

LEAST_SHARE = 1e-3
"""Of a free spline's bins and slopes, against those of the identity."""


class Bin(NamedTuple):
    """The piece of a spline that holds each value."""

    is_inside: Array
    before: Array
    after: Array
    """The shares of the bin on each side of the value."""
    start: Array
    end: Array
    """Of the bin, on the other axis."""
    mean_slope: Array
    first_slope: Array
    last_slope: Array
    """All three are dy/dx."""

    def forward(self, x: Array, with_log_det: bool) -> list[Array]:
        is_inside, t, u, start, end, s, d0, d1 = self
        y = ops.where(is_inside, _between(start, end, t * (s * t + d0 * u), u * (s * u + d1 * t)), x)
        return [y, ops.where(is_inside, _log_slope(t, u, s, d0, d1), 0.0)] if with_log_det else [y]

    def inverse(self, y: Array, with_log_det: bool) -> list[Array]:
        is_inside, p, q, start, end, s, d0, d1 = self
        # t/u is the positive root of a quadratic, taken in the form that does not cancel.
        b, sp, sq = d0 * q - d1 * p, 2 * s * p, 2 * s * q
        root, is_early = ops.sqrt(b * b + sp * sq), b >= 0
        t, u = ops.where(is_early, sp, root - b), ops.where(is_early, root + b, sq)
        x = ops.where(is_inside, _between(start, end, t, u), y)
        return [x, ops.where(is_inside, -_log_slope(*_shares(t, u), s, d0, d1), 0.0)] if with_log_det else [x]


class _Spline(Bijector):
    _has_many_bends = True

    def _grows_slowly(self) -> bool:
        return True

    def _mapping(self, value: Array, inverts: bool, with_log_det: bool) -> Sequence[Array]:
        raise NotImplementedError

    def _forward(self, x: Array) -> Array:
        return self._mapping(x, inverts=False, with_log_det=False)[0]

    def _inverse(self, y: Array) -> Array:
        return self._mapping(y, inverts=True, with_log_det=False)[0]

    def _forward_and_log_det(self, x: Array) -> Mapped:
        y, log_det = self._mapping(x, inverts=False, with_log_det=True)
        return y, log_det

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        x, log_det = self._mapping(y, inverts=True, with_log_det=True)
        return x, log_det


class RationalQuadraticSpline(_Spline):
    """An increasing curve through knots, with a ratio of quadratics between each pair, and the identity outside them.

    The K bins start at `range_min` on both axes, and their widths and heights have the same sum. `knot_slopes` are the
    slopes at the K − 1 inner knots, or one slope for all. The slope at both ends is 1.
    """

    bin_widths: Array = parameter(constraints.positive_vector, trainable=False)
    bin_heights: Array = parameter(constraints.positive_vector, trainable=False)
    knot_slopes: Array = parameter(constraints.positive, event_ndims=UpTo(1, "knot_slopes"))
    range_min: Array = parameter(constraints.real, default=-1.0)

    def _check(self) -> None:
        widths, heights, slopes = (ops.shape(x)[-1:] for x in (self.bin_widths, self.bin_heights, self.knot_slopes))
        if widths and (widths != heights or slopes not in [(), (1,), (widths[0] - 1,)]):
            raise InvalidParameterError(
                "RationalQuadraticSpline needs K bin_widths, K bin_heights and K - 1 knot_slopes, "
                f"got the lengths {widths}, {heights} and {slopes}"
            )

    def _rules(self) -> Iterable[tuple[Array, str]]:
        width, height = ops.sum(self.bin_widths, -1), ops.sum(self.bin_heights, -1)
        return [(ops.abs(width - height) <= 1e-4 * width, "bin_widths and bin_heights must have the same sum")]

    def _mapping(self, value: Array, inverts: bool, with_log_det: bool) -> Sequence[Array]:
        inner_knots = ops.shape(self.bin_widths)[-1] - 1
        slopes = ops.broadcast_to(self.knot_slopes, (*ops.shape(self.knot_slopes)[:-1], inner_knots))
        parts = self.bin_widths, self.bin_heights, slopes, self.range_min[..., None]
        return given_spline(value, *parts, inverts=inverts, with_log_det=with_log_det)


@ops.routine()
def given_spline(
    value: Array, widths: Array, heights: Array, slopes: Array, low: Array, *, inverts: bool, with_log_det: bool
) -> tuple[Array, ...]:
    """The last axes of the parts have K, K, K − 1 and 1 entries, and the others broadcast with the value."""
    knots, other_knots = (
        low + ops.cumulative_sum(sizes, -1, include_initial=True)
        for sizes in ((heights, widths) if inverts else (widths, heights))
    )
    columns = ops.broadcast_arrays(knots, other_knots, prepend(1.0, append(slopes, 1.0)), append(heights / widths, 1.0))
    rows, knots = ops.stack(columns), ops.stop_gradient(columns[0])
    is_inside = ~((value <= knots[..., 0]) | (value >= knots[..., -1]))  # so that a NaN spreads
    inner = ops.where(is_inside, value, knots[..., 0])
    index = ops.sum(inner[..., None] >= knots[..., 1:-1], -1)
    # One lookup for everything, since each has a gradient the size of its table.
    table = ops.expand_dims(rows, tuple(range(1, index.ndim - rows.ndim + 3)))
    picked = ops.pick_last(table, ops.stack([index, index + 1])[:, None, ...])
    start, other_start, d0, s, end, other_end, d1, _ = ops.unstack(ops.reshape(picked, (8, *ops.shape(picked)[2:])))
    piece = Bin(is_inside, *_shares(inner - start, end - inner), other_start, other_end, s, d0, d1)
    return tuple((piece.inverse if inverts else piece.forward)(value, with_log_det))


class FreeSpline(_Spline):
    """A rational quadratic spline on ±`bound`, from 3K − 1 numbers that may be any. Zeros give the identity.

    They are K logits of the widths, K of the heights, and the inner knots' slopes before softplus. It is for a network
    to steer: its numbers are neither checked nor moved by fitting, and a NaN among them spreads.
    """

    numbers: Array = parameter(None, event_ndims=1)
    bound: float = option(default=4.0)

    _cost = "bins"

    def _check(self) -> None:
        shape = ops.shape(self.numbers)
        if shape and isinstance(shape[-1], int) and shape[-1] % 3 != 2:
            raise InvalidParameterError(f"FreeSpline needs 3K - 1 numbers for K bins, got {shape[-1]}")
        if not 0 < self.bound < math.inf:
            raise InvalidParameterError(f"FreeSpline: bound must be positive and finite, got {self.bound}")

    def _mapping(self, value: Array, inverts: bool, with_log_det: bool) -> Sequence[Array]:
        shape, count = ops.broadcast_shapes(ops.shape(value), self.batch_shape), ops.shape(self.numbers)[-1]
        value, numbers = ops.broadcast_to(value, shape), ops.broadcast_to(self.numbers, (*shape, count))
        return free_spline(value, numbers, bound=self.bound, inverts=inverts, with_log_det=with_log_det)


@ops.routine()
def free_spline(value: Array, numbers: Array, *, bound: float, inverts: bool, with_log_det: bool) -> tuple[Array, ...]:
    """Each value mapped by its own numbers. The axes are reversed, since every framework is slow along short rows."""
    shape, count = ops.shape(value), ops.shape(numbers)[-1]
    rows, entries = math.prod(shape[:-1]), math.prod(shape[-1:])
    numbers = ops.permute_dims(ops.reshape(numbers, (rows, entries, count)), (2, 1, 0))
    flat = ops.reshape(ops.matrix_transpose(ops.reshape(value, (rows, entries))), -1)
    piece = _free_bin_of(flat, ops.reshape(numbers, (count, entries * rows)), bound, inverts)
    results = (piece.inverse if inverts else piece.forward)(flat, with_log_det)
    return tuple([ops.reshape(ops.matrix_transpose(ops.reshape(x, (entries, rows))), shape) for x in results])


def _free_bin_of(value: Array, numbers: Array, bound: float, inverts: bool) -> Bin:
    """For a vector of values, with a column of numbers for each."""
    count, size = ops.shape(numbers)
    bins = (count + 1) // 3
    shares = plain_softmax(ops.reshape(numbers[: 2 * bins, :], (2, bins, size)), axis=1)
    matrix, offsets = _knots_of_shares(bins, bound)
    both = ops.add(ops.matmul(matrix, ops.reshape(shares, (2 * bins, size))), offsets)
    knots = ops.stop_gradient(both)[int(inverts) :: 2, :]
    is_inside = ~((value <= knots[0, :]) | (value >= knots[-1, :]))  # so that a NaN knot spreads
    value = ops.where(is_inside, value, knots[0, :])
    index = ops.sum(value >= knots[1:-1, :], 0)
    x0, y0, x1, y1 = ops.unstack(ops.take_along_axis(both, 2 * index + ops.arange(4)[:, None], 0))
    ends = ops.stack([index, index + 1])
    raw = ops.take_along_axis(numbers, 2 * bins - 1 + ops.minimum(ends, bins - 1), 0)
    slopes = LEAST_SHARE + (1 - LEAST_SHARE) / math.log(2) * ops.softplus(raw)
    d0, d1 = ops.unstack(ops.where((ends > 0) & (ends < bins), slopes, 1.0))
    start, end, other_start, other_end = (y0, y1, x0, x1) if inverts else (x0, x1, y0, y1)
    s = (y1 - y0) / (x1 - x0)
    return Bin(is_inside, *_shares(value - start, end - value), other_start, other_end, s, d0, d1)


@cache
def _knots_of_shares(bins: int, bound: float) -> tuple[np.ndarray, np.ndarray]:
    """The affine map from the shares of the widths and then of the heights, to the x and y of each knot in turn.

    A knot is measured from the nearer end, so that the ends are exact.
    """
    rows, offsets = [], []
    for knot in range(bins + 1):
        is_late = 2 * knot > bins
        row = [2 * bound * (1 - LEAST_SHARE) * ((one < knot) - is_late) for one in range(bins)]
        rows += [row + [0.0] * bins, [0.0] * bins + row]
        offsets += [[bound * (2 * is_late - 1 + 2 * LEAST_SHARE * (knot / bins - is_late))]] * 2
    return np.array(rows, "float64"), np.array(offsets, "float64")


@ops.routine()
def plain_softmax(x: Array, *, axis: int) -> Array:
    """Without the care that `softmax` takes over a share near 1."""
    weights = ops.exp(x - ops.max(ops.stop_gradient(x), axis, keepdims=True))
    return weights * (1 / ops.sum(weights, axis, keepdims=True))


def _shares(before: Array, after: Array) -> tuple[Array, Array]:
    size = before + after
    return before / size, after / size


def _between(start: Array, end: Array, before: Array, after: Array) -> Array:
    """The point that cuts an interval in the ratio before : after, measured from the nearer end."""
    step = (end - start) / (before + after)
    return ops.where(before < after, start + step * before, end - step * after)


def _log_slope(t: Array, u: Array, s: Array, d0: Array, d1: Array) -> Array:
    """At a point that is a share t of the way across a bin, with u = 1 − t."""
    denominator = t * t + u * u + (d0 + d1) / s * t * u
    return ops.log(d1 * t * t + 2 * s * t * u + d0 * u * u) - 2 * ops.log(denominator)
