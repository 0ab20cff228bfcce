"""A window on the normal distribution. Distances are taken from its densest point, so remote windows lose no digits."""

import math
from collections.abc import Sequence
from functools import partial

from probabstract import ops, special
from probabstract.families.combinators.truncated.window import LocationScaleWindow
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.continuous.standard.quadrature import LONG_RULE
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import both_tails
from probabstract.families.numerical.searches import repeat_until
from probabstract.ops import Array
from probabstract.special.series import by_precision

NEGLIGIBLE = 44.0
"""The fall in log density beyond which no mass counts toward a moment."""


def _fall(start: Array, step: Array) -> Array:
    """log φ(start) − log φ(start + step)."""
    return step * (start + 0.5 * step)


def _narrow_mass(near: Array, far: Array, width: Array) -> Array:
    """The mass over the density at the middle, by the series of Hermite polynomials about there."""
    tilt, bend = width * (near + far) / 4, width * width / 4
    even, odd, total = 1.0, tilt, 1.0
    for n in range(2, by_precision(width, 12, 22), 2):
        even = (tilt * odd - bend * even) * (1 / n)
        odd = (tilt * even - bend * odd) * (1 / (n + 1))
        total = total + even * (1 / (n + 1))
    return width * total


def _wide_mass(near: Array, far: Array, width: Array) -> Array:
    """The mass over the highest density, from Mills's ratio at the two ends."""
    is_around, near = near < 0, ops.where(near < -NEGLIGIBLE, -NEGLIGIBLE, near)
    has_end = ops.where(is_around, far < NEGLIGIBLE, _fall(near, width) < 2 * NEGLIGIBLE)
    far, width = ops.where(has_end, far, 0), ops.where(has_end & ~is_around, width, 0)
    fall = ops.where(is_around, 0.5 * far * far, _fall(near, width))
    first, last = [1 / special.normal_hazard(z) for z in (ops.where(is_around, -near, near), far)]
    first = ops.where(is_around, math.sqrt(math.tau) - ops.exp(-0.5 * near * near) * first, first)
    return first - ops.where(has_end, ops.exp(-fall) * last, 0)


def _log_relative_mass(near: Array, far: Array, width: Array) -> Array:
    """log of Φ(far) − Φ(near) over the highest density between them, for far = near + width ≥ |near|."""

    def fall_to_middle(near: Array, width: Array) -> Array:
        return _fall(near, width / 2) + ops.where(near < 0, 0.5 * near * near, 0)

    is_narrow = width * (1 + far) < 1
    mass = ops.branch(is_narrow, _narrow_mass, _wide_mass, near, far, width)
    return ops.log(mass) - ops.branch(is_narrow, fall_to_middle, lambda *_: 0.0, near, width)


