"""A family that gives only its density, or only one tail, gets every other method."""

import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import distributions, ops
from probabstract.families.numerical import expectation
from probabstract.parameters import constraints, option


class FromSciPy(distributions.Distribution):
    """Only the density of a frozen SciPy distribution."""

    frozen: object = option()

    def _support(self):
        low, high = self.frozen.support()
        return constraints.Interval(float(low), float(high), whole=hasattr(self.frozen, "pmf"))

    def _log_prob(self, x):
        log_prob = self.frozen.logpmf if hasattr(self.frozen, "pmf") else self.frozen.logpdf
        return ops.asarray(log_prob(np.asarray(x, float)))


CONTINUOUS = {
    "normal": (stats.norm(1.5, 2), 1.5),
    "narrow and far": (stats.norm(300, 0.5), 300),
    "tiny": (stats.norm(3e-12, 1e-12), 3e-12),
    "huge": (stats.norm(-3e12, 1e12), -3e12),
    "kink": (stats.laplace_asymmetric(2, 0.7, 1.3), 0.7),
    "kink between bounds": (stats.triang(0.3, 0, 2), 0.6),
    "pole": (stats.gamma(0.3), 0),
    "peak at a bound": (stats.expon(0, 5), 0),
    "heavy": (stats.t(3.5, -1), -1),
    "skewed": (stats.lognorm(2), np.exp(-4)),
    "double exponential": (stats.gumbel_r(3, 0.5), 3),
    "bounded": (stats.beta(2.5, 400), 1.5 / 400.5),
}
DISCRETE = {
    "rare": stats.poisson(0.01),
    "narrow": stats.poisson(7.5),
    "at the window's edge": stats.poisson(400.5),
    "wide": stats.poisson(20000.5),
    "long": stats.geom(1e-4),
    "short": stats.binom(30, 0.3),
    "many trials": stats.binom(9000, 0.45),
    "two-sided": stats.dlaplace(0.02),
}


@pytest.fixture
def rtol(sweep):
    return sweep.tolerance


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_density_gives_everything(name, rtol):
    frozen, mode = CONTINUOUS[name]
    ours, levels = FromSciPy(frozen), np.float32([1e-9, 1e-3, 0.2, 0.55, 0.9, 0.99]).astype(float)
    x = np.float32(frozen.ppf(levels)).astype(float)
    np.testing.assert_allclose(ours.log_cdf(x), frozen.logcdf(x), rtol)
    np.testing.assert_allclose(ours.survival_function(x), frozen.sf(x), rtol)
    np.testing.assert_allclose(ours.quantile(levels), frozen.ppf(levels), rtol)
    found = [ours.mean(), ours.variance(), ours.entropy(), ours.mode()]
    np.testing.assert_allclose(found, [frozen.mean(), frozen.var(), frozen.entropy(), mode], rtol)


@pytest.mark.parametrize("name", DISCRETE)
def test_a_mass_gives_everything(name, rtol):
    frozen = DISCRETE[name]
    ours, levels = FromSciPy(frozen), np.array([2.0**-30, 2.0**-10, 0.25, 0.5625, 0.875, 1 - 2.0**-8])
    x, counts = frozen.ppf(levels), np.arange(frozen.ppf(1e-15) - 20, frozen.isf(1e-15) + 20)
    np.testing.assert_allclose(ours.cdf(x), frozen.cdf(x), rtol)
    np.testing.assert_allclose(ours.survival_function(x), frozen.sf(x), rtol)
    np.testing.assert_allclose(ours.quantile(levels), x, rtol)
    np.testing.assert_array_equal(ours.quantile(ours.cdf(x)), x)
    masses = frozen.pmf(counts)
    expected = [frozen.mean(), frozen.var(), special.entr(masses).sum()]
    np.testing.assert_allclose([ours.mean(), ours.variance(), ours.entropy()], expected, rtol, atol=rtol)
    assert ours.mode() == counts[masses.argmax()]


def test_far_tails():
    normal, x = FromSciPy(stats.norm()), np.array([-1e9, -1e4, -40.0, 30.0])
    np.testing.assert_allclose(normal.log_cdf(x), special.log_ndtr(x), 1e-9)
    levels = np.array([1e-300, 1e-30, 1 - 1e-15])
    for frozen in stats.norm(), stats.gamma(2.0), stats.lomax(3.0):
        np.testing.assert_allclose(FromSciPy(frozen).quantile(levels), frozen.ppf(levels), 1e-8)


