"""Where scaled recursions go wrong, long sequences, and the rest of the model's surface."""

import runpy
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp

import probabstract as pa
from probabstract import distributions as d
from probabstract.distributions import Categorical, HiddenMarkovModel, Normal
from probabstract_conformance.enumeration import Paths


def model(initial, transition, emission, *args, **options):
    return HiddenMarkovModel(Categorical(probs=initial), Categorical(probs=transition), emission, *args, **options)


def textbook(initial, transition, scores):
    """The log likelihood, the marginals and the best path's score, from the recursions on logarithms."""
    with np.errstate(divide="ignore"):
        moves, forward, backward = np.log(transition), [np.log(initial) + scores[0]], [0 * initial]
    best = forward[0]
    for now, later in zip(scores[1:], scores[:0:-1], strict=True):
        forward.append(np.logaddexp.reduce(forward[-1][:, None] + moves, 0) + now)
        backward.append(np.logaddexp.reduce(moves + later + backward[-1], 1))
        best = (best[:, None] + moves).max(0) + now
    total = logsumexp(forward[-1])
    return total, np.exp(np.array(forward) + backward[::-1] - total), best.max()


@pytest.mark.parametrize("banded", [False, True])
@pytest.mark.parametrize(("count", "steps"), [(2, 129), (3, 256), (8, 300), (13, 257), (41, 140)])
def test_sequences_of_several_blocks(count, steps, banded, parallel):
    rng = np.random.default_rng(count)
    transition = rng.dirichlet(np.ones(count), count) * (np.triu(np.tri(count, k=1)) if banded else 1)
    transition /= transition.sum(1, keepdims=True)
    initial, loc, x = rng.dirichlet(np.ones(count)), 4 * rng.normal(size=count), 4 * rng.normal(size=(2, steps))
    hmm, scores = model(initial, transition, Normal(loc, 1.0), parallel=parallel), stats.norm(loc).logpdf(x[1, :, None])
    total, marginals, best = textbook(initial, transition, scores)
    assert_allclose(hmm.log_prob(x)[1], total, 1e-12)
    assert_allclose(hmm.posterior_marginals(x).probs[1], marginals, 1e-9, 1e-150)
    assert_allclose(hmm.filter(x).probs_parameter()[1, -1], marginals[-1], 1e-9, 1e-150)
    path = hmm.posterior_mode(x)[1]
    found = np.log(initial[path[0]]) + np.log(transition[path[:-1], path[1:]]).sum() + scores[range(steps), path].sum()
    assert_allclose(found, best, 1e-12)

    def loss(transition, loc):
        return model(initial, transition, Normal(loc, 1.0), parallel=parallel).log_prob(x)[1]

    slopes, step = pa.grad(loss, (0, 1))(transition, loc), 1e-6 * transition * rng.normal(size=transition.shape)
    assert_allclose(slopes[1], (marginals * (x[1, :, None] - loc)).sum(0), 1e-8, 1e-9)
    assert_allclose(
        np.sum(slopes[0] * step), (loss(transition + step, loc) - loss(transition - step, loc)) / 2, 1e-4, 1e-11
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_state_that_fades_below_the_smallest_float_and_then_matters(dtype, parallel):
    x = np.concatenate([np.zeros(150), np.full(170, 10.0)])
    with pa.using(dtype=dtype):
        hmm = model([0.5, 0.5], np.eye(2), Normal([0.0, 10.0], 1.0), parallel=parallel)
        assert_allclose(hmm.log_prob(x), np.log(0.5) + stats.norm(10).logpdf(x).sum(), 1e-6)
        assert_allclose(hmm.posterior_marginals(x).probs[:, 1], 1, 1e-6)
        assert_allclose(hmm.filter(x).logits[149, 1], -7500, 1e-6)
        assert hmm.posterior_mode(x).all() and hmm.sample_posterior(x, seed=0).all()


def test_a_transition_too_rare_for_a_float(parallel):
    moves = Categorical(logits=[[0.0, -2000.0], [-2000.0, 0.0]])
    hmm = HiddenMarkovModel(Categorical(logits=[0.0, -9000.0]), moves, Normal([0.0, 100.0], 1.0), parallel=parallel)
    assert_allclose(hmm.log_prob([0.0, 100.0, 100.0]), -2000 + 3 * stats.norm.logpdf(0), 1e-14)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_the_best_fitting_state_is_unreachable(dtype, parallel):
    def score(initial, transition, loc):
        return model(initial, transition, Normal(loc, 1.0), parallel=parallel).log_prob(np.full(9, 100.0))

    with pa.using(dtype=dtype):
        value, slopes = pa.value_and_grad(score, (0, 1, 2))([1.0, 0.0], [[1.0, 0.0], [0.5, 0.5]], [0.0, 100.0])
    assert_allclose(value, 9 * stats.norm.logpdf(100), 1e-6)
    assert all(np.isfinite(slope).all() for slope in slopes)
    assert_allclose(slopes[2], [900, 0], 1e-6)


@pytest.mark.parametrize("transition", [[[0.7, 0.3], [0.4, 0.6]], [[0.7, 0.3], [0.0, 1.0]]])
@pytest.mark.parametrize("family", ["Categorical", "Bernoulli"])
def test_the_slope_at_an_emission_probability_of_zero(transition, family, parallel):
    x, p, h = np.array([0, 1, 0, 1]), np.array([0.0, 0.6]), 1e-7

    def ours(p):
        emission = d.Bernoulli(probs=p) if family == "Bernoulli" else Categorical(probs=pa.ops.stack([1 - p, p], -1))
        return model([0.5, 0.5], transition, emission, parallel=parallel).log_prob(x)

    def theirs(p):
        return Paths(np.ones(2), transition, stats.bernoulli(p).logpmf(x[:, None])).log_likelihood

    assert_allclose(pa.grad(ours)(p), [(theirs(p + step) - theirs(p)) / h for step in h * np.eye(2)], 1e-5)


@pytest.mark.parametrize("emission", [d.Poisson([0.0, 2.0]), d.Binomial(3, probs=[0.0, 0.5]), d.Uniform(0, [0.5, 4.0])])
def test_a_state_that_cannot_emit_a_value_leaves_the_gradient_finite(emission):
    slopes = pa.grad(lambda one: model([1, 1], np.ones((2, 2)), one).log_prob([0, 2, 0]))(emission)
    assert all(np.isfinite(slope).all() for slope in pa.runtime.trees.flatten(slopes)[0])


@pytest.mark.parametrize("transition", [np.eye(2), np.ones((2, 2))])
def test_an_impossible_sequence_does_not_touch_the_others(transition, parallel):
    def build(table):
        return model([1, 1], transition, Categorical(probs=table), parallel=parallel)

    table, x = np.array([[0.5, 0.5, 0], [0.2, 0.8, 0]]), np.array([[0, 1, 1, 0], [0, 2, 1, 0], [0, 1, 7, 0]])
    hmm = build(table)
    assert_array_equal(hmm.log_prob(x), [hmm.log_prob(x[0]), -np.inf, -np.inf])
    assert (hmm.posterior_mode(x)[1:] == -1).all() and (hmm.sample_posterior(x, seed=0)[1:] == -1).all()
    assert np.isnan(hmm.posterior_marginals(x).probs).all((1, 2)).tolist() == [False, True, True]
    assert_allclose(*[pa.grad(lambda t, y=y: pa.ops.sum(build(t).log_prob(y)))(table) for y in (x, x[0])], 1e-12)


def test_ties_go_to_the_lowest_state(parallel):
    assert (
        not model(np.ones(3), np.ones((3, 3)), Normal(np.zeros(3), 1.0), parallel=parallel)
        .posterior_mode(np.ones(70))
        .any()
    )
    # The switch may come at any of the three middle steps, and only rounding tells those paths apart.
    hmm = model([1, 1], [[0.9, 0.1], [0.1, 0.9]], Normal([-0.3, 0.9], 0.1), parallel=parallel)
    assert hmm.posterior_mode([-0.3, 0.3, 0.3, 0.9]).tolist() == [0, 0, 0, 1]


def test_the_phage_genome(backend, shared):
    x = np.array(["ACGT".index(base) for base in "".join((shared / "data/lambda_phage.txt").read_text().split())])
    emission = Categorical(probs=[[0.27, 0.21, 0.20, 0.32], [0.25, 0.25, 0.30, 0.20]])
    hmm = model([0.5, 0.5], [[0.9998, 0.0002], [0.0003, 0.9997]], emission)
    assert_allclose(hmm.log_prob(x), -66686.165529, 0, 1e-6)
    path = pa.to_numpy(hmm.posterior_mode(x))
    assert path[0] == 0 and (np.flatnonzero(np.diff(path)) + 1).tolist() == [176, 22499, 31531, 33186, 38365, 46403]


def test_a_million_float32_steps_keep_five_digits():
    hmm = model([0.5, 0.5], [[0.99, 0.01], [0.02, 0.98]], Normal([0.0, 1.5], 1.0), 10**6)
    x = hmm.sample(seed=0).astype("float32")
    narrow, wide = hmm.log_prob(x), hmm.log_prob(x.astype(float))
    arrays, options = hmm._placed(pa.runtime.placement.host("float32"))._trellis(x, None, None), hmm._options()
    portable = pa.runtime.placement.host("float32").run(lambda: pa.hmm.chain.hmm_forward.portable(*arrays, **options))
    assert narrow.dtype == portable.dtype == "float32"
    assert_allclose([narrow, portable], wide, 1e-6)


@pytest.mark.parametrize("leave", [0.3, 0.0])
def test_missing_steps_add_no_rounding_in_float32(leave, parallel):
    x = np.random.default_rng(0).normal(size=2000).astype("float32")
    hmm = model([0.5, 0.5], [[0.9, 0.1], [leave, 1 - leave]], Normal([0.0, 1.0], 1.0), parallel=parallel)
    assert_allclose(hmm.log_prob(x, lengths=3), hmm.log_prob(x[:3].astype(float)), 3e-7)


def test_no_matrix_is_kept_for_each_step():
    count, x = 64, np.zeros(5000)
    hmm = model(np.ones(count), np.ones((count, count)), Normal(np.arange(count), 1.0))
    calls = [pa.grad(lambda one: one.log_prob(x)), lambda one: one.fit_em(x, max_iterations=1)]
    for call in calls:
        call(hmm)
        tracemalloc.start()
        call(hmm)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 10 * x.nbytes * count


def test_long_gaussian_sequences_keep_their_digits_far_from_zero():
    x = 1e6 + np.random.default_rng(0).normal(size=(2, 6000))
    mask = np.arange(6000) % 7 == 0
    for loc in (1e6 + np.array([-1.0, 1.0]), np.array([0.0, 1e6])):
        expected = logsumexp(stats.norm(loc, 0.5).logpdf(x[:, ~mask, None]) - np.log(2), -1).sum(-1)
        found = model([1, 1], np.ones((2, 2)), Normal(loc, 0.5)).log_prob(np.where(mask, np.nan, x), mask)
        assert_allclose(found, expected, 1e-12)


def test_batches_of_models_with_vector_emissions(parallel):
    rng = np.random.default_rng(0)
    transition, loc, x = rng.random((2, 1, 3, 3)), rng.normal(size=(4, 3, 2)), rng.normal(size=(5, 1, 1, 4, 2))
    hmm = model([1, 2, 3], transition, d.MultivariateNormalTriL(loc, [[1.0, 0], [0.5, 2]]), 4, parallel=parallel)
    assert (hmm.batch_shape, hmm.event_shape) == ((2, 4), (4, 2))
    assert hmm.sample(5, seed=0).shape == (5, 2, 4, 4, 2) and hmm.mean().shape == (2, 4, 4, 2)
    scores, modes = hmm.log_prob(x), hmm.posterior_mode(x)
    for n, i, j in np.ndindex(scores.shape):
        each = [stats.multivariate_normal(mean, [[1, 0.5], [0.5, 4.25]]).logpdf(x[n, 0, 0]) for mean in loc[j]]
        truth = Paths(np.arange(1.0, 4), transition[i, 0], np.transpose(each))
        assert_allclose([scores[n, i, j], hmm[i, j].log_prob(x[n, 0, 0])], truth.log_likelihood, 1e-12)
        assert_array_equal(modes[n, i, j], truth.best())


class Shifted(d.Distribution):
    """A user's class, with no table of parameters."""

    def __init__(self, shifts):
        self.shifts = np.asarray(shifts)
        super().__init__()

    def _log_prob(self, x):
        return Normal(self.shifts, 1.0).log_prob(x)

    def _sample(self, key, shape):
        return self.shifts + pa.random.normal(key, shape)


@pytest.mark.parametrize("kind", ["fixed", "a user's class", "varying"])
def test_draws_moments_and_forecasts(kind, parallel):
    transition, loc = (
        np.array([[0.9, 0.1], [0.4, 0.6]]),
        np.array([0.0, 3.0]) + np.arange(5)[:, None] * (kind == "varying"),
    )
    emission = {"fixed": Normal(loc[0], 1.0), "a user's class": Shifted(loc[0]), "varying": Normal(loc, 1.0)}[kind]
    hmm = model(
        [0.2, 0.8], transition, emission, 5, time_varying_observation_distribution=kind == "varying", parallel=parallel
    )
    marginals = np.array([[0.2, 0.8] @ np.linalg.matrix_power(transition, t) for t in range(5)])
    mean = (marginals * loc).sum(1)
    variance = 1 + (marginals * loc**2).sum(1) - mean**2
    assert_allclose(hmm.prior_marginals().probs_parameter(), marginals, 1e-12)
    if kind != "a user's class":
        assert_allclose([hmm.mean(), hmm.variance()], [mean, variance], 1e-12)
    states, x = hmm.sample_with_states(4000, seed=0)
    assert_array_equal(x, hmm.sample(4000, seed=0))
    assert stats.kstest((x - loc[range(5), states]).ravel(), "norm").pvalue > 1e-6
    assert_allclose([states.mean(0), x.mean(0) / 4], [marginals[:, 1], mean / 4], 0, 0.04)
    assert_allclose(states[:, 1:][states[:, :-1] == 1].mean(), 0.6, 0, 0.03)
    later = hmm.forecast(x[:3, :2], 3).log_prob(x[:3, 2:])
    assert_allclose(later, hmm.log_prob(x[:3]) - hmm.log_prob(x[:3, :2]), 1e-11)
    if kind == "fixed":
        assert_allclose(hmm.forecast(x[:3], 3, lengths=[2, 2, 5]).log_prob(x[:3, 2:])[:2], later[:2], 1e-11)


@pytest.mark.parametrize(
    ("transition", "expected"),
    [
        ([[0.9, 0.1, 0], [0.4, 0.6, 0], [0, 0.5, 0.5]], [0.8, 0.2, 0]),
        ([[0, 1, 0], [0, 0, 1], [1, 0, 0]], [1 / 3] * 3),
        ([[1, 0, 0], [0, 1, 0], [0.25, 0.25, 0.5]], [0.375, 0.625, 0]),
        ([[1, 1e-20, 0], [0.5, 0.5, 1e-20], [0, 1, 0]], [1, 2e-20, 2e-40]),
    ],
)
def test_the_stationary_distribution(transition, expected):
    hmm = model([0.25, 0.5, 0.25], transition, Normal(np.zeros(3), 1.0))
    assert_allclose(hmm.stationary_distribution().probs, expected, 1e-12, 1e-300)


COIN = model([1, 1], np.ones((2, 2)), Normal([0.0, 1.0], 1.0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: model([1, 1, 1], np.ones((2, 2)), Normal([0, 1], 1)), "states disagree: initial_distribution has 3"),
        (lambda: model([1, 1], np.ones((2, 2)), Normal([0, 1, 2], 1)), "observation_distribution ends in 3"),
        (lambda: model([1, 1], [1, 1], Normal([0, 1], 1)), "batch of transition_distribution must end in"),
        (lambda: COIN.log_prob([]), "empty"),
        (lambda: COIN.log_prob(np.ones((2, 3)), lengths=[3, 0]), "an empty sequence"),
        (lambda: COIN.log_prob(np.ones((2, 3)), lengths=[3, 4]), "from 1 to 3, got 4"),
        (lambda: COIN.log_prob(np.ones((2, 3)), lengths=[3, 2, 1]), "lengths is for a batch"),
        (lambda: COIN.posterior_mode([0, np.nan, np.nan], [False, True, False]), r"NaN at index \(2,\)"),
        (lambda: COIN.filter([0, 1, 2], [False, True]), "mask has shape"),
        (lambda: COIN.log_prob([np.ones(3), np.ones(2)]), "differ in length"),
        (lambda: COIN.fit_em(np.ones((9, 1))), "9 sequences of one step"),
        (lambda: COIN.sample(), "num_steps"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_uncovered_nan_is_named_on_every_backend(backend):
    with pytest.raises(ValueError, match="no mask covers"):
        COIN.log_prob(pa.ops.asarray([0.0, np.nan]))


def test_the_plot_has_a_band_for_each_run_of_a_state():
    pyplot = pytest.importorskip("matplotlib.pyplot")
    ax = pa.plot.states(COIN, [-3.0, -3.0, 4.0, -3.0], [1990, 1991, 1992, 1993], labels=["low", "high"])
    bands = {
        band.get_label(): [path.get_extents().intervalx.tolist() for path in band.get_paths()]
        for band in ax.collections
    }
    assert (bands["low"], bands["high"]) == ([[1989.5, 1991.5], [1992.5, 1993.5]], [[1991.5, 1992.5]])
    pyplot.close(ax.figure)


def test_the_free_width_is_measured_even_inside_a_trace(backend):
    def width(x):
        place = pa.runtime.placement.decide([x])._replace(device="cpu:0")
        return x + pa.hmm.schedule.free_width(place, 8, 2**14)

    assert 0 < pa.jit(width)(0.0) <= 2**18


def test_the_example_finds_the_great_moderation(tmp_path):
    pytest.importorskip("statsmodels")
    pytest.importorskip("matplotlib").use("Agg")
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples/regimes.py"))["main"](tmp_path)
    # The fall in the volatility of US growth is commonly dated to 1984.
    assert found["BIC of 1, 2 and 3 states"].argmin() == 1 and 1983.5 < found["the calm begins"] < 1985
    assert len(list(tmp_path.glob("*.png"))) == 2


def test_a_large_weighted_batch_has_the_gradient_of_its_parts(backend):
    rng = np.random.default_rng(0)
    transition, x, weights = rng.random((16, 16)), rng.normal(size=(300, 4)), rng.normal(size=300)

    def slope(rows):
        def loss(moves):
            return pa.ops.vecdot(weights[rows], model(np.ones(16), moves, Normal(np.arange(16), 4.0)).log_prob(x[rows]))

        return pa.to_numpy(pa.grad(loss)(transition))

    whole = slope(slice(None))
    with pa.using(backend="numpy"):
        assert_allclose(whole, slope(slice(150)) + slope(slice(150, None)), 1e-9, 1e-13)


def test_threads_share_a_batch_without_changing_it(monkeypatch):
    x = np.random.default_rng(0).normal(size=(3001, 40))
    hmm = model([1, 2], [[9, 1], [2, 8]], Normal([0.0, 1.0], 1.0))
    results = []
    for threads in ("1", "2"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        slopes = pa.grad(lambda one: pa.ops.sum(one.log_prob(x)))(hmm).transition_distribution.probs
        results.append([hmm.log_prob(x), hmm.posterior_marginals(x).probs, hmm.posterior_mode(x), slopes])
    for alone, shared in zip(*results, strict=True):
        assert_array_equal(alone, shared)
