from probabstract import ops, special
from probabstract.families.gamma_beta.of_beta import (
    OfBeta,
    Split,
    from_odds,
    is_underflowing,
    log_logit_density,
    logit_entropy,
    logit_mean,
)
from probabstract.families.gamma_beta.of_gamma import quotient_or_inf
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.special.short_cuts import absolute, short_cut


def _split(x: Array, scale: Array) -> Split:
    return from_odds(x / scale, ops.log(x) - ops.log(scale))


def _plain_log_density(a: Array, b: Array, scale: Array, x: Array) -> tuple[Array, Array]:
    rise, unit, fall = (a - 1) * ops.log(x), a * ops.log(scale), (a + b) * ops.log1p(x / scale)
    return rise - fall - (unit + special.lbeta(a, b)), ops.abs(rise) + ops.abs(unit) + fall


@short_cut(_plain_log_density, absolute)
def _log_density(a: Array, b: Array, scale: Array, x: Array) -> Array:
    def near_zero(a: Array, b: Array, scale: Array, x: Array) -> Array:
        return special.xlogy(a - 1, x) - (a + b) * ops.log1p(x / scale) - (a * ops.log(scale) + special.lbeta(a, b))

    def elsewhere(a: Array, b: Array, scale: Array, x: Array) -> Array:
        return log_logit_density(a, b, _split(x, scale)) - ops.log(x)

    is_near_zero = ((x < scale) & (a < 4)) | is_underflowing(x / scale)
    return ops.branch(is_near_zero, near_zero, elsewhere, a, b, scale, x)


class _ScaledOdds(OfBeta):
    """X = scale·P/Q, which is also the scaled ratio of two Gamma variables. A subclass gives the `_scale`."""

    def _scale(self) -> Array:
        raise NotImplementedError

    def _support(self) -> Constraint:
        return constraints.nonnegative

    def _x(self, u: Array) -> Array:
        return ops.exp(self._log_stretch(u))

    def _split(self, x: Array) -> Split:
        return _split(x, self._scale())

    def _log_stretch(self, u: Array) -> Array:
        return u + ops.log(self._scale())

    def _log_prob(self, x: Array) -> Array:
        return _log_density(*self._shapes(), self._scale(), x)

    def _mean(self) -> Array:
        a, b = self._shapes()
        return quotient_or_inf(self._scale() * a, b - 1)

    def _variance(self) -> Array:
        a, b = self._shapes()
        unit = self._scale() / ops.maximum(b - 1, 1)
        return quotient_or_inf(unit * a * unit * (a + b - 1), b - 2)

    def _mode(self) -> Array:
        a, b = self._shapes()
        return self._scale() * ops.maximum(a - 1, 0) / (b + 1)

    def _entropy(self) -> Array:
        return logit_entropy(*self._shapes()) + self._log_stretch(logit_mean(*self._shapes()))


class FisherSnedecor(_ScaledOdds):
    """The F distribution: the ratio of two χ² variables, each divided by its degrees of freedom."""

    df1: Array = parameter(constraints.positive)
    df2: Array = parameter(constraints.positive)

    def _shapes(self) -> tuple[Array, Array]:
        return self.df1 / 2, self.df2 / 2

    def _scale(self) -> Array:
        return self.df2 / self.df1


class GammaGamma(_ScaledOdds):
    """A Gamma variable whose rate is drawn from Gamma(mixing_concentration, mixing_rate): the scaled beta prime."""

    concentration: Array = parameter(constraints.positive)
    mixing_concentration: Array = parameter(constraints.positive)
    mixing_rate: Array = parameter(constraints.positive)

    def _shapes(self) -> tuple[Array, Array]:
        return self.concentration, self.mixing_concentration

    def _scale(self) -> Array:
        return self.mixing_rate
