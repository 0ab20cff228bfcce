from collections.abc import Iterable

from probabstract import ops
from probabstract.bijectors.bijector import Bijector, Mapped
from probabstract.bijectors.formulas import append, prepend
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, constraints, parameter


class RationalQuadraticSpline(Bijector):
    """An increasing curve through knots, with a ratio of quadratics between each pair, and the identity outside them.

    The K bins start at `range_min` on both axes, and their widths and heights have the same sum. `knot_slopes` are the
    slopes at the K − 1 inner knots, or one slope for all. The slope at both ends is 1.
    """

    bin_widths: Array = parameter(constraints.positive_vector, trainable=False)
    bin_heights: Array = parameter(constraints.positive_vector, trainable=False)
    knot_slopes: Array = parameter(constraints.positive, event_ndims=lambda self: min(ops.ndim(self.knot_slopes), 1))
    range_min: Array = parameter(constraints.real, default=-1.0)

    _has_many_bends = True

    def _grows_slowly(self) -> bool:
        return True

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

    def _bin_of(self, value: Array, sizes: Array, other_sizes: Array) -> tuple[Array, ...]:
        """The bin that holds each value.

        That is: whether there is one, the shares of it before and after the value, where it starts and ends on the
        other axis, its mean slope dy/dx, and the slopes at its two knots.
        """
        knots, other_knots = (
            self.range_min[..., None] + ops.cumulative_sum(one, -1, include_initial=True)
            for one in (sizes, other_sizes)
        )
        slopes = prepend(1.0, append(self.knot_slopes * ops.ones((ops.shape(sizes)[-1] - 1,)), 1.0))
        columns = ops.broadcast_arrays(knots, other_knots, slopes, append(self.bin_heights / self.bin_widths, 1.0))
        rows, knots = ops.stack(columns), ops.stop_gradient(columns[0])
        is_inside = (value > knots[..., 0]) & (value < knots[..., -1])
        value = ops.where(is_inside, value, knots[..., 0])
        index = ops.sum(value[..., None] >= knots[..., 1:-1], -1)
        # One lookup for everything, since each has a gradient the size of its table.
        table = ops.expand_dims(rows, tuple(range(1, index.ndim - rows.ndim + 3)))
        picked = ops.pick_last(table, ops.stack([index, index + 1])[:, None, ...])
        start, other_start, d0, s, end, other_end, d1, _ = ops.unstack(ops.reshape(picked, (8, *ops.shape(picked)[2:])))
        before, after = (value - start) / (end - start), (end - value) / (end - start)
        return is_inside, before, after, other_start, other_end, s, d0, d1

    def _forward_and_log_det(self, x: Array) -> Mapped:
        is_inside, t, u, start, end, s, d0, d1 = self._bin_of(x, self.bin_widths, self.bin_heights)
        y = _between(start, end, t * (s * t + d0 * u), u * (s * u + d1 * t))
        return ops.where(is_inside, y, x), ops.where(is_inside, _log_slope(t, u, s, d0, d1), 0.0)

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        is_inside, p, q, start, end, s, d0, d1 = self._bin_of(y, self.bin_heights, self.bin_widths)
        # t/u is the positive root of a quadratic, taken in the form that does not cancel.
        b = d0 * q - d1 * p
        root = ops.sqrt(b * b + 4 * s * s * p * q)
        t, u = ops.where(b >= 0, 2 * s * p, root - b), ops.where(b >= 0, root + b, 2 * s * q)
        x = _between(start, end, t, u)
        return ops.where(is_inside, x, y), ops.where(is_inside, -_log_slope(t / (t + u), u / (t + u), s, d0, d1), 0.0)


def _between(start: Array, end: Array, before: Array, after: Array) -> Array:
    """The point that cuts an interval in the ratio before : after, measured from the nearer end."""
    step = (end - start) / (before + after)
    return ops.where(before < after, start + step * before, end - step * after)


def _log_slope(t: Array, u: Array, s: Array, d0: Array, d1: Array) -> Array:
    """At a point that is a share t of the way across a bin, with u = 1 − t."""
    denominator = t * t + u * u + (d0 + d1) / s * t * u
    return ops.log(d1 * t * t + 2 * s * t * u + d0 * u * u) - 2 * ops.log(denominator)
