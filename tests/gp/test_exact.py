import time
import tracemalloc

import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import kernels, ops
from probabstract.distributions import GaussianProcess, GaussianProcessRegressionModel, MultivariateNormalTriL
from probabstract.gp import jitter
from probabstract.runtime import trees

RNG = np.random.default_rng(0)
T = np.sort(RNG.uniform(0, 10, 30))
Y = np.sin(T) + 0.2 * RNG.normal(size=30)
SMOOTH = kernels.ExponentiatedQuadratic(1.2, 1.5)
PRIOR = GaussianProcess(SMOOTH, T, observation_noise_variance=0.05)


def leaves(tree):
    return np.concatenate([np.ravel(pa.to_numpy(leaf)) for leaf in trees.flatten(tree)[0]])


class Disguised(kernels.Sum):
    """No solver has a short cut for a user's class."""


def disguised(kernel):
    return Disguised([kernel])


@pytest.mark.parametrize(
    "kernel",
    [
        kernels.MaternOneHalf(0.7, 2.0) + kernels.RationalQuadratic(scale_mixture_rate=0.4) + 0.3,
        kernels.FeatureScaled(2.0 * kernels.MaternFiveHalves() + kernels.WhiteNoise(0.2), [1.0, 2.0, 0.5]),
        kernels.FeatureScaled(kernels.MaternThreeHalves(inverse_length_scale=0.3), inverse_scale_diag=2.0) * 0.5,
        (kernels.MaternThreeHalves() + kernels.WhiteNoise(1e-9)) * (kernels.ExpSinSquared(0.8, 1.3, 2.5) + 0.4),
        kernels.FeatureSelected(kernels.Cosine(0.7, 3.0), [0, 2])
        + kernels.FeatureTransformed(kernels.MaternOneHalf(), pa.bijectors.SinhArcsinh(0.3, 1.2)),
    ],
)
@pytest.mark.parametrize(("noise", "rtol"), [(0.1, 1e-8), (0.0, 2e-3)])
def test_the_radial_short_cut_has_the_plain_gradients(kernel, noise, rtol):
    x = np.random.default_rng(1).normal(size=(220, 3))
    x[1] = x[0]
    y, gaps = np.sin(x.sum(1)), np.arange(220) % 9 == 5 if noise else None

    def gradients(wrap):
        def score(kernel, x, y):
            return GaussianProcess(wrap(kernel), x, 0.2, noise).log_prob(y, is_missing=gaps)

        return pa.value_and_grad(score, (0, 1, 2) if noise else 0)(kernel, x, y)

    np.testing.assert_allclose(leaves(gradients(lambda k: k)), leaves(gradients(disguised)), rtol, 1e-8)


@pytest.mark.parametrize("wrap", [lambda kernel: kernel, disguised], ids=["radial", "any kernel"])
def test_second_derivatives_pass_through_the_fast_paths(backend, wrap):
    x = np.linspace(0, 40, 200)

    def slope(length):
        return pa.grad(
            lambda s: GaussianProcess(wrap(kernels.MaternFiveHalves(1, s)), x, None, 0.1).log_prob(np.sin(x))
        )(length)

    with pa.using(backend="numpy"):
        expected = (slope(1.5 + 1e-5) - slope(1.5 - 1e-5)) / 2e-5
    assert float(pa.grad(slope)(1.5)) == pytest.approx(expected, rel=1e-6)


def test_a_well_posed_process_gets_no_jitter():
    matrix = SMOOTH.matrix(T[::6])
    expected = stats.multivariate_normal(cov=matrix).logpdf(Y[::6])
    assert GaussianProcess(SMOOTH, T[::6]).log_prob(Y[::6]) == pytest.approx(expected, rel=1e-12)
    perturbed = stats.multivariate_normal(cov=matrix + 0.01 * np.eye(5)).logpdf(Y[::6])
    assert GaussianProcess(SMOOTH, T[::6], jitter=0.01).log_prob(Y[::6]) == pytest.approx(perturbed, rel=1e-12)


@pytest.mark.parametrize("amplitude", [1e-6, 1.0, 1e6])
def test_a_singular_process_gets_the_first_rung_at_its_own_scale(amplitude):
    process = GaussianProcess(kernels.MaternOneHalf(amplitude), [0.0, 0.0, 1.0])
    added = process.copy(jitter=jitter.LADDER[64][1] * amplitude**2)
    assert process.log_prob(np.zeros(3)) == pytest.approx(added.log_prob(np.zeros(3)), rel=1e-6)


