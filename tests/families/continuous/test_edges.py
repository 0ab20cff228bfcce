"""The ends of supports, kinks, and gradients beside values that are infinite."""

import math

import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import constraints, distributions as pd, ops

INF = math.inf


@pytest.mark.parametrize(
    ("distribution", "x", "density"),
    [
        (pd.Weibull([0.5, 1, 2], 2.0), 0.0, [INF, 0.5, 0]),
        (pd.LogLogistic(1.0, [0.5, 1, 2]), 0.0, [0, 1 / math.e, INF]),
        (pd.Kumaraswamy([0.5, 1, 2], 3.0), 0.0, [INF, 3, 0]),
        (pd.Kumaraswamy(3.0, [0.5, 1, 2]), 1.0, [INF, 3, 0]),
        (pd.RelaxedBernoulli([0.5, 1, 2], probs=0.75), 1.0, [INF, 3, 0]),
        (pd.GeneralizedPareto(0.0, [1, 2, 4], [-0.5, -1, -2]), 2.0, [0, 0.5, INF]),
        (pd.GeneralizedExtremeValue(0.0, [1, 2, 4], [-0.5, -1, -2]), 2.0, [0, 0.5, INF]),
        (pd.GeneralizedExtremeValue(0.0, 1.0, 0.5), -2.0, 0),
        (pd.Triangular(0.0, 1.0, [0, 0.5, 1]), 0.0, [2, 0, 0]),
        (pd.Triangular(0.0, 1.0, [0, 0.5, 1]), 1.0, [0, 0, 2]),
        (pd.Levy(1.0, 1.0), 1.0, 0),
        (pd.LogNormal(0.0, 1.0), 0.0, 0),
        (pd.Uniform(1.0, 3.0), [1.0, 3.0], 0.5),
        (pd.Folded(pd.Laplace(0.0, 1.0)), 0.0, 1),
        (pd.Folded(pd.Exponential(2.0)), 0.0, 2),
        (pd.Folded(pd.Uniform(-0.5, 0.0)), 0.0, 2),
        (pd.Censored(pd.Exponential(2.0), 0.0, 1.0), [0.0, 1.0], [2, math.exp(-2)]),
    ],
)
def test_the_density_at_an_end_is_its_limit(distribution, x, density):
    np.testing.assert_allclose(distribution.prob(x), density, 1e-14)


SHARP = [
    (pd.Gumbel, [0.0, 1e-3]),
    (pd.Moyal, [0.0, 1e-3]),
    (pd.Logistic, [0.0, 1e-3]),
    (pd.SoftLaplace, [0.0, 1e-3]),
    (pd.Levy, [0.0, 1e-3]),
    (pd.Weibull, [200.0, 1e-3]),
    (pd.Gompertz, [0.5, 1e3]),
    (pd.Kumaraswamy, [300.0, 2.0]),
    (pd.LogLogistic, [0.0, 1e-3]),
    (pd.Pareto, [200.0, 0.5]),
    (pd.GeneralizedExtremeValue, [0.0, 1e-3, 0.01]),
    (pd.GeneralizedExtremeValue, [0.0, 1e-3, 0.0]),
    (pd.GeneralizedExtremeValue, [0.0, 1.0, 1e-25]),
    (pd.GeneralizedPareto, [0.0, 1.0, -1.0]),
    (pd.InverseGaussian, [1e-3, 1.0]),
    (pd.ExponentiallyModifiedGaussian, [0.0, 1e-3, 1e3]),
    (pd.SinhArcsinh, [0.0, 1e-3, 0.0, 0.05]),
    (pd.TwoPieceNormal, [0.0, 1e-3, 2.0]),
    (pd.AsymmetricLaplace, [0.0, 1e-3, 2.0]),
    (pd.Triangular, [0.0, 1.0, 0.0]),
    (pd.TruncatedNormal, [0.0, 1e-3, 0.0, INF]),
    (pd.TruncatedNormal, [0.0, 1e-3, -INF, INF]),
    (pd.TruncatedCauchy, [0.0, 1e-3, -INF, 1.0]),
    (lambda rate, low, high: pd.Truncated(pd.Exponential(rate), low, high), [1e3, -INF, 50.0]),
    (lambda loc, low, high: pd.Censored(pd.Gumbel(loc, 0.01), low, high), [0.0, -INF, 1.0]),
    (lambda loc: pd.Folded(pd.Uniform(loc, 2.0)), [-0.2]),
]