def test_a_power_law_of_whole_numbers():
    ours = FromSciPy(stats.zipf(2.5))
    np.testing.assert_allclose(ours.mean(), special.zeta(1.5) / special.zeta(2.5), 1e-9)
    np.testing.assert_allclose(ours.survival_function(1e6), special.zeta(2.5, 1e6 + 1) / special.zeta(2.5), 1e-9)
    assert ours.variance() == np.inf


def test_moments_that_diverge(rtol):
    assert np.isnan(FromSciPy(stats.cauchy()).mean())
    assert np.isnan(FromSciPy(stats.cauchy()).variance())
    assert FromSciPy(stats.halfcauchy()).mean() == np.inf
    assert FromSciPy(stats.t(2)).variance() == np.inf
    assert FromSciPy(stats.t(2, 0, 1e-9)).variance() == np.inf


def test_a_pole_at_a_bound_other_than_zero(rtol):
    frozen = stats.beta(2, 0.25)
    ours = FromSciPy(frozen)
    found = [ours.survival_function(0.9375), ours.mean(), ours.variance(), ours.entropy()]
    np.testing.assert_allclose(found, [frozen.sf(0.9375), frozen.mean(), frozen.var(), frozen.entropy()], rtol)


@pytest.mark.parametrize("frozen", [stats.gamma(0.02), stats.lomax(2.03125), stats.lomax(1.0625), stats.lomax(0.03125)])
def test_mass_beyond_the_floats_still_counts(frozen, rtol):
    ours = FromSciPy(frozen)
    expected = np.nan_to_num([frozen.mean(), frozen.var(), frozen.entropy()], nan=np.inf, posinf=np.inf)
    np.testing.assert_allclose([ours.mean(), ours.variance(), ours.entropy()], expected, rtol)


def test_a_tail_beyond_which_the_density_soon_overflows():
    np.testing.assert_allclose(FromSciPy(stats.gumbel_r(500, 1e-3)).log_cdf(499.99609375), -np.exp(3.90625), 1e-9)


class TwoHumps(distributions.Distribution):
    """Normals a thousand apart, with weights 0.9 and 0.1, of which the lighter is the taller."""

    def _humps(self):
        return distributions.Normal([0.0, 1000.0], [1.0, 0.05])

    def _log_prob(self, x):
        return ops.logsumexp(self._humps().log_prob(x[..., None]) + ops.log([0.9, 0.1]), -1)

    def _cdf(self, x):
        return ops.sum(self._humps().cdf(x[..., None]) * ops.asarray([0.9, 0.1]), -1)


def test_modes_far_apart_are_found_from_the_cdf():
    weights = np.array([0.9, 0.1])
    entropy = weights @ (stats.norm(0, [1, 0.05]).entropy() - np.log(weights))
    ours = TwoHumps()
    np.testing.assert_allclose([ours.mean(), ours.entropy(), ours.mode()], [100, entropy, 1000], 1e-9)
    np.testing.assert_allclose(ours.quantile([0.45, 0.95]), [0, 1000], atol=1e-9)


def test_a_quantile_is_enough_to_sample():
    class Logistic(distributions.Distribution):
        def _quantile(self, p):
            return ops.log(p) - ops.log1p(-p)

    assert stats.kstest(Logistic().sample(5000, seed=0), stats.logistic.cdf).pvalue > 1e-3
    with pytest.raises(NotImplementedError, match="Logistic has no mean"):
        Logistic().mean()


def test_expectation_and_its_gradient():
    def moment(scale):
        return expectation(distributions.Normal(0.5, scale), ops.exp)

    value, slope = pa.value_and_grad(moment)(1.5)
    np.testing.assert_allclose([value, slope], np.exp(0.5 + 1.5**2 / 2) * np.array([1, 1.5]), 1e-9)


def test_a_quantile_has_second_derivatives():
    class Weibull(distributions.Distribution):
        power: float = pa.parameters.parameter(constraints.positive)

        def _support(self):
            return constraints.positive

        def _log_prob(self, x):
            return ops.log(self.power) + (self.power - 1) * ops.log(x) - x**self.power

    found = pa.grad(pa.grad(lambda power: Weibull(power).quantile(0.9)))(2.0)
    log_hazard = np.log(np.log(10))
    np.testing.assert_allclose(found, np.exp(log_hazard / 2) * (log_hazard**2 / 16 + log_hazard / 4), 1e-9)