@pytest.mark.parametrize(("dtype", "atol"), [("float64", 2e-6), ("float32", 3e-3)])
def test_singular_priors_give_the_same_draws_everywhere(backend, dtype, atol):
    priors = [
        GaussianProcess(kernels.ExponentiatedQuadratic(0.1, 0.5), np.linspace(0, 10, 100)),
        GaussianProcess(kernels.ExpSinSquared(0.5, 1.5, 3), np.linspace(0, 10, 80)),
    ]
    with pa.using(backend="numpy", dtype=dtype):
        expected = leaves([prior.sample(7, seed=1) for prior in priors])
    with pa.using(dtype=dtype):
        found = leaves(pa.jit(lambda priors: [prior.sample(7, seed=1) for prior in priors])(priors))
    np.testing.assert_allclose(found, expected, 0, atol)
    assert found.dtype == dtype and 0.07 < found[:700].std() < 0.13


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_exact_and_repeated_observations_are_interpolated(dtype):
    x = np.repeat(T[::3], 2)
    with pa.using(dtype=dtype):
        model = GaussianProcessRegressionModel(SMOOTH, x, x, np.sin(x))
        assert (model.variance() >= 0).all() and (np.diag(model.covariance()) >= 0).all()
        np.testing.assert_allclose(model.mean(), np.sin(x), atol=3e-3 if dtype == "float32" else 1e-7)
        np.testing.assert_allclose(model.sample(seed=0), np.sin(x), atol=0.06 if dtype == "float32" else 1e-4)


def test_timestamps_survive_float32(backend):
    seconds = np.round(T * 7)

    def results(origin):
        kernel = kernels.MaternThreeHalves(1.0, 10.0) + kernels.ExpSinSquared(0.3, 1.0, 44.0)
        prior = GaussianProcess(kernel, seconds + origin, observation_noise_variance=0.05)
        posterior = prior.posterior_predictive(Y, np.array([3.5, 80.0]) + origin)
        return leaves([prior.log_prob(Y), posterior.mean(), posterior.stddev()])

    with pa.using(backend="numpy"):
        expected = results(0)
    with pa.using(dtype="float32"):
        np.testing.assert_allclose(results(1_700_000_123), expected, 1e-4)


def test_timestamps_survive_float32_as_arguments_of_a_compiled_gradient(backend):
    @pa.jit
    @pa.value_and_grad
    def score(length, x, y):
        return GaussianProcess(kernels.MaternThreeHalves(1.0, length), x, observation_noise_variance=0.05).log_prob(y)

    times = np.round(T * 7) + 1_700_000_123
    for stretch in (1, 2):
        times[:] = times[0] + stretch * (times - times[0])  # in place, which a cache must notice
        with pa.using(backend="numpy"):
            expected = leaves(score(10.0, times - times[0], Y))
        with pa.using(dtype="float32"):
            np.testing.assert_allclose(leaves(score(10.0, times, Y)), expected, 1e-4)


def test_a_conditioned_process_factorises_once(monkeypatch):
    posterior = PRIOR.posterior_predictive(Y)
    expected = GaussianProcessRegressionModel(SMOOTH, [1.0, 2.0], T, Y, 0.05)
    mean, stddev, changed = expected.mean(), expected.stddev(), expected.copy(observations=2 * Y).mean()
    np.testing.assert_allclose(posterior.copy(observations=2 * Y).mean([1.0, 2.0]), changed)
    monkeypatch.setattr(GaussianProcessRegressionModel, "_factorize", None)
    np.testing.assert_allclose([posterior.mean([1.0, 2.0]), posterior.at([1.0, 2.0]).stddev()], [mean, stddev])


def test_a_plain_model_follows_variables_and_a_precomputed_one_keeps_their_values():
    torch = pytest.importorskip("torch")
    length = torch.nn.Parameter(torch.tensor(1.5, dtype=torch.float64))
    model = GaussianProcessRegressionModel(kernels.ExponentiatedQuadratic(1.2, length), [11.0], T, Y, 0.05)
    kept, before = model.precomputed(), model.mean().item()
    with torch.no_grad():
        length *= 2
    assert kept.mean().item() == pytest.approx(before) != model.mean().item()


