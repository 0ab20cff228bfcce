import numpy as np
import pytest
from scipy import optimize, signal, special, stats

import probabstract as pa
from probabstract import kernels, plot
from probabstract.distributions import (
    GaussianProcess,
    SparseGaussianProcess,
    StudentTProcess,
    VariationalGaussianProcess,
)
from probabstract.gp import information
from probabstract.infer import fit
from probabstract.optimize.descent import Descent

RNG = np.random.default_rng(0)
T = np.sort(RNG.uniform(0, 10, 60))
Y = 3 + np.sin(T) + 0.2 * RNG.normal(size=60)
SMOOTH = kernels.ExponentiatedQuadratic()


def test_kernel_mean_and_noise_reach_scipys_maximum():
    def loss(p):
        matrix = np.exp(2 * p[0] - (T[:, None] - T) ** 2 / 2 / np.exp(2 * p[1])) + np.exp(p[2]) * np.eye(60)
        return -stats.multivariate_normal(np.full(60, p[3]), matrix).logpdf(Y)

    best, result = optimize.minimize(loss, [0, 0, -2, 3]), fit(GaussianProcess(SMOOTH, T, mean_fn=0.0), Y)
    found = result.distribution
    assert result.converged and result.log_likelihood == pytest.approx(-best.fun, abs=1e-6)
    assert found.index_points is T and found.log_prob(Y) == pytest.approx(result.log_likelihood)
    logs = np.log([found.kernel.amplitude, found.kernel.length_scale, found.observation_noise_variance])
    np.testing.assert_allclose([*logs, found.mean_fn.constant], best.x, atol=1e-3)


def test_the_information_of_a_sample_is_its_closed_form_and_less_than_the_whole():
    def process(amplitude=1.5, mean=0.0):
        kernel = kernels.MaternOneHalf(amplitude)
        return GaussianProcess(kernel, T, mean, 0.1, noise_variance_per_point=T / 100, jitter=0.05)

    def closed_form(rows):
        correlation = np.exp(-np.abs(T[rows, None] - T[rows]))
        inverse = np.linalg.inv(1.5**2 * correlation + np.diag(0.15 + T[rows] / 100))
        return np.diag([np.trace(np.linalg.matrix_power(inverse @ (3 * correlation), 2)) / 2, inverse.sum()])

    rows = np.arange(0, 60, 3)
    found = information.information(rows, process(), process(1.5 + 1e-6), process(mean=1e-6)) / 1e-12
    np.testing.assert_allclose(found, closed_form(rows), 2e-3, 1e-6)
    assert (found.diagonal() < closed_form(np.arange(60)).diagonal()).all()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_large_fit_reaches_the_same_maximum_without_a_hessian(dtype, monkeypatch):
    rng = np.random.default_rng(1)
    x, missing = rng.uniform(0, 20, 360), np.arange(360) % 10 == 0
    y = np.where(missing, np.nan, 1 + np.sin(x) + 0.3 * rng.normal(size=360))
    with pa.using(dtype=dtype):
        quick = fit(GaussianProcess(SMOOTH, x, mean_fn=0.0), y, mask=missing)
        monkeypatch.setattr(Descent, "_gain_by_scoring", lambda _: np.inf)
        by_hessian = fit(GaussianProcess(SMOOTH, x, mean_fn=0.0), y, mask=missing)
    assert quick.converged and quick.evaluations <= by_hessian.evaluations - 5
    assert quick.log_likelihood == pytest.approx(by_hessian.log_likelihood, 1e-8)


def test_a_large_fit_goes_on_if_its_search_stops_early(monkeypatch):
    rng = np.random.default_rng(2)
    x = rng.uniform(0, 20, 320)
    start, y = GaussianProcess(SMOOTH, x), np.sin(x) + 0.3 * rng.normal(size=320)
    best = fit(start, y).log_likelihood
    monkeypatch.setattr(Descent, "_quasi_newton", lambda *_: None)
    stalled = fit(start, y)
    assert not stalled.converged or stalled.log_likelihood == pytest.approx(best, abs=1e-3)


def test_exact_data_gaps_and_heavy_tails_converge():
    exact = fit(GaussianProcess(SMOOTH, T), np.sin(T))
    assert exact.converged
    np.testing.assert_allclose(exact.distribution.posterior_predictive(np.sin(T), [4.4]).mean(), np.sin(4.4), 1e-4)
    missing = np.arange(60) % 3 == 0
    masked = fit(GaussianProcess(SMOOTH, T), np.where(missing, np.nan, Y), mask=missing)
    assert masked.log_likelihood == pytest.approx(fit(GaussianProcess(SMOOTH, T[~missing]), Y[~missing]).log_likelihood)
    assert fit(StudentTProcess(4.0, SMOOTH, T), Y, fixed="df").converged