class NormalWindow(LocationScaleWindow):
    """Its logarithms are offset so that the highest density is 1/scale."""

    def __init__(self, loc: Array, scale: Array, low: Array, high: Array) -> None:
        super().__init__(loc, scale, low, high)
        self.peak = self.held(ops.stop_gradient(loc))  # it follows a bound, or else the slopes in that would cancel
        self.peak_z = (self.peak - loc) / scale

    def is_delicate(self) -> Array:
        """Whether it is too remote or too narrow for z to tell its points apart."""
        return (ops.abs(self.peak_z) > by_precision(self.peak_z, 4, 10)) | (self.scaled(self.high, self.low) < 0.1)

    def log_height(self, x: Array) -> Array:
        step = (x - self.peak) / self.scale
        return step * (-0.5 * step - self.peak_z)

    def log_density(self, x: Array) -> Array:
        return self.log_height(x) - ops.log(self.scale)

    def log_between(self, start: Array, stop: Array) -> Array:
        a, b = self.scaled(start, self.loc), self.scaled(stop, self.loc)
        is_mirrored = -a > b
        near, far = ops.where(is_mirrored, -b, a), ops.where(is_mirrored, -a, b)
        densest = ops.where(near < 0, self.loc, ops.where(is_mirrored, stop, start))
        return self.log_height(densest) + _log_relative_mass(near, far, self.scaled(stop, start))

    def log_tail(self, x: Array, is_lower: Array) -> Array:
        return self.log_between(ops.where(is_lower, self.low, x), ops.where(is_lower, x, self.high))

    def log_tails(self, x: Array) -> tuple[Array, Array]:
        """Only the smaller is computed, going by a rough median."""
        margin = ops.minimum((self.high - self.low) / 2, 0.7 * self.scale / (1 + ops.abs(self.peak_z)))
        is_lower = (x - self.low < margin) | ((x < self.loc) & (self.high - x > margin))
        return both_tails(self.log_tail(x, is_lower) - self.log_total(), is_lower)

    def quantile(self, whole: Distribution, p: Array) -> Array:
        return _truncated_normal_quantile(p, self.loc, self.scale, self.low, self.high, exactly=True)

    def draw(self, whole: Distribution, uniform: Array) -> Array:
        return _truncated_normal_quantile(uniform, self.loc, self.scale, self.low, self.high, exactly=False)

    def sums(self) -> tuple[Array, Array, Array]:
        """The mass, and the mean and variance of the step from the peak. No term of the quadrature cancels."""
        slope = self.peak_z
        reach = ops.stop_gradient(2 * NEGLIGIBLE / (ops.abs(slope) + ops.sqrt(slope * slope + 2 * NEGLIGIBLE)))
        ends = [ops.clip(self.scaled(bound, self.peak), -reach, reach) for bound in (self.low, self.high)]
        nodes, weights = [ops.asarray(column) for column in LONG_RULE]
        steps = ops.concat([end[..., None] * nodes for end in ends], -1)
        masses = ops.concat([-ends[0][..., None] * weights, ends[1][..., None] * weights], -1)
        masses = masses * ops.exp(-_fall(slope[..., None], steps))
        mass = ops.sum(masses, -1)
        shares = masses / ops.where(mass == 0, 1, mass)[..., None]
        mean = ops.sum(shares * steps, -1)
        return mass, mean, ops.sum(shares * (steps - mean[..., None]) ** 2, -1)

    def mean(self, whole: Distribution) -> Array:
        mass, step, _ = self.sums()
        # Around loc the steps cancel, and the densities at the bounds give what is left.
        is_around = (self.peak == self.loc) & (mass > 1)
        heights = [
            ops.exp(-0.5 * ops.clip(self.scaled(bound, self.loc), -40, 40) ** 2) for bound in (self.low, self.high)
        ]
        pull = (heights[0] - heights[1]) / mass * (1 + 0.5 * ops.where(is_around, self.peak_z, 0) ** 2)
        return ops.where(is_around, self.loc + self.scale * pull, self.peak + self.scale * step)

    def variance(self, whole: Distribution) -> Array:
        return self.scale**2 * self.sums()[2]

    def entropy(self, whole: Distribution) -> Array:
        mass, step, variance = self.sums()
        return ops.log(self.scale) + ops.log(mass) + _fall(self.peak_z, step) + 0.5 * variance


def _by_inverse_cdf(p: Array, window: NormalWindow, log_total: Array) -> Array:
    """Right to within rounding of z, and of the distance to a bound that is very near."""
    a, b = window.scaled(window.low, window.loc), window.scaled(window.high, window.loc)
    mass = ops.exp(log_total - 0.5 * window.peak_z**2 - LOG_SQRT_2PI)
    lower, upper = special.ndtr(a) + p * mass, special.ndtr(-b) + (1 - p) * mass
    x = window.loc + ops.where(lower < upper, window.scale, -window.scale) * special.ndtri(ops.minimum(lower, upper))
    for bound, z, share in (window.low, a, p), (window.high, b, p - 1):
        step = share * ops.exp(log_total - window.log_height(bound))
        is_near = ops.abs(step) < 4 * math.sqrt(ops.finfo(p).eps) / (1 + ops.abs(z))
        x = ops.where(is_near, bound + window.scale * step, x)
    return x


