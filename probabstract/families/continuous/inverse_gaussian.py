from probabstract import ops, random, special
from probabstract.families import numerical
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.continuous.standard.mills import (
    hazard_excess,
    log_tail_complement,
    log_tail_difference,
    plain_log_tail,
    tail_complement,
)
from probabstract.families.continuous.standard.quadrature import scaled_exponential_integral
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.logarithms import quotient, relative_gap
from probabstract.special.short_cuts import short_cut


def _deviate_and_gap(x: Array, loc: Array, concentration: Array) -> tuple[Array, Array]:
    """The a and gap with which the survival function is φ(a)·(M(a) − M(a + gap)), for Mills's ratio M."""
    top, bottom = ops.sqrt(concentration), ops.sqrt(x)
    return top * quotient(relative_gap(x, loc, x - loc), bottom), 2 * top / bottom


@ops.routine(fused=True)
def _inverse_gaussian_draw(loc: Array, concentration: Array, normal: Array, uniform: Array) -> Array:
    """Michael, Schucany and Haas (1976): one of the two points at which a² is the square of a normal draw."""
    w = ops.abs(normal) * ops.sqrt(loc / concentration) / 2
    ratio = (w + ops.sqrt(1 + w * w)) ** 2
    return ops.where(uniform * (1 + ratio) < 1, loc * ratio, loc / ratio)


def _slope_in_loc(x: Array, loc: Array, concentration: Array, *_: Array) -> Array:
    a, gap = _deviate_and_gap(x, loc, concentration)
    return gap / special.normal_hazard(a + gap) * (x / loc) ** 2


def _slope_in_concentration(x: Array, loc: Array, concentration: Array, *_: Array) -> Array:
    a, gap = _deviate_and_gap(x, loc, concentration)
    return x / concentration * (hazard_excess(a + gap) - a) / special.normal_hazard(a + gap)


# The choice between the two points is a jump, so the slopes are those of the quantile at the draw's level.
_inverse_gaussian_draw.derivatives(_slope_in_loc, _slope_in_concentration, None, None)


class InverseGaussian(Distribution):
    """The Wald distribution: a first passage time of drifting Brownian motion.

    Its mean is `loc` and its variance loc³ / concentration.
    """

    loc: Array = parameter(constraints.positive)
    concentration: Array = parameter(constraints.positive)

    def _support(self) -> Constraint:
        return constraints.positive

    def _sample(self, key: Key, shape: Shape) -> Array:
        first, second = random.split(key)
        normal, uniform = random.normal(first, shape), random.uniform(second, shape)
        return _inverse_gaussian_draw(self.loc, self.concentration, normal, uniform)

    def _log_prob(self, x: Array) -> Array:
        excess = relative_gap(x, self.loc, x - self.loc)
        log_factor = 0.5 * ops.log(self.concentration) - LOG_SQRT_2PI
        return log_factor - 1.5 * ops.log(x) - 0.5 * self.concentration * excess * quotient(excess, x)

    def _cdf(self, x: Array) -> Array:
        return tail_complement(*_deviate_and_gap(x, self.loc, self.concentration))

    def _log_cdf(self, x: Array) -> Array:
        return log_tail_complement(*_deviate_and_gap(x, self.loc, self.concentration))

    def _log_survival_function(self, x: Array) -> Array:
        return log_tail_difference(*_deviate_and_gap(x, self.loc, self.concentration))

    def _quantile(self, p: Array) -> Array:
        return _quantile(self, p)

    def _mean(self) -> Array:
        return self.loc

    def _stddev(self) -> Array:
        return self.loc * ops.sqrt(self.loc / self.concentration)

    def _mode(self) -> Array:
        return self.loc * ops.exp(-ops.asinh(1.5 * self.loc / self.concentration))

    def _entropy(self) -> Array:
        correction = scaled_exponential_integral(2 * self.concentration / self.loc)
        return 0.5 + LOG_SQRT_2PI + ops.log(self._stddev()) - 1.5 * correction


def _rough_quantile(of: InverseGaussian, p: Array) -> Array:
    spread = ops.log1p(of.loc / of.concentration)  # of the logarithm of a LogNormal with the same moments
    return of.loc * ops.exp(ops.sqrt(spread) * special.ndtri(p) - spread / 2)


def _plain_tail(of: InverseGaussian, x: Array, is_upper: Array) -> tuple[Array, Array, Array]:
    sign = ops.where(is_upper, -1.0, 1.0)
    return *plain_log_tail(*_deviate_and_gap(x, of.loc, of.concentration), sign=sign), of._log_prob(x)


@short_cut(lambda of, p: numerical.by_newton(_plain_tail, of, p, _rough_quantile(of, p)), iterates=True)
def _quantile(of: InverseGaussian, p: Array) -> Array:
    return numerical.quantile(of, p, _rough_quantile(of, p))
