"""The von Mises–Fisher distribution, by tables of integrals over the angle θ from its mean direction.

Its moments are also ratios of Bessel functions, but those cancel at large concentrations.
"""

import math

from probabstract import ops, special
from probabstract.families.gamma_beta.von_mises import versine
from probabstract.families.multivariate.spherical import AngleMoments, Axial, log_area
from probabstract.ops import Array, Shape
from probabstract.random import Key
from probabstract.random.bits import uniform_at
from probabstract.random.elements import draw, until_accepted, word
from probabstract.special.gamma import scaled_sine
from probabstract.special.piecewise import interpolated
from probabstract.special.quadrature import along_first_axis, legendre
from probabstract.special.series import polynomial

REACH = 18.0
"""The standard deviations of θ that are integrated on each side of its peak."""


def _log_kernel(angle: Array, kappa: Array, d: int) -> Array:
    return (d - 2) * ops.log(ops.abs(ops.sin(angle))) - kappa * versine(angle)


def _hypotenuse(kappa: Array, d: int) -> Array:
    """√(4κ² + (d − 1)²): the curvature of the log density of θ near its peak."""
    total = 2 * kappa + (d - 1)
    return total * ops.sqrt(ops.square(2 * kappa / total) + ops.square((d - 1) / total))


def _window(kappa: Array, d: int) -> tuple[Array, Array]:
    kappa = ops.stop_gradient(kappa)
    curvature = _hypotenuse(kappa, d)
    peak = ops.atan2(ops.sqrt(curvature + (d - 1)) * math.sqrt(2 * (d - 1)), 2 * kappa)
    reach = REACH / ops.sqrt(curvature)
    return ops.maximum(peak - reach, 0), ops.minimum(peak + reach, math.pi)


def _nodes(start: Array, end: Array, count: int) -> tuple[Array, Array]:
    nodes, weights = [along_first_axis(values, end) for values in legendre(count)]
    return start + (end - start) * nodes, (end - start) * weights


def _knee(d: int) -> float:
    """The functions of κ below are tabulated in u = κ/(κ + knee), with their growth or decay taken out."""
    return d / 2 + 4


def _rough(name: str, kappa: Array, d: int) -> Array:
    """A rational function that has the moment's value at 0, and its decay."""
    small, u = 1 / (kappa + _knee(d)), kappa / (kappa + _knee(d))
    if name == "along":
        return small * (small / (d * small * small + 2 / (d - 1) * u * u))
    return small / (small + 2 / (d - 1) * u) if name == "versine" else small / (d * small + u) * (d - 1)


def _scaled_integral(u: Array, d: int, name: str) -> Array:
    kappa = _knee(d) * u / (1 - u)
    angles, weights = _nodes(*_window(kappa, d), 128)
    log_terms = ops.log(weights) + _log_kernel(angles, kappa, d)
    if name == "peak":
        return (log_area(d) - log_area(d - 1)) - ops.logsumexp(log_terms, 0) + (d - 1) / 2 * ops.log1p(-u)
    shares, versines = ops.softmax(log_terms, 0), versine(angles)
    gaps = ops.sin(angles) if name == "across" else versines - ops.sum(shares * versines, 0)
    return ops.sum(shares * (versines if name == "versine" else gaps * gaps), 0) / _rough(name, kappa, d)


def _tabulated(name: str, kappa: Array, d: int) -> Array:
    scaled = interpolated(_scaled_integral, kappa / (kappa + _knee(d)), d, name)
    return scaled if name == "peak" else scaled * _rough(name, kappa, d)


@ops.routine(fused=True)
def log_peak_ratio(kappa: Array, *, d: int) -> Array:
    """The log of the density at the mode over the uniform one."""
    return _tabulated("peak", kappa, d) + (d - 1) / 2 * ops.log1p(kappa / _knee(d))


@ops.routine(fused=True)
def mean_versine(kappa: Array, *, d: int) -> Array:
    """E[1 − cos θ]."""
    return _tabulated("versine", kappa, d)


@ops.routine(fused=True, elementwise=True)
def cosine_variance(kappa: Array, *, d: int) -> Array:
    return _tabulated("along", kappa, d)


@ops.routine(fused=True)
def mean_cosine(kappa: Array, *, d: int) -> Array:
    """Integration by parts gives the first form, which does not cancel at small κ."""
    return ops.where(kappa < d, kappa * _mean_squared_sine(kappa, d=d) / (d - 1), 1 - mean_versine(kappa, d=d))


@ops.routine(fused=True, elementwise=True)
def _mean_squared_sine(kappa: Array, *, d: int) -> Array:
    return _tabulated("across", kappa, d)