def _by_linear_hazard(p: Array, window: NormalWindow) -> Array:
    """A first guess for a narrow or remote window, across which the hazard grows about as z does."""
    a, b = window.scaled(window.low, window.loc), window.scaled(window.high, window.loc)
    is_mirrored, width = -a > b, window.scaled(window.high, window.low)
    dense, sparse = ops.where(is_mirrored, window.high, window.low), ops.where(is_mirrored, window.low, window.high)
    before, after = ops.where(is_mirrored, 1 - p, p), ops.where(is_mirrored, p, 1 - p)
    hazard = special.normal_hazard(ops.where(is_mirrored, -b, a))
    total = _fall(hazard, width)
    spent = before * ops.expm1(-total)
    so_far = -ops.where(spent > -0.5, ops.log1p(spent), ops.log(after + before * ops.exp(-total)))
    step = 2 * so_far / (hazard + ops.sqrt(hazard * hazard + 2 * so_far))
    rest = ops.softplus(ops.log(after) + total + special.log1mexp(-total)) / (hazard + 0.5 * (width + step))
    unit = ops.where(is_mirrored, -window.scale, window.scale)
    return ops.where(step < 0.5 * width, dense + unit * step, sparse - unit * rest)


@ops.routine(fused=True, elementwise=True)
def _truncated_normal_quantile(p: Array, loc: Array, scale: Array, low: Array, high: Array, *, exactly: bool) -> Array:
    window = NormalWindow(loc, scale, low, high)
    log_total, is_delicate = window.log_total(), window.is_delicate()
    x = window.held(_by_inverse_cdf(p, window, log_total))

    def newton(x: Array) -> Array:
        is_lower = p < 0.5
        log_tail = window.log_tail(x, is_lower)
        miss = log_tail - log_total - ops.log(ops.where(is_lower, p, 1 - p))
        step = ops.where(is_lower, -miss, miss) * ops.exp(log_tail - window.log_height(x)) * scale
        return ops.where(ops.isfinite(step), window.held(x + step), x)

    def refined() -> list[Array]:
        start = ops.where(is_delicate, window.held(_by_linear_hazard(p, window)), x)
        return [repeat_until(lambda _: ops.asarray(False), newton, start, by_precision(p, 2, 3))]

    return ops.cond(ops.any(is_delicate), refined, lambda: [newton(x) if exactly else x])[0]


def _slopes_by_moments(p: Array, x: Array, window: NormalWindow, log_total: Array) -> list[Array]:
    """In loc and scale, from how the score differs between the two sides of x. Nothing in it cancels."""
    below, above = [NormalWindow(window.loc, window.scale, *ends) for ends in ((window.low, x), (x, window.high))]
    (_, step_below, spread_below), (_, step_above, spread_above) = below.sums(), above.sums()
    gap = (above.peak - below.peak) / window.scale + (step_above - step_below)
    gap_of_squares = gap * (below.peak_z + step_below + above.peak_z + step_above) + spread_above - spread_below
    weight = ops.exp(ops.log(p * (1 - p)) + log_total - window.log_height(x))
    return [weight * gap, weight * gap_of_squares]


def _quantile_slopes(
    wanted: Sequence[bool], outputs: Sequence[Array], p: Array, *parameters: Array, exactly: bool
) -> list[Array]:
    x, window = outputs[0], NormalWindow(*parameters)
    log_total = window.log_total()  # the window keeps it, so it must not first be made inside a branch
    pulls: list[Array] = []
    log_height, leverage = window.log_height(x), (x - window.loc) / window.scale
    for bound, log_share in (window.low, ops.log1p(-p)), (window.high, ops.log(p)):
        is_finite = ops.isfinite(bound)
        bound = ops.where(is_finite, bound, window.peak)
        pull = ops.exp(ops.where(is_finite, log_share + window.log_height(bound) - log_height, -math.inf))
        pulls, leverage = [*pulls, pull], leverage - pull * (bound - window.loc) / window.scale
    # Shifting or scaling everything does the same to x, which is a cheap way to the other two slopes.
    others: Sequence[Array] = [1 - pulls[0] - pulls[1], leverage]
    if wanted[1] or wanted[2]:
        by_moments, cheap = partial(_slopes_by_moments, p, x, window, log_total), others
        others = by_moments() if exactly else ops.cond(ops.any(window.is_delicate()), by_moments, lambda: cheap)
    in_p = window.scale * ops.exp(log_total - log_height) if wanted[0] else None
    return [slope if needed else None for slope, needed in zip([in_p, *others, *pulls], wanted, strict=True)]


_truncated_normal_quantile.partials = _quantile_slopes