@pytest.mark.parametrize(("build", "parameters"), SHARP)
def test_points_of_no_mass_spoil_no_gradient(build, parameters, sweep):
    x = np.array([-INF, -50, -1, 0, 1e-3, 0.5, 1, 50, INF], sweep.dtype)

    def total(parameters):
        distribution = build(*parameters)
        logs = [getattr(distribution, method)(x) for method in ("log_prob", "log_cdf", "log_survival_function")]
        assert not any(ops.any(ops.isnan(one)) for one in logs)
        plain = distribution.cdf(x) - distribution.survival_function(x)
        return ops.sum(plain) + sum(ops.sum(ops.logaddexp(one, 0.0)) for one in logs)

    assert np.isfinite(pa.grad(total)([np.asarray(value, sweep.dtype) for value in parameters])).all()


@pytest.mark.parametrize("family", [pd.Laplace, pd.SoftLaplace, pd.Cauchy, pd.Logistic, pd.AsymmetricLaplace])
def test_slopes_are_right_at_the_centre(family):
    distribution = family(0.0, 2.0)
    density = distribution.prob(0.0)
    assert pa.grad(distribution.cdf)(0.0) == pytest.approx(density, 1e-14)
    assert pa.grad(distribution.log_survival_function)(0.0) == pytest.approx(-2 * density, 1e-14)
    assert pa.grad(distribution.quantile)(0.5) == pytest.approx(1 / density, 1e-14)


def test_curvature_is_right_at_concentration_zero():
    def log_prob(concentration):
        return pd.GeneralizedPareto(0.0, 1.0, concentration).log_prob(3.0)

    assert pa.grad(pa.grad(log_prob))(0.0) == pytest.approx(3**2 - 2 * 3**3 / 3, 1e-13)


def test_a_discrete_base_keeps_both_its_bounds(sweep):
    counts, masses = np.arange(60), stats.poisson(4).pmf(np.arange(60))
    truncated = np.where((counts >= 2) & (counts <= 7), masses, 0)
    cases = {
        pd.Truncated(pd.Poisson(4.0), 1.5, 7.0): truncated / truncated.sum(),
        pd.Truncated(pd.Poisson(4.0), 3.0, 3.0): 1.0 * (counts == 3),
        pd.Censored(pd.Poisson(4.0), 2.0, 7.0): np.bincount(np.clip(counts, 2, 7), masses, 60),
        pd.Censored(pd.Poisson(4.0), 2.0, 3.0): np.bincount(np.clip(counts, 2, 3), masses, 60),
        pd.Censored(pd.Poisson(4.0), high=5.0): np.bincount(np.minimum(counts, 5), masses, 60),
        pd.Folded(pd.Skellam(1.0, 3.5)): stats.skellam(1, 3.5).pmf([counts, -counts]).sum(0) / (1 + (counts == 0)),
    }
    for distribution, expected in cases.items():
        oracle, close = stats.rv_discrete(values=(counts, expected)), {"rtol": sweep.tolerance, "atol": 1e-15}
        np.testing.assert_allclose(distribution.prob(counts[:12]), expected[:12], **close)
        np.testing.assert_allclose(distribution.cdf(counts[:12]), oracle.cdf(counts[:12]), **close)
        np.testing.assert_array_equal(distribution.quantile([0.01, 0.4, 0.97]), oracle.ppf([0.01, 0.4, 0.97]))
        found = [distribution.mean(), distribution.variance(), distribution.entropy(), distribution.mode()]
        assert found[3] in np.flatnonzero(expected > 0.999 * expected.max())
        close["atol"] = sweep.tolerance / 100
        np.testing.assert_allclose(found[:3], [oracle.mean(), oracle.var(), oracle.entropy()], **close)