log_peak_ratio.derivatives(lambda _, kappa, d: mean_versine(kappa, d=d))
mean_versine.derivatives(lambda _, kappa, d: -cosine_variance(kappa, d=d))
mean_cosine.derivatives(lambda _, kappa, d: cosine_variance(kappa, d=d))


def _proposal(attempt: Array, k0: Array, k1: Array, elements: Array, kappa: Array, b: Array, *, d: int) -> Array:
    first, second, third = [uniform_at(k0, k1, elements, 3 * attempt + i) for i in range(3)]
    log_height = 2 / (d - 2) * ops.log(first) if d > 2 else ops.full_like(first, -ops.inf)
    radius = ops.sqrt(-ops.expm1(log_height))
    inset = ops.exp(log_height) / (1 + radius)
    near = b * (inset + 2 * radius * ops.square(math.pi * scaled_sine(second / 2)))
    far = inset + 2 * radius * ops.square(math.pi * scaled_sine((1 - second) / 2))
    bound = (d - 1) * special.log1pmx(2 * kappa / (d - 1) * (near / (near + far) - b / (1 + b)))
    return ops.where(ops.log(third) < bound, ops.sqrt(near / far), ops.nan)


def _inverted(u: Array, kappa: Array) -> Array:
    """tan(θ/2) in three dimensions, where sin²(θ/2) is an exponential variable of rate 2κ that is cut off at 1."""
    rate = 2 * ops.maximum(kappa, ops.finfo(u).eps)
    near = ops.log1p((u - 1) * ops.expm1(-rate) / (u + (1 - u) * ops.exp(-rate))) / rate
    return ops.sqrt(near / ops.maximum(1 - near, u))  # only rounding can take 1 − near below u


@ops.routine(fused=True, keeps_integers=True)
def _half_tangent_at(k0: Array, k1: Array, elements: Array, kappa: Array, *, d: int) -> Array:
    """Wood's (1994) sampler in half angles, with Ulrich's (1984) closed form for its symmetric Beta draw."""
    if d == 3:
        return _inverted(uniform_at(k0, k1, elements, word(0)), kappa)
    b = (d - 1) / (2 * kappa + _hypotenuse(kappa, d))
    return until_accepted(k0, k1, kappa >= 0, elements, kappa, b, propose=_proposal, d=d)


def _half_tangent_slope(tangent: Array, k0: Array, k1: Array, elements: Array, kappa: Array, *, d: int) -> Array:
    """From dθ/dκ at a fixed quantile, integrated over the side of θ on which the integrand keeps its sign."""
    angle, mean, (low, high) = 2 * ops.atan(tangent), mean_versine(kappa, d=d), _window(kappa, d)
    others, weights = _nodes(ops.where(versine(angle) < mean, low, high), angle, 48)
    ratios = ops.exp(_log_kernel(others, kappa, d) - _log_kernel(angle, kappa, d))
    return (1 + tangent * tangent) / 2 * ops.sum(weights * (versine(others) - mean) * ratios, 0)


_half_tangent_at.derivatives(None, None, None, _half_tangent_slope)


class VonMisesFisher(Axial):
    """Unit vectors with density ∝ exp(κ μ·x), for μ = `mean_direction` and κ = `concentration`."""

    def _half_tangent(self, key: Key, shape: Shape) -> Array:
        return draw(lambda *each: _half_tangent_at(*each, d=self.event_shape[0]), key, shape, None, self.concentration)

    def _log_peak(self) -> Array:
        return log_peak_ratio(self.concentration, d=self.event_shape[0])

    def _log_ratio(self, near: Array, far: Array) -> Array:
        return self._log_peak() - 2 * self.concentration * near

    def _moments(self) -> AngleMoments:
        moments = (mean_cosine, mean_versine, cosine_variance, _mean_squared_sine)
        return AngleMoments(*[moment(self.concentration, d=self.event_shape[0]) for moment in moments])

    def _mean_log_ratio(self) -> Array:
        # While it is small, it comes from the series for the uniform distribution's E exp(κ cos θ).
        (d,), kappa, moments = self.event_shape, self.concentration, self._moments()
        is_small = kappa < math.sqrt(d)
        x = ops.square(ops.where(is_small, kappa, 0)) / (2 * d)
        terms = [math.prod([d / (k * (d + 2 * k - 2)) for k in range(1, n + 1)]) for n in range(1, 14)]
        small = kappa * moments.cosine - ops.log1p(x * polynomial(terms, x))
        return ops.where(is_small, small, self._log_peak() - kappa * moments.versine)
