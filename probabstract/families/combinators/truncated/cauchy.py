"""A window on the Cauchy distribution, which is uniform in the angle atan z."""

from collections.abc import Sequence

from probabstract import ops
from probabstract.families.combinators.truncated.window import LocationScaleWindow
from probabstract.families.continuous.standard.elementary import log1p_square, log_of_either
from probabstract.families.distribution import Distribution
from probabstract.ops import Array


class CauchyWindow(LocationScaleWindow):
    def _direction(self, x: Array) -> tuple[Array, Array]:
        """The sine and cosine of the angle of x."""
        z = self.scaled(x, self.loc)
        is_far = ops.abs(z) > 1
        rise, run = ops.where(is_far, ops.sign(z), z), 1 / ops.where(is_far, ops.abs(z), 1)
        length = ops.sqrt(rise * rise + run * run)
        return rise / length, run / length

    def _angle(self, start: Array, stop: Array) -> Array:
        """atan z(stop) − atan z(start)."""
        return _cauchy_angle(self.loc, self.scale, start, stop)

    def _sines_and_cosines(self) -> tuple[Array, ...]:
        """Of the angle of each bound, and then the sine of their difference."""
        (sin_a, cos_a), (sin_b, cos_b) = self._direction(self.low), self._direction(self.high)
        is_finite = ops.isfinite(gap := self.scaled(self.high, self.low))
        across = ops.where(is_finite, gap, 0) * cos_a * cos_b
        return sin_a, cos_a, sin_b, cos_b, ops.where(is_finite, across, ops.abs(sin_b * cos_a - sin_a * cos_b))

    def log_density(self, x: Array) -> Array:
        return -log1p_square((x - self.loc) / self.scale) - ops.log(self.scale)

    def log_between(self, start: Array, stop: Array) -> Array:
        return ops.log(self._angle(start, stop))

    def log_tails(self, x: Array) -> tuple[Array, Array]:
        total = self._angle(self.low, self.high)
        below, above = self._angle(self.low, x) / total, self._angle(x, self.high) / total
        return log_of_either(below, above), log_of_either(above, below)

    def quantile(self, whole: Distribution, p: Array) -> Array:
        """The bound nearer in mass, turned inward. It is measured from that bound if `loc` is farther from it."""
        is_lower = p < 0.5
        turn = ops.where(is_lower, p, p - 1) * self._angle(self.low, self.high)
        (sin_a, cos_a), (sin_b, cos_b) = self._direction(self.low), self._direction(self.high)
        sin_end, cos_end = ops.where(is_lower, sin_a, sin_b), ops.where(is_lower, cos_a, cos_b)
        sin_turn, cos_turn = ops.sin(turn), ops.cos(turn)
        sine, cosine = sin_end * cos_turn + cos_end * sin_turn, cos_end * cos_turn - sin_end * sin_turn
        is_near_end = ops.abs(sin_turn) < ops.abs(sine) * cos_end
        origin = ops.where(is_near_end, ops.where(is_lower, self.low, self.high), self.loc)
        rise = ops.where(is_near_end, sin_turn / ops.where(is_near_end, cos_end, 1), sine)
        return origin + self.scale * (rise / cosine)


@ops.routine(elementwise=True)
def _cauchy_angle(*window: Array) -> Array:
    sin_a, cos_a, sin_b, cos_b, across = CauchyWindow(*window)._sines_and_cosines()
    return ops.atan2(across, cos_a * cos_b + sin_a * sin_b)


def _angle_slopes(wanted: Sequence[bool], _: Sequence[Array], loc: Array, scale: Array, *ends: Array) -> list[Array]:
    """The differences of squared cosines, and of double angles' sines, as products."""
    sin_a, cos_a, sin_b, cos_b, across = CauchyWindow(loc, scale, *ends)._sines_and_cosines()
    in_loc, in_scale = across * (sin_a * cos_b + cos_a * sin_b), across * (sin_a * sin_b - cos_a * cos_b)
    slopes = in_loc, in_scale, -cos_a * cos_a, cos_b * cos_b
    return [(slope, 1 / scale) if needed else None for slope, needed in zip(slopes, wanted, strict=True)]


_cauchy_angle.partials = _angle_slopes