@pytest.mark.parametrize("inducing", [None, 8])
def test_timestamps_give_the_same_fit_in_float32(backend, inducing):
    if inducing and backend != "numpy":
        pytest.skip("the shift is made on the host")

    def fitted(origin):
        kernel, seconds = kernels.MaternFiveHalves(1.0, 30.0), origin + np.round(30 * T)
        start = SparseGaussianProcess(kernel, seconds, inducing) if inducing else GaussianProcess(kernel, seconds)
        result = fit(start, Y - 3)
        assert result.converged
        return [result.log_likelihood, *pa.to_numpy(result.distribution.posterior_predictive(Y - 3).mean(seconds[:3]))]

    with pa.using(backend="numpy"):
        expected = fitted(0)
    with pa.using(dtype="float32"):
        np.testing.assert_allclose(fitted(1.7e9), expected, atol=0.01)


def test_a_length_scale_that_runs_off_stays_within_float32():
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 40, 120))
    values = np.sin(times) + 0.2 * rng.normal(size=120)
    season = kernels.ExpSinSquared(1.0, 1.0, 6.2) * kernels.ExponentiatedQuadratic(1.0, 30.0)
    kernel = season + kernels.MaternOneHalf(0.1)
    expected = fit(GaussianProcess(kernel, times, observation_noise_variance=0.1), values)
    with pa.using(dtype="float32"):
        found = fit(GaussianProcess(kernel, 1.7e9 + times, observation_noise_variance=0.1), values)
        assert found.distribution.log_prob(values) == pytest.approx(expected.log_likelihood, abs=0.05)
    assert found.converged
    assert found.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-4)


def test_the_bound_is_below_the_likelihood_and_meets_it():
    kernel, extra, missing = kernels.MaternThreeHalves(), np.linspace(0, 0.1, 60), np.arange(60) % 7 == 0
    options = {"mean_fn": 3.0, "observation_noise_variance": 0.1, "noise_variance_per_point": extra}
    exact = GaussianProcess(kernel, T, **options)
    sparse = [SparseGaussianProcess(kernel, T, T[::step], **options) for step in (20, 5, 1)]
    bounds = [one.log_prob(Y, is_missing=missing) for one in sparse]
    assert bounds[0] < bounds[1] < bounds[2] == pytest.approx(exact.log_prob(Y, is_missing=missing))
    ours, theirs = [one.posterior_predictive(Y, [0.5, 12.0], is_missing=missing) for one in (sparse[2], exact)]
    np.testing.assert_allclose([ours.mean(), *ours.covariance()], [theirs.mean(), *theirs.covariance()], atol=1e-6)


def test_the_optimal_belief_reaches_the_collapsed_bound():
    z = T[::8]
    belief = VariationalGaussianProcess.optimal_variational_posterior(SMOOTH, z, T, Y, 0.1, mean_fn=3.0)
    process = VariationalGaussianProcess(SMOOTH, T, z, *belief, 3.0, 0.1)
    bound = SparseGaussianProcess(SMOOTH, T, z, 3.0, 0.1).log_prob(Y)
    assert -process.variational_loss(Y) == pytest.approx(bound) == -process.whitened().variational_loss(Y)
    halves = [process.variational_loss(Y[i::2], T[i::2], kl_weight=0.5) for i in range(2)]
    assert -sum(halves) == pytest.approx(bound)

    def each(y, f):
        return pa.distributions.Normal(f, np.sqrt(0.1)).log_prob(y)

    for function in (each, lambda y, f: each(y, f).sum(-1)):
        assert -process.variational_loss(Y, log_likelihood_fn=function) == pytest.approx(bound)


