"""Expectation maximisation: published fits, every kind of emission, and what goes wrong in practice."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import probabstract as pa
from probabstract import distributions as d, hmm, optimize
from probabstract.distributions import Categorical, HiddenMarkovModel, Normal, Poisson


def sticky(emission, leave=0.1, **options):
    count = emission.batch_shape[-1]
    matrix = leave + (1 - count * leave) * np.eye(count)
    return HiddenMarkovModel(Categorical(probs=np.ones(count)), Categorical(probs=matrix), emission, **options)


@pytest.fixture(scope="module")
def earthquakes(shared):
    return np.loadtxt(shared / "data/earthquakes.csv", delimiter=",", skiprows=1)[:, 1]


# Zucchini and MacDonald (2009), Hidden Markov Models for Time Series, tables 4.1 and 4.2.
@pytest.mark.parametrize(
    ("start", "first", "last", "rates"),
    [
        ([10, 30], [413.27542, 343.76023, 343.13618], 341.87870, [15.421, 26.018]),
        ([10, 20, 30], [342.90781, 332.12143, 330.63689], 328.52748, [13.134, 19.713, 29.710]),
    ],
)
def test_the_published_earthquake_fits(backend, earthquakes, start, first, last, rates):
    fit = sticky(Poisson(start)).fit_em(earthquakes)
    assert fit.converged and (np.diff(fit.history) >= 0).all()
    assert_allclose(-fit.history[[0, 1, 2, -1]], [*first, last], 0, 6e-6)
    assert_allclose(fit.distribution.observation_distribution.rate, rates, 0, 1e-3)
    assert pa.backend_of(fit.distribution.transition_distribution.probs) == backend
    count = len(start) ** 2 + len(start) - 1
    assert_allclose([fit.aic, fit.bic], [2 * last + 2 * count, 2 * last + np.log(107) * count], 0, 2e-5)


def test_the_published_stationary_fit(earthquakes):
    def loss(parts):
        initial = Categorical(probs=hmm.stationary_probs(parts[0]))
        return -HiddenMarkovModel(initial, *parts).log_prob(earthquakes)

    start = sticky(Poisson([10.0, 20.0, 30.0]))
    best = optimize.minimize(loss, (start.transition_distribution, start.observation_distribution))
    assert_allclose(best.loss, 329.46028, 0, 2e-5)


def test_a_start_from_the_data_finds_the_published_fit(earthquakes):
    fit = HiddenMarkovModel.from_data(earthquakes, 3, Poisson).fit_em(earthquakes)
    assert_allclose(fit.log_likelihood, -328.52748, 0, 1e-5)


LOCS = np.array([[0.0, 1.0], [3.0, -1.0]])
FACTORS = np.array([[[1.0, 0.0], [0.8, 0.5]], [[0.6, 0.0], [-0.3, 1.0]]])
WEIGHTS = Categorical(probs=[[0.3, 0.7], [0.5, 0.5]])
EMISSIONS = {
    "Normal": (Normal([0.0, 2.0], [0.5, 1.0]), 4),
    "Poisson": (Poisson(log_rate=[0.0, 2.0]), 2),
    "Bernoulli": (d.Bernoulli(probs=[0.1, 0.85]), 2),
    "Categorical": (Categorical(probs=[[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]]), 4),
    "many categories": (Categorical(logits=np.outer([-1, 1], np.linspace(0, 3, 40))), 78),
    "diagonal": (d.MultivariateNormalDiag(LOCS, [[1.0, 0.5], [0.7, 1.0]]), 8),
    "triangular": (d.MultivariateNormalTriL(LOCS, FACTORS), 10),
    "full": (d.MultivariateNormalFullCovariance(LOCS, FACTORS @ FACTORS.mT), 10),
    "Independent": (d.Independent(Normal(LOCS, 1.0), 1), 8),
    "mixture": (d.MixtureSameFamily(WEIGHTS, Normal([[-6.0, 0.0], [3.0, 9.0]], 1.0)), 10),
    "vector mixture": (d.MixtureSameFamily(WEIGHTS, d.MultivariateNormalTriL(4 * LOCS + [[[0]], [[20]]], FACTORS)), 22),
    "numerical": (d.Gamma([2.0, 20.0], 2.0), 4),
}


def sequences(truth):
    x = truth.copy(num_steps=150).sample(4, seed=1).astype(float)
    given = [x[0], x[1, :140], x[2, :40], x[3, :1]]
    return given, [np.arange(len(one)) % 17 == 5 for one in given]


@pytest.mark.parametrize("name", EMISSIONS)
def test_a_fit_ends_where_the_gradient_vanishes(name):
    emission, count = EMISSIONS[name]
    truth = sticky(emission)
    given, masks = sequences(truth)
    holed = [np.where(mask.reshape(-1, *[1] * (x.ndim - 1)), np.nan, x) for x, mask in zip(given, masks, strict=True)]
    fit = truth.fit_em(holed, masks)
    assert fit.converged and not fit.collapsed and (np.diff(fit.history) >= 0).all()
    assert (fit.num_parameters, fit.num_observations) == (count + 3, sum((~mask).sum() for mask in masks))

    def score(model):
        return sum(model.log_prob(x, mask) for x, mask in zip(given, masks, strict=True))

    assert_allclose([score(truth), score(fit.distribution)], fit.history[[0, -1]], 1e-12)
    polished = optimize.minimize(lambda model: -score(model), fit.distribution, max_iterations=8)
    assert -polished.loss < fit.log_likelihood + 1e-4


@pytest.mark.parametrize("name", [name for name in EMISSIONS if name != "many categories"])
def test_restarts_leave_a_symmetric_start(name):
    truth = sticky(EMISSIONS[name][0])
    given, _ = sequences(truth)
    alike = truth.copy(observation_distribution=truth.observation_distribution[[0, 0]])
    fit = alike.fit_em(given, restarts=2, tolerance=1e-6)
    assert fit.log_likelihood > sum(truth.log_prob(x) for x in given)


@pytest.mark.parametrize("family", [Normal, d.Laplace, d.Gamma(1.0, 1.0), d.MultivariateNormalTriL, Categorical])
def test_a_start_from_the_data_tells_the_states_apart(family):
    states, x = sticky(Normal([2.0, 6.0, 10.0], 0.2), 0.01, num_steps=600).sample_with_states(seed=3)
    x = {d.MultivariateNormalTriL: np.stack([x, x[::-1] % 0.1], -1), Categorical: np.round(x)}.get(family, x)
    fit = HiddenMarkovModel.from_data(x, 3, family).fit_em(x, max_iterations=8)
    assert len(set(zip(states, fit.distribution.posterior_mode(x), strict=True))) == 3
    assert len(set(fit.distribution.posterior_mode(x))) == 3


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("vectors", [False, True])
def test_an_unvisited_state_and_a_collapsing_variance(dtype, vectors):
    x = np.concatenate([np.random.default_rng(0).normal(size=(60, 2)), np.full((20, 2), 5.0)])
    locs = np.outer([0.0, 5.0, 1e4], [1, 1])
    emission, x = (d.MultivariateNormalTriL(locs), x) if vectors else (Normal(locs[:, 0], 1.0), x[:, 0])
    with pa.using(dtype=dtype):
        fit = sticky(emission).fit_em(x)
        assert np.isfinite(fit.distribution.log_prob(x))
    assert fit.converged and fit.collapsed and (np.diff(fit.history) >= 0).all()
    assert_allclose(
        fit.distribution.observation_distribution.mean()[1:].T, [[5, 1e4]] * 2 if vectors else [5, 1e4], 1e-6
    )


def test_collinear_vectors_have_a_finite_fit():
    x = np.outer(sticky(Normal([0.0, 5.0], 1.0), num_steps=200).sample(seed=0), [1.0, 2.0])
    fit = HiddenMarkovModel.from_data(x, 2, d.MultivariateNormalFullCovariance).fit_em(x)
    assert fit.collapsed and np.isfinite(fit.distribution.log_prob(x))


def test_zeros_stay_and_fixed_parameters_are_held():
    x = np.repeat([0.0, 3.0, 6.0], 20) + np.random.default_rng(0).normal(size=60)
    forward = Categorical(probs=[[0.5, 0.5, 0], [0, 0.5, 0.5], [0, 0, 1]])
    start = HiddenMarkovModel(Categorical(probs=[1, 0, 0]), forward, Normal([1.0, 2.0, 5.0], 1.5))
    fit = start.fit_em(x, fixed=["scale"], restarts=1)
    assert ((fit.distribution.transition_distribution.probs == 0) == (forward.probs == 0)).all()
    assert (fit.distribution.observation_distribution.stddev() == 1.5).all()
    assert_allclose(fit.distribution.observation_distribution.loc, x.reshape(3, 20).mean(1), 0, 0.2)
    assert fit.num_parameters == 5
    held = start.fit_em(x, fixed=["transition_distribution"]).distribution
    assert (held.transition_distribution.probs == forward.probs).all()


def test_parts_that_vary_in_time_are_fitted_step_by_step():
    matrices = np.array([[[0.9, 0.1], [0.1, 0.9]], [[0.2, 0.8], [0.7, 0.3]]])
    locs = np.array([[0.0, 9.0], [1.0, 8.0], [-1.0, 12.0]])
    flags = {"time_varying_transition_distribution": True, "time_varying_observation_distribution": True}
    truth = HiddenMarkovModel(Categorical(probs=[1, 1]), Categorical(probs=matrices), Normal(locs, 1.0), **flags)
    start = truth.copy(
        transition_distribution=Categorical(probs=np.ones((2, 2, 2))), observation_distribution=Normal(locs + 1, 2.0)
    )
    x = truth.sample(1500, seed=0)
    fitted = start.fit_em([*x, x[0, :1]], max_iterations=5).distribution
    assert_allclose(fitted.transition_distribution.probs, matrices, 0, 0.07)
    assert_allclose(fitted.observation_distribution.loc, locs, 0, 0.15)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"observations": [np.ones(3), np.zeros(0)]}, "sequence 1 is empty"),
        ({"observations": []}, "empty"),
        ({"observations": [np.ones(3), np.array([1, np.nan])]}, "sequence 1 has NaN"),
        ({"observations": [1, np.nan]}, "no mask covers"),
        ({"observations": [1, 2], "mask": [True, True]}, "every step is missing"),
        ({"observations": [1, -2]}, "outside the support"),
        ({"observations": [1, 2], "fixed": ["rat"]}, "rate"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        sticky(Poisson([1.0, 3.0])).fit_em(**arguments)
