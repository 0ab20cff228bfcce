"""The state-space model against one dense Gaussian, statsmodels and mpmath."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import probabstract as pa
from probabstract import hmm
from probabstract.distributions import LinearGaussianStateSpaceModel, MultivariateNormalDiag
from probabstract.hmm import SemidefiniteNormal
from probabstract_conformance.joint_gaussian import JointGaussian


def random_case(seed):
    """A third vary in time, and a quarter have singular noise. Covariances are given by square roots."""
    rng = np.random.default_rng(seed)
    size, entries, steps = [(1, 1, 7), (2, 1, 11), (3, 2, 6), (2, 3, 2), (7, 2, 5), (2, 2, 1), (3, 1, 10)][seed % 7]
    moves, each = ((steps - 1,), (steps,)) if seed % 3 == 0 else ((), ())
    shapes = [(size,), (size, size)]
    shapes += [(*moves, size, size), (*moves, size), (*moves, size, 1 if seed % 4 == 0 else size)]
    shapes += [(*each, entries, size), (*each, entries), (*each, entries, entries + 1)]
    mask = (rng.random(steps) < 0.3) & (seed % 2 == 1)
    return [rng.normal(size=shape) / size**0.5 for shape in shapes], rng.normal(size=(steps, entries)), mask


def squared(root):
    return pa.ops.matmul(root, pa.ops.matrix_transpose(root))


def model(parameters, steps, parallel=None):
    mean, root, a, b, q, h, c, r = parameters
    noises = [SemidefiniteNormal(loc, squared(factor)) for loc, factor in ((b, q), (c, r), (mean, root))]
    varies = {"time_varying_transition": a.ndim == 3, "time_varying_observation": h.ndim == 3}
    return LinearGaussianStateSpaceModel(steps, a, noises[0], h, *noises[1:], parallel=parallel, **varies)


def joint(parameters, steps):
    mean, root, a, b, q, h, c, r = parameters
    return JointGaussian(steps, (mean, squared(root)), (a, b, squared(q)), (h, c, squared(r)))


@pytest.mark.parametrize("seed", range(21))
def test_inference_agrees_with_the_dense_gaussian(seed, parallel):
    parameters, y, mask = random_case(seed)
    ours, truth, holed = (
        model(parameters, len(y), parallel),
        joint(parameters, len(y)),
        np.where(mask[:, None], np.nan, y),
    )
    assert_allclose(ours.log_prob(holed, mask), truth.log_prob(y, mask), 1e-9)
    for found, expected in zip(ours.posterior_marginals(holed, mask), truth.marginals(y, mask), strict=True):
        assert_allclose(found, expected, 1e-7, 1e-9)
    assert_allclose(ours.mean().ravel(), truth.mean, 1e-9)
    assert_allclose(ours.variance().ravel(), np.diag(truth.covariance), 1e-9)
    filtered = ours.forward_filter(holed, mask)
    for t in range(len(y)):
        unseen = mask | (np.arange(len(y)) > t)
        means, covariances = truth.marginals(y, unseen)
        assert_allclose(filtered.log_likelihoods[: t + 1].sum(), truth.log_prob(y, unseen), 1e-9)
        assert_allclose(filtered.filtered_means[t], means[t], 1e-7, 1e-9)
        assert_allclose(filtered.filtered_covs[t], covariances[t], 1e-7, 1e-9)
        if t < len(y) - 1:
            assert_allclose(filtered.predicted_covs[t], covariances[t + 1], 1e-7, 1e-9)


@pytest.mark.parametrize("seed", range(14))
def test_gradients_agree_with_differences(seed, parallel):
    parameters, y, mask = random_case(seed)
    given, rng = [*parameters, y], np.random.default_rng(0)
    found = pa.grad(lambda given: model(given[:-1], len(y), parallel).log_prob(given[-1], mask))(tuple(given))
    for position, gradient in enumerate(found):
        step = 1e-6 * rng.normal(size=gradient.shape)
        moved = [[x + sign * step if i == position else x for i, x in enumerate(given)] for sign in (1, -1)]
        up, down = (joint(one[:-1], len(y)).log_prob(one[-1], mask) for one in moved)
        assert_allclose(np.sum(gradient * step), (up - down) / 2, 1e-5, 1e-10)


@pytest.mark.parametrize("seed", [2, 4, 6])
def test_a_forecast_is_the_conditional_distribution(seed):
    parameters, y, _ = random_case(seed)
    ours = model(parameters, len(y))
    assert_allclose(ours.forecast(y[:3], len(y) - 3).log_prob(y[3:]), ours.log_prob(y) - ours.log_prob(y[:3]), 1e-9)


def assert_moments(draws, mean, covariance):
    """Within five standard errors."""
    flat, scales = draws.reshape(len(draws), -1), np.sqrt(np.diag(covariance) / len(draws))
    assert (abs(flat.mean(0) - mean) < 5 * scales).all()
    assert (abs(np.cov(flat.T) - covariance) < 5 * np.outer(scales, scales) * (2 * len(draws)) ** 0.5).all()


@pytest.mark.parametrize("seed", [1, 8, 9])
def test_draws_have_the_joint_moments(seed):
    parameters, y, mask = random_case(seed)
    ours, truth = model(parameters, len(y)), joint(parameters, len(y))
    states, observations = ours.sample_with_states(5000, seed=0)
    assert_moments(states, truth.state_mean, truth.state_covariance)
    assert_moments(observations, truth.mean, truth.covariance)
    assert_moments(ours.posterior_sample(y, 5000, mask, seed=1), *truth.posterior(y, mask))


def test_batches_of_models_and_ragged_sequences(parallel):
    cases = [random_case(seed) for seed in (1, 22)]
    mean, root, a, b, q, h, c, r = (np.stack(pair) for pair in zip(cases[0][0], cases[1][0], strict=True))
    noises = [SemidefiniteNormal(loc, squared(factor)) for loc, factor in ((b, q), (c, r), (mean, root))]
    both = LinearGaussianStateSpaceModel(None, a, noises[0], h, *noises[1:], parallel=parallel)
    y, lengths = np.random.default_rng(0).normal(size=(3, 1, 9, 1)), np.array([[9], [4], [1]])
    scores, ahead = both.log_prob(y, lengths=lengths), both.forecast(y, 2, lengths=lengths).mean()
    for row, column in np.ndindex(3, 2):
        alone, seen = model(cases[column][0], None), y[row, 0, : lengths[row, 0]]
        assert_allclose(scores[row, column], alone.log_prob(seen), 1e-10)
        assert_allclose(ahead[row, column], alone.forecast(seen, 2).mean(), 1e-9)
    assert_allclose(both[1].log_prob(y[0, 0]), scores[0, 1], 1e-10)


def trend(steps, prior_scale, noise=0.1, **options):
    return LinearGaussianStateSpaceModel(
        steps,
        [[1.0, 1.0], [0.0, 1.0]],
        MultivariateNormalDiag(scale_diag=[0.05, 0.01]),
        [[1.0, 0.0]],
        MultivariateNormalDiag(scale_diag=[noise]),
        MultivariateNormalDiag(scale_diag=[prior_scale] * 2),
        **options,
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_vague_prior_keeps_the_smoothed_variances(dtype, parallel):
    # In terms of precision, a vague prior is a small number and costs no digits.
    steps, y = 12, np.sin(np.arange(12.0))[:, None]
    differences = np.eye(2 * steps) - np.kron(np.eye(steps, k=-1), [[1, 1], [0, 1]])
    weights, rows = np.array([1e-3, 1e-3, *[1 / 0.05, 1 / 0.01] * (steps - 1)]) ** 2, np.kron(np.eye(steps), [[1, 0]])
    covariance = np.linalg.inv(differences.T @ (weights[:, None] * differences) + rows.T @ rows / 0.01)
    with pa.using(dtype=dtype):
        means, covariances = trend(steps, 1e3, parallel=parallel).posterior_marginals(y)
    assert covariances.dtype == dtype
    assert_allclose(np.diagonal(covariances, 0, 1, 2).ravel(), np.diag(covariance), 1e-6)
    assert_allclose(means.ravel(), covariance @ rows.T @ y[:, 0] / 0.01, 1e-6, 1e-7)


def test_observations_free_of_noise(parallel):
    parameters, y, _ = random_case(1)
    parameters[-1] = parameters[-1] * 0
    ours, truth = model(parameters, len(y), parallel), joint(parameters, len(y))
    assert_allclose(ours.log_prob(y), truth.log_prob(y), 1e-9)
    assert_allclose(ours.posterior_marginals(y)[1], truth.marginals(y)[1], 1e-7, 1e-9)


def test_loops_compiled_for_one_size_agree_with_the_portable_ones():
    system = hmm.LinearGaussianSystem([0.0], [[1.0]], [[[0.9]]], [[[0.3]]], [[[1.0]]], [[0.5]])
    arguments = system._placed(pa.runtime.placement.host())._arguments(np.sin(np.arange(100_000.0))[:, None], None)
    routine = hmm.kalman.kalman_slopes
    for found, expected in zip(
        routine(*arguments, parallel=None), routine.portable(*arguments, parallel=True), strict=True
    ):
        assert_allclose(found, expected, 1e-9, 1e-12)


def test_functions_of_the_step():
    y, times = np.cos(np.arange(5.0))[:, None], np.arange(3.0, 8)
    fixed = trend(5, 1.0)
    given = fixed.copy(observation_matrix=lambda t: [[1.0, t]], initial_step=3)
    stacked = fixed.copy(observation_matrix=np.stack([times**0, times], -1)[:, None], time_varying_observation=True)
    assert_allclose(given.log_prob(y), stacked.log_prob(y), 1e-14)
    noisy = fixed.copy(transition_noise=lambda t: fixed.transition_noise)
    assert_allclose(noisy.log_prob(y), fixed.log_prob(y), 1e-14)


def test_the_nile_agrees_with_statsmodels(backend):
    sm = pytest.importorskip("statsmodels.api")
    flow = sm.datasets.nile.load_pandas().data["volume"].to_numpy().copy()
    flow[20:40] = np.nan
    theirs = sm.tsa.UnobservedComponents(flow, "local level", loglikelihood_burn=0)
    theirs.ssm.initialize_known(np.array([1000.0]), np.array([[1e6]]))
    theirs.ssm.tolerance = 0  # or it freezes the gain once that has nearly settled
    fitted = theirs.smooth([15099.0, 1469.1])

    def ours(variances):
        noises = [MultivariateNormalDiag(scale_diag=variances[i : i + 1] ** 0.5) for i in (1, 0)]
        prior = MultivariateNormalDiag([1000.0], [1e3])
        return LinearGaussianStateSpaceModel(100, [[1.0]], noises[0], [[1.0]], noises[1], prior)

    y, mask, variances = flow[:, None], np.isnan(flow), np.array([15099.0, 1469.1])
    value, gradient = pa.value_and_grad(lambda v: ours(v).log_prob(y, mask))(variances)
    assert_allclose(value, fitted.llf_obs.sum(), 1e-10)
    assert_allclose(gradient, theirs.score(variances), 1e-6)
    means, covariances = ours(variances).posterior_marginals(y, mask)
    assert_allclose(means, fitted.smoothed_state.T, 1e-10)
    assert_allclose(covariances, fitted.smoothed_state_cov.T, 1e-9)
    assert_allclose(ours(variances).forecast(y, 5, mask).variance()[:, 0], fitted.get_forecast(5).var_pred_mean, 1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: trend(3, 1.0).log_prob(np.zeros((0, 1))), "empty"),
        (lambda: trend(3, 1.0).log_prob([[0.0], [np.nan]]), r"NaN at index \(1,\) that no mask covers"),
        (lambda: trend(3, 1.0).log_prob(np.zeros(3)), "event shape"),
        (lambda: trend(3, 1.0).copy(observation_matrix=[[1.0]]), "sizes disagree"),
        (lambda: trend(None, 1.0).sample(), "num_timesteps"),
        (lambda: trend(2, 1.0).copy(observation_matrix=lambda t: [[1.0, t]]).log_prob(np.zeros((3, 1))), "for 2 steps"),
        (lambda: SemidefiniteNormal([0.0, 0.0], [[0.0, 1.0], [1.0, 0.0]]), "semi-definite"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