@pytest.mark.parametrize("likelihood", ["gaussian", "bernoulli", "poisson"])
def test_minibatches_recover_the_function(likelihood):
    rng = np.random.default_rng(1)
    x, grid = rng.uniform(0, 10, 3000), np.linspace(1, 9, 17)
    link, draw = {
        "gaussian": (lambda f: f, lambda mean: rng.normal(mean, 0.3)),
        "bernoulli": (special.expit, lambda mean: rng.binomial(1, mean)),
        "poisson": (np.exp, rng.poisson),
    }[likelihood]
    y = draw(link(np.sin(x)))
    result = fit(
        VariationalGaussianProcess(SMOOTH, x, 10, likelihood=likelihood), y, batch_size=200, max_iterations=400
    )
    assert result.log_likelihood == pytest.approx(-result.distribution.variational_loss(y))
    np.testing.assert_allclose(result.distribution.observation_mean(grid), link(np.sin(grid)), 0.1, 0.06)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(GaussianProcess(SMOOTH, T), Y[1:]), r"data has shape \(59,\)"),
        (lambda: fit(GaussianProcess(SMOOTH, T), np.where(T > 9, np.nan, Y)), "not declared missing"),
        (lambda: fit(GaussianProcess(SMOOTH, T), Y, batch_size=10), "batch_size is for"),
        (lambda: fit(VariationalGaussianProcess(SMOOTH, T, 5, likelihood="poisson"), Y), "whole number"),
        (lambda: VariationalGaussianProcess(SMOOTH, T, 5, likelihood="probit"), "likelihood must be one of"),
        (lambda: VariationalGaussianProcess(SMOOTH, T, 5, np.zeros(4)), "for 5 inducing points"),
        (lambda: VariationalGaussianProcess(SMOOTH, T, 5).variational_loss(Y), "needs an observation_noise_variance"),
        (lambda: StudentTProcess(2.0, SMOOTH, T), "df must be"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("df", [None, 3.0])
def test_the_plot_shows_the_mean_band_draws_and_data(df):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    prior = StudentTProcess(df, SMOOTH, T, 3.0, 0.04) if df else GaussianProcess(SMOOTH, T, 3.0, 0.04)
    posterior = prior.posterior_predictive(Y)
    ax = plot.process(posterior, draws=2)
    (x, mean), band, dots = ax.lines[0].get_data(), *ax.collections
    np.testing.assert_allclose(mean, posterior.mean(x))
    quantile = stats.t(63).ppf(0.975) / stats.t(63).std() if df else stats.norm.ppf(0.975)
    assert band.get_paths()[0].vertices[:, 1].max() == pytest.approx((mean + quantile * posterior.stddev(x)).max())
    assert len(ax.lines) == 3 and len(dots.get_offsets()) == 60
    assert len(plot.process(prior, ax=ax).lines) == 7
    pyplot.close()


def test_transformed_variables_keep_their_bounds():
    length = pa.TransformedVariable(0.5, pa.bijectors.Sigmoid(0.2, 0.8))
    noise = pa.TransformedVariable(1.0, pa.bijectors.Softplus())
    found = fit(GaussianProcess(kernels.ExponentiatedQuadratic(1.0, length), T, 3.0, noise), Y).distribution
    assert found.kernel.length_scale.value() == pytest.approx(0.8, abs=1e-4)
    assert found.observation_noise_variance.value() == pytest.approx(0.04, abs=0.02)


@pytest.mark.parametrize(
    ("kernel", "x_unit", "y_unit"),
    [
        (SMOOTH, 86400, 1),
        (SMOOTH, 1e-3, 1),
        (SMOOTH, 1, 1e6),
        (2.0 * kernels.FeatureSelected(SMOOTH, 0) + kernels.WhiteNoise(0.1), 86400, 1e4),
        (kernels.FeatureScaled(SMOOTH, [1.0]), 1e-4, 1e-5),
    ],
)
def test_the_fit_does_not_depend_on_the_units(kernel, x_unit, y_unit):
    plain, other = [fit(GaussianProcess(kernel, x * T, 0.0, 0.1), y * Y) for x, y in ((1, 1), (x_unit, y_unit))]
    assert other.log_likelihood + len(Y) * np.log(y_unit) == pytest.approx(plain.log_likelihood, abs=1e-4)


def test_a_long_series_is_fitted_on_its_backend(backend):
    rng = np.random.default_rng(0)
    walk = signal.lfilter([1], [1, -0.8], rng.normal(size=12_000))
    start = GaussianProcess(kernels.MaternOneHalf(), np.arange(len(walk)), observation_noise_variance=1e-9)
    found = fit(start, walk, fixed="observation_noise_variance")
    slope = walk[1:] @ walk[:-1] / (walk[:-1] @ walk[:-1])  # it is an autoregression
    assert found.converged
    assert pa.backend_of(found.distribution.kernel.length_scale) == backend
    assert np.exp(-1 / float(found.distribution.kernel.length_scale)) == pytest.approx(slope, abs=1e-3)