def test_marginals_at_many_points_build_no_matrix_over_them():
    grid = np.linspace(0, 10, 300_000)
    posterior = PRIOR.posterior_predictive(Y, grid)
    tracemalloc.start()
    found = posterior.mean(), posterior.stddev(), PRIOR.variance(grid)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e8
    np.testing.assert_allclose([x[-1] for x in found[:2]], np.ravel([posterior.mean(10), posterior.stddev(10)]))


def test_left_out_gaps_are_plain_predictions():
    missing = np.arange(30) % 4 == 0
    left_out = PRIOR.leave_one_out(np.where(missing, np.nan, Y), missing)
    posterior = PRIOR.at(T[~missing]).posterior_predictive(Y[~missing], T[missing])
    np.testing.assert_allclose(left_out.mean()[missing], posterior.mean())
    np.testing.assert_allclose(left_out.stddev()[missing], posterior.stddev())


def test_means_are_numbers_objects_or_functions():
    for mean_fn in (pa.gp.LinearMean([2.0], 1.0), lambda x: 2 * x[..., 0] + 1, lambda x: 2 * x + 1):
        np.testing.assert_allclose(PRIOR.copy(mean_fn=mean_fn).mean(), 2 * T + 1)
    assert PRIOR.copy(mean_fn=[1.0, 2.0]).log_prob(Y)[1] == pytest.approx(PRIOR.log_prob(Y - 2))


def test_a_batch_over_a_vector_of_points_can_be_sliced():
    batch = PRIOR.copy(observation_noise_variance=[0.05, 0.2, 0.3])
    np.testing.assert_allclose(batch[1:].log_prob(Y), batch.log_prob(Y)[1:])
    np.testing.assert_allclose(
        batch.posterior_predictive(Y, [1, 2])[0].mean(), PRIOR.posterior_predictive(Y).mean([1, 2])
    )


def test_a_process_is_a_multivariate_normal():
    normal = MultivariateNormalTriL(np.zeros(30), np.linalg.cholesky(PRIOR.covariance()))
    assert pa.kl_divergence(PRIOR, normal) == pytest.approx(0, abs=1e-9)
    assert PRIOR.entropy() == pytest.approx(normal.entropy())


def test_too_many_points_are_refused_at_once():
    x = np.zeros((2_000_000, 2))
    start = time.process_time()
    for call in (lambda p: p.log_prob(x[:, 0]), lambda p: p.sample(), lambda p: p.posterior_predictive(x[:, 0])):
        with pytest.raises(MemoryError, match=r"2,000,000 points needs about 128,000\.0 GB.*SparseGaussianProcess"):
            call(GaussianProcess(SMOOTH, x, observation_noise_variance=0.1))
    assert time.process_time() - start < 10


class Indefinite(kernels.Radial):
    def _correlation(self, squared, example_ndims):
        return 1 - squared


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: PRIOR.log_prob(Y[1:]), r"shape \(29,\).*length 30"),
        (lambda: PRIOR.log_prob(Y[:, None]), "Drop its last axis"),
        (lambda: PRIOR.posterior_predictive(Y[1:]), r"observations has shape \(29,\)"),
        (lambda: PRIOR.log_prob(np.where(T > 9, np.nan, Y)), "NaN at index .* not declared missing"),
        (lambda: PRIOR.posterior_predictive(np.where(T > 5, np.nan, Y), is_missing=T > 9), "not declared missing"),
        (lambda: PRIOR.at([0, np.nan]), "index_points must be a finite number"),
        (lambda: PRIOR.copy(observation_noise_variance=-0.1), "observation_noise_variance must be .* non-negative"),
        (lambda: PRIOR.copy(observation_noise_variance=np.ones(30)), "noise_variance_per_point"),
        (lambda: PRIOR.copy(noise_variance_per_point=np.ones(3)), r"noise_variance_per_point has shape \(3,\)"),
        (lambda: PRIOR.copy(kernel=Indefinite()).log_prob(Y), "not positive definite"),
        (lambda: PRIOR.copy(kernel=Indefinite()).sample(), "not positive definite"),
        (lambda: PRIOR.copy(solver="fast"), "solver must be one of"),
        (lambda: PRIOR.copy(solver="state_space").log_prob(Y), "Matérn"),
        (lambda: PRIOR.posterior_predictive(Y).mean(), "no index_points"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_negative_noise_under_a_trace_is_nan():
    pytest.importorskip("jax")
    with pa.using(backend="jax"):
        assert ops.isnan(pa.jit(lambda noise: GaussianProcess(SMOOTH, T[::6], None, noise).log_prob(Y[::6]))(-1e-3))