def test_skellams_tails_are_right_half_a_step_from_its_mean():
    rate1, rate2, k = np.array([1.0, 3.5]), np.array([3.5, 1.0]), np.array([-3, 2])
    np.testing.assert_allclose(pd.Skellam(rate1, rate2).cdf(k), stats.skellam(rate1, rate2).cdf(k), 1e-12)


def test_a_narrow_window_is_right_across_a_kink_and_on_whole_numbers(sweep):
    widths = np.array([1e-12, 1e-8, 1e-4, 1e-2, 0.1], sweep.dtype).astype(float)
    mass = -(np.expm1(-widths) + np.expm1(-2 * widths)) / 2
    found = pd.Truncated(pd.Laplace(0.0, 1.0), -widths, 2 * widths).log_prob(0.0)
    np.testing.assert_allclose(found, np.log(0.5 / mass), sweep.tolerance)
    found = pd.Truncated(pd.Poisson(1e6), 1e6 - 1, 1e6).prob(1e6)
    np.testing.assert_allclose(found, 0.5, sweep.tolerance)


def test_heavy_tails_stay_infinite_under_a_bound():
    assert pd.Truncated(pd.Pareto(0.8), low=3.0).mean() == INF
    assert pd.Censored(pd.Cauchy(0.0, 1.0), high=3.0).mean() == -INF
    assert pd.Censored(pd.Pareto(1.5), low=3.0).variance() == INF
    assert pd.Censored(pd.HalfCauchy(0.0, 1.0), high=-1.0).mean() == -1


def test_distant_modes_of_a_base_are_all_found():
    base = pd.MixtureSameFamily(pd.Categorical(probs=[0.25, 0.75]), pd.Normal([-300.0, 700.0], 0.01))
    assert pd.Truncated(base, -1000.0, 1000.0).mean() == pytest.approx(450, 1e-9)
    assert pd.Folded(base).mean() == pytest.approx(600, 1e-9)


def test_an_improper_uniform_is_flat_on_its_support():
    prior = pd.ImproperUniform(constraints.ordered, (2,), (3,))
    np.testing.assert_array_equal(prior.log_prob([[0.0, 1, 2], [1, 0, 2]]), [0, -INF])
    assert prior[0].batch_shape == ()
    assert prior.copy().event_shape == (3,)
    assert pd.ImproperUniform(constraints.real).log_prob(np.float32(2)).dtype == np.float32
    for method in "sample", "mean", "median":
        with pytest.raises(NotImplementedError, match="ImproperUniform has no"):
            getattr(pd.ImproperUniform(constraints.positive), method)()


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: pd.Uniform(1.0, 1.0), "low must be below high"),
        (lambda: pd.Triangular(0.0, 1.0, 2.0), "peak must be from low to high"),
        (lambda: pd.TruncatedNormal(0.0, 1.0, 2.0, 1.0), "low must be below high"),
        (lambda: pd.Truncated(pd.Poisson(1.0), 1.2, 1.8), "a whole number from low to high"),
        (lambda: pd.Truncated(pd.Exponential(1.0), high=-1.0).log_prob(-2.0), "no mass"),
        (lambda: pd.Truncated(pd.Exponential(1.0), high=-1.0).sample(seed=0), "no mass"),
        (lambda: pd.Truncated(pd.Exponential(1.0), high=-1.0).mean(), "no mass"),
        (lambda: pd.Truncated(pd.Dirichlet([1.0, 1.0]), 0.0), "must be scalar"),
        (lambda: pd.Censored(pd.Poisson(1.0), high=2.5), "must be whole numbers"),
        (lambda: pd.ContinuousBernoulli(probs=1.0), "probs must be"),
        (lambda: pd.SinhArcsinh(0.0, 1.0, distribution=pd.Exponential(1.0)), "all real scalars"),
        (lambda: pd.ImproperUniform(constraints.simplex), "event_shape needs 1 or more axes"),
    ],
)
def test_bad_input_names_its_cause(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
