"""Every kind of inference against the enumeration of all paths, on each way of computing it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import probabstract as pa
from probabstract.distributions import Categorical, HiddenMarkovModel, Normal
from probabstract_conformance.enumeration import Paths


def random_case(seed):
    """Half have zeros, a third have emissions thousands of nats apart, and a quarter vary in time."""
    rng = np.random.default_rng(seed)
    count, steps = [(1, 3), (2, 9), (3, 6), (5, 4), (9, 3), (2, 1), (3, 2)][seed % 7]
    rows = rng.dirichlet(np.ones(count), (steps, count))
    if seed % 2:
        rows = np.where((rng.random(rows.shape) < 0.5) & (rows < rows.max(-1, keepdims=True)), 0, rows)
    spread = 60 if seed % 3 == 0 else 1
    transition = rows[1:] if seed % 8 < 2 else rows[-1]
    return rows[0, 0], transition, rng.normal(size=count) * spread, rng.normal(size=steps) * spread


def model(initial, transition, loc, parallel=None):
    return HiddenMarkovModel(
        Categorical(probs=initial),
        Categorical(probs=transition),
        Normal(loc, 1.0),
        time_varying_transition_distribution=pa.ops.ndim(transition) == 3,
        parallel=parallel,
    )


def paths(initial, transition, loc, x, mask=False):
    scores = np.where(np.reshape(mask, (-1, 1)), 0, stats.norm(loc).logpdf(x[:, None]))
    return Paths(initial, transition[: len(x) - 1] if transition.ndim == 3 else transition, scores)


@pytest.mark.parametrize("seed", range(42))
def test_inference_agrees_with_enumeration(seed, parallel):
    *parameters, x = random_case(seed)
    hmm, truth = model(*parameters, parallel), paths(*parameters, x)
    assert_allclose(hmm.log_prob(x), truth.log_likelihood, 1e-12)
    assert_allclose(hmm.posterior_marginals(x).probs, truth.marginals(), 1e-9, 1e-200)
    assert_array_equal(hmm.posterior_mode(x), truth.best())
    filtered = [paths(*parameters, x[: t + 1]).marginals()[-1] for t in range(len(x))]
    assert_allclose(hmm.filter(x).probs_parameter(), filtered, 1e-9, 1e-200)


@pytest.mark.parametrize("seed", [seed for seed in range(28) if seed % 3 and seed % 7 != 5])
def test_gradients_agree_with_one_sided_differences_also_at_zeros(seed, parallel):
    *parameters, x = random_case(seed)
    found = pa.grad(lambda given: model(*given, parallel).log_prob(x))(tuple(parameters))
    rng, h = np.random.default_rng(0), 1e-7
    for position, gradient in enumerate(found):
        direction = rng.random(gradient.shape)
        values = [
            paths(*[p + k * h * direction if i == position else p for i, p in enumerate(parameters)], x).log_likelihood
            for k in range(3)
        ]
        assert_allclose(np.sum(gradient * direction), np.dot(values, [-1.5, 2, -0.5]) / h, 1e-5, 1e-6)


@pytest.mark.parametrize("seed", [1, 2, 8, 9, 15, 22])
def test_ragged_and_missing_steps(seed, parallel):
    *parameters, first = random_case(seed)
    rng, hmm = np.random.default_rng(seed), model(*parameters, parallel)
    x, lengths = rng.normal(size=(4, len(first))), np.array([len(first), 1, 3, 4])
    mask = rng.random(x.shape) < 0.3
    padded = np.where(mask | (np.arange(len(first)) >= lengths[:, None]), np.nan, x)
    scores, modes = hmm.log_prob(padded, mask, lengths=lengths), hmm.posterior_mode(padded, mask, lengths=lengths)
    marginals = hmm.posterior_marginals(padded, mask, lengths=lengths).probs
    for row, n in enumerate(lengths):
        truth = paths(*parameters, x[row, :n], mask[row, :n])
        assert_allclose(scores[row], truth.log_likelihood, 1e-12, 1e-14)
        assert_allclose(marginals[row, :n], truth.marginals(), 1e-10)
        assert_array_equal(modes[row], [*truth.best(), *[-1] * (len(first) - n)])


@pytest.mark.parametrize("seed", [2, 16, 23])
def test_posterior_paths_have_the_joint_distribution(seed, parallel):
    *parameters, x = random_case(seed)
    truth, count = paths(*parameters, x[:4]), 20_000
    draws = model(*parameters, parallel).sample_posterior(x, count, seed=0, lengths=4)
    assert (draws[:, 4:] == -1).all()
    seen = np.bincount(draws[:, :4] @ truth.count ** np.arange(4), minlength=len(truth.paths))
    expected = truth.probs()
    assert (stats.binom.cdf(seen, count, expected) > 1e-6).all()
    assert (stats.binom.sf(seen - 1, count, expected) > 1e-6).all()
