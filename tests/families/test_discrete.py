"""What the discrete families and the combinators promise at any parameters."""

import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

import probabstract as pa
from probabstract import distributions as d, ops

TWO = np.array([0.3, 0.8])
WEIGHTS = np.array([[0.2, 0.0, 0.8], [0.5, 0.3, 0.2]])
COUNTS = {
    "Bernoulli": lambda: d.Bernoulli(probs=TWO),
    "ProbitBernoulli": lambda: d.ProbitBernoulli(probs=TWO),
    "Categorical": lambda: d.Categorical(probs=WEIGHTS),
    "Binomial": lambda: d.Binomial([7, 40], probs=TWO),
    "Poisson": lambda: d.Poisson(log_rate=3 * TWO),
    "Geometric": lambda: d.Geometric(logits=TWO),
    "NegativeBinomial": lambda: d.NegativeBinomial([0.5, 4.1], probs=TWO),
    "BetaBinomial": lambda: d.BetaBinomial(20, [0.4, 3.0], TWO),
    "BetaNegativeBinomial": lambda: d.BetaNegativeBinomial([0.5, 20.0], 30.0, 6.0),
    "Skellam": lambda: d.Skellam(10 * TWO, 4.2),
    "Zipf": lambda: d.Zipf([9.0, 12.0]),
    "DiscreteUniform": lambda: d.DiscreteUniform([-3, 0], 6),
    "FiniteDiscrete": lambda: d.FiniteDiscrete([-4, 1, 9], probs=WEIGHTS),
    "OrderedLogistic": lambda: d.OrderedLogistic([-1.0, 2.0], TWO),
    "StoppingRatioLogistic": lambda: d.StoppingRatioLogistic([1.0, -2.0], TWO),
    "Empirical": lambda: d.Empirical([[1, 5, 5, 2, 9, 0, 3], [3, 3, 3, -1, 4, 4, 8]]),
    "ZeroInflatedPoisson": lambda: d.ZeroInflatedPoisson([0.05, 0.5], 4.5),
    "ZeroInflatedNegativeBinomial": lambda: d.ZeroInflatedNegativeBinomial(3.0, probs=0.6, inflated_loc_probs=TWO),
    "Inflated": lambda: d.Inflated(d.Binomial(9, probs=TWO), inflated_loc_probs=0.1, inflated_loc=[2, -3]),
    "Hurdle": lambda: d.Hurdle(d.Poisson([0.01, 5.5]), 0.1),
    "Hurdle of a Categorical": lambda: d.Hurdle(d.Categorical(probs=WEIGHTS), 0.1),
    "Mixture": lambda: d.Mixture(
        d.Categorical(probs=[0.4, 0.6]), [d.Poisson(50 * TWO + 0.5), d.Binomial(4, probs=0.3)]
    ),
    "MixtureSameFamily": lambda: d.MixtureSameFamily(d.Categorical(probs=WEIGHTS), d.Binomial([2, 9, 60], probs=0.7)),
    "QuantizedDistribution": lambda: d.QuantizedDistribution(d.Normal(5 * TWO, 3.0), high=5),
    "QuantizedDistribution of a bounded base": lambda: d.QuantizedDistribution(d.Exponential(TWO)),
    "BatchBroadcast": lambda: d.BatchBroadcast(d.Poisson(2.5), [2]),
    "Masked": lambda: d.Masked(d.Poisson(2.5), [True, True]),
}
OTHERS = {
    "OneHotCategorical": lambda: d.OneHotCategorical(probs=WEIGHTS),
    "Multinomial": lambda: d.Multinomial([4, 9], probs=[0.1, 0.2, 0.3, 0.0, 0.4]),
    "DirichletMultinomial": lambda: d.DirichletMultinomial(6, WEIGHTS + 0.1),
    "Deterministic": lambda: d.Deterministic(TWO),
    "VectorDeterministic": lambda: d.VectorDeterministic(WEIGHTS, atol=TWO),
    "Empirical of vectors": lambda: d.Empirical(np.cos(np.arange(24.0)).reshape(2, 4, 3), event_ndims=1),
    "Independent": lambda: d.Independent(d.Bernoulli(probs=WEIGHTS), 1),
    "Independent of a broadcast": lambda: d.Independent(d.BatchBroadcast(d.Normal(TWO[:, None], 1.0), [3]), 1),
    "Sample": lambda: d.Sample(d.Uniform(TWO, 4 * TWO), 3),
    "Sample of vectors": lambda: d.Sample(d.Multinomial([4, 9], probs=WEIGHTS), [2, 4]),
    "Blockwise": lambda: d.Blockwise([d.Uniform(TWO, 1.0), d.Dirichlet([1.0, 2.0, 3.0]), d.Poisson(2.0)]),
    "mixed vectors": lambda: d.MixtureSameFamily(d.Categorical(probs=WEIGHTS), d.Multinomial([2, 3, 9], probs=TWO)),
    "mixed blocks": lambda: d.MixtureSameFamily(
        d.Categorical(probs=WEIGHTS), d.Blockwise([d.Uniform([0.0, 2.0, 4.0], 5.0), d.Normal(0.0, 1.0)])
    ),
    "inflated density": lambda: d.Inflated(d.Normal(TWO, 1.0), inflated_loc_probs=0.3),
    "hurdle density": lambda: d.Hurdle(d.Exponential(TWO), 0.3),
}
EVERY = COUNTS | OTHERS
GRID = np.arange(-60.0, 400.0)[:, None]


@pytest.mark.parametrize("name", COUNTS)
def test_every_method_follows_from_the_masses(name):
    instance = COUNTS[name]()
    masses = instance.prob(GRID)
    mean, cdf = (masses * GRID).sum(0), masses.cumsum(0)
    np.testing.assert_allclose(cdf[-1], 1, 1e-12)
    np.testing.assert_allclose(instance.cdf(GRID[50:100] + 0.5), cdf[50:100], 1e-9)
    np.testing.assert_allclose(instance.survival_function(GRID[50:100]), 1 - cdf[50:100], atol=1e-12)
    np.testing.assert_allclose(instance.mean(), mean, 1e-9)
    np.testing.assert_allclose(instance.variance(), (masses * (GRID - mean) ** 2).sum(0), 1e-9)
    np.testing.assert_allclose(instance.entropy(), special.entr(masses).sum(0), 1e-9)
    np.testing.assert_allclose(instance.prob(instance.mode()), masses.max(0), 1e-12)
    assert (instance.log_prob([[0.5], [np.inf]]) == -np.inf).all()
    assert np.isnan(instance.log_prob(np.nan)).all()


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", COUNTS)
def test_the_quantile_of_a_cdf_is_its_own_point(name, dtype):
    with pa.using(dtype=dtype):
        instance = COUNTS[name]()
        points = instance.sample(12, seed=1)
        levels = instance.cdf(points)
        np.testing.assert_array_equal(instance.quantile(levels)[levels < 1], points[levels < 1])


@pytest.mark.parametrize("name", EVERY)
def test_draws_have_the_moments_and_their_own_scores(name):
    instance, count = EVERY[name](), 4000
    draws, scores = instance.sample_and_log_prob(count, seed=3)
    assert draws.shape == (count, 2, *instance.event_shape)
    assert np.isfinite(scores).all()
    np.testing.assert_allclose(scores[:50], instance.log_prob(draws[:50]), 1e-9)
    assert (np.abs(draws.mean(0) - instance.mean()) <= 5 * instance.stddev() / count**0.5 + 1e-12).all()
    if instance.event_shape:
        found = [np.cov(draws[:, member].reshape(count, -1).T) for member in range(2)]
        expected = instance.covariance().reshape(np.shape(found))
        np.testing.assert_allclose(found, expected, atol=0.12 * expected.max() + 1e-12)


@pytest.mark.parametrize("name", EVERY)
def test_a_slice_is_its_members(name):
    instance = EVERY[name]()
    x = instance.sample(seed=0)
    for index in (1, slice(None, None, -1), [1, 1, 0], (None, slice(0, 1))):
        part = instance[index]
        assert (part.batch_shape, part.event_shape) == (np.zeros(2)[index].shape, instance.event_shape)
        np.testing.assert_allclose(part.log_prob(x[index]), instance.log_prob(x)[index], 1e-12)
    assert instance.sample(0, seed=0).shape == (0, 2, *instance.event_shape)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("build", "edge", "chance"),
    [
        (lambda: d.BetaBinomial(10, 1e-3, 2e-3), 9, stats.betabinom.cdf(9, 10, 1e-3, 2e-3)),
        (lambda: d.NegativeBinomial(0.01, logits=30.0), 5, stats.nbinom.cdf(5, 0.01, special.expit(-30))),
        (lambda: d.BetaNegativeBinomial(1.0, 0.02, 1.0), 1e20, 1 - special.gamma(1.02) * 1e20**-0.02),
        (lambda: d.Geometric(probs=1e-12), 1e12, -np.expm1(-1)),
        (lambda: d.Zipf(1.02), 1e15, 1 - special.zeta(1.02, 1e15) / special.zeta(1.02)),
        (lambda: d.Zipf(1.02, dtype="int32"), 2e9, 1 - special.zeta(1.02, 2e9) / special.zeta(1.02)),
        (lambda: d.Hurdle(d.Poisson(1e-20), 0.25), 1, 1.0),
        (lambda: d.QuantizedDistribution(d.Gamma(1e-3, 1.0)), 0, 0.0),
    ],
)
def test_draws_are_unbiased_at_extreme_parameters(build, edge, chance, dtype):
    with pa.using(dtype=dtype):
        draws = build().sample(5000, seed=2)
    assert not np.isnan(draws).any()
    assert stats.binomtest(int((draws <= edge).sum()), 5000, chance).pvalue > 1e-4


def test_a_wide_uniform_favours_no_residue_in_float32():
    with pa.using(dtype="float32"):
        draws = d.DiscreteUniform(0, 3 * 2**22 - 1).sample(30_000, seed=0)
    assert stats.chisquare(np.bincount(draws % 6)).pvalue > 1e-4


def test_dtypes_of_draws():
    for name in ["Bernoulli", "Categorical", "OrderedLogistic", "OneHotCategorical", "Independent"]:
        assert EVERY[name]().sample(seed=0).dtype == np.int32
    for name in ["Binomial", "Poisson", "Multinomial", "Inflated", "Blockwise"]:
        assert EVERY[name]().sample(seed=0).dtype == np.float64
    for dtype, expected in [(float, "float64"), (np.float32, "float32"), (bool, "bool"), ("int64", "int64")]:
        instance = d.Bernoulli(probs=0.7, dtype=dtype)
        assert instance.sample(seed=0).dtype == expected
        assert instance.log_prob(instance.mode()) == np.log(0.7)


def test_the_multinomial_mode_and_entropy():
    probs = np.random.default_rng(0).dirichlet(np.ones(3), 20)
    outcomes = np.array([(i, j, 8 - i - j) for i in range(9) for j in range(9 - i)])
    masses = stats.multinomial.pmf(outcomes[:, None], 8, probs)
    instance = d.Multinomial(8, probs=probs)
    np.testing.assert_array_equal(instance.mode(), outcomes[masses.argmax(0)])
    np.testing.assert_allclose(instance.entropy(), special.entr(masses).sum(0), 1e-10)


def test_a_negative_binomial_from_its_mean_and_dispersion():
    instance = d.NegativeBinomial.from_mean_dispersion([0.0, 3.0], 0.5)
    np.testing.assert_allclose([instance.mean(), instance.variance()], [[0, 3], [0, 7.5]])


def test_outcomes_match_through_rounding():
    instance = d.FiniteDiscrete([0.1, 0.3, 1e9], probs=[0.2, 0.3, 0.5])
    np.testing.assert_allclose(instance.prob([0.1 + 0.2, 0.2, 1e9, 0.1, 0.0]), [0.3, 0, 0.5, 0.2, 0])
    np.testing.assert_allclose(instance.copy(atol=0.05).cdf([0.04, 0.06, 0.26]), [0, 0.2, 0.5])


def test_an_empirical_distribution_is_numpys_inverted_cdf():
    samples, levels = np.random.default_rng(0).normal(size=49), np.linspace(0, 1, 31)
    instance = d.Empirical(samples)
    np.testing.assert_array_equal(instance.quantile(levels), np.quantile(samples, levels, method="inverted_cdf"))
    np.testing.assert_allclose(instance.entropy(), np.log(49))


@pytest.mark.parametrize(
    ("weights", "loc", "scale"),
    [([0.5, 0.5], [0, 1.5], [1, 0.8]), ([0.9, 0.1], [0, 0.5], [3, 1e-3]), ([0.999, 0.001], [0, 1e3], [1, 1e-4])],
)
def test_the_entropy_and_mode_of_a_mixture_miss_no_narrow_peak(weights, loc, scale):
    instance = d.MixtureSameFamily(d.Categorical(probs=weights), d.Normal(loc, scale))

    def density(x):
        return np.exp(-0.5 * ((x - np.array(loc)) / scale) ** 2) / scale @ weights / np.sqrt(2 * np.pi)

    edges = np.sort(np.ravel(loc + np.array([-12, -3, 0, 3, 12])[:, None] * scale))
    entropy = sum(integrate.quad(lambda x: special.entr(density(x)), *edges[i : i + 2])[0] for i in range(9))
    peak = optimize.minimize_scalar(lambda z: -density(loc[1] + z * scale[1]), (-0.1, 0), tol=1e-12).x
    np.testing.assert_allclose(instance.entropy(), entropy, 1e-8)
    np.testing.assert_allclose(instance.mode(), loc[1] + peak * scale[1], 1e-6)


def test_draws_of_a_mixture_carry_the_gradient_of_its_weights():
    def mixture(given):
        return d.MixtureSameFamily(d.Categorical(logits=given["logits"]), d.Normal(given["loc"], [1.0, 0.7]))

    given = {"logits": np.array([0.3, -0.4]), "loc": np.array([-1.0, 1.5])}
    found = pa.grad(lambda given: ops.mean(mixture(given).sample(40_000, seed=0) ** 2))(given)
    expected = pa.grad(lambda given: mixture(given).variance() + mixture(given).mean() ** 2)(given)
    for name in given:
        np.testing.assert_allclose(found[name], expected[name], atol=0.04)


def test_the_posterior_over_components():
    instance = d.MixtureSameFamily(d.Categorical(probs=[0.25, 0.75]), d.Normal([-1.0, 1.0], 1.0))
    x = np.array([-3.0, 0.0, 400.0])
    np.testing.assert_allclose(instance.posterior_marginal(x).mean(), special.expit(2 * x + np.log(3)))
    np.testing.assert_array_equal(instance.posterior_mode(x), [0, 1, 1])


def test_an_inflated_density_scores_its_point_as_a_mass():
    instance = d.Inflated(d.Normal(1.0, 2.0), inflated_loc_probs=0.3)
    np.testing.assert_allclose(instance.prob([0.0, 0.5]), [0.3, 0.7 * stats.norm.pdf(0.5, 1, 2)])
    np.testing.assert_allclose(instance.quantile(instance.cdf([-2.0, 0.0, 3.0]) - [0, 0.1, 0]), [-2, 0, 3], atol=1e-12)
    assert instance.mode() == 0
    slope = pa.grad(lambda a: ops.sum(d.Hurdle(d.Gamma(a, 1.0), 0.3).log_prob([0.0, 1.0])))(0.5)
    np.testing.assert_allclose(slope, -special.digamma(0.5))


def test_blocks_have_a_default_bijector():
    instance = d.Blockwise([d.Uniform(TWO, 1.0), d.Dirichlet([1.0, 2.0, 3.0]), d.Exponential(2.0)])
    free = np.random.default_rng(0).normal(0, 3, (9, 2, 4))
    assert np.isfinite(instance.log_prob(pa.bijectors.for_constraint(instance.support).forward(free))).all()


def test_a_mask_hides_values_from_the_distributions_around_it():
    masked, x = d.Masked(d.Exponential(2.0), [True, False]), np.array([[1.0, np.nan], [1.0, -1.0]])
    kept = np.log(2) - 2
    np.testing.assert_allclose(d.Independent(masked, 1).log_prob(x), [kept, kept])
    np.testing.assert_allclose(d.Sample(masked, 2).log_prob(x.T), [2 * kept, 0])
    np.testing.assert_allclose(d.BatchBroadcast(masked, [2, 2]).log_prob(x), [[kept, 0]] * 2)


def test_masked_members_pass_on_no_gradient():
    def masked(loc):
        return d.Masked(d.Normal(loc, 1.0), [True, False])

    np.testing.assert_array_equal(pa.grad(lambda loc: ops.sum(masked(loc).log_prob([2.0, np.nan])))(TWO * 0), [2, 0])
    np.testing.assert_array_equal(pa.grad(lambda loc: ops.sum(masked(loc).sample(seed=0)))(TWO), [1, 0])
    assert masked(TWO).copy(safe_sample_fn=lambda one: one.mode()).sample(seed=0)[1] == TWO[1]


@pytest.mark.parametrize(
    ("score", "at", "slope"),
    [
        (lambda p: d.Binomial(5, probs=p).log_prob(0), 0.0, -5),
        (lambda p: d.Binomial(5, probs=p).log_prob(5), 1.0, 5),
        (lambda p: d.Binomial(5, probs=p).cdf(0), 0.0, -5),
        (lambda t: d.Binomial(5, logits=t).log_prob(2), -900.0, 2),
        (lambda t: d.Binomial(5, logits=t).log_cdf(2), 900.0, -3),
        (lambda p: d.NegativeBinomial(2.5, probs=p).log_prob(0), 0.0, -2.5),
        (lambda r: d.NegativeBinomial(r, logits=900.0).log_prob(1), 2.0, -899.5),
        (lambda p: d.Geometric(probs=p).log_prob(0), 1.0, 1),
        (lambda t: d.Geometric(logits=t).log_cdf(4), -900.0, 1),
        (lambda t: d.Poisson(log_rate=t).log_prob(3), -900.0, 3),
        (lambda rate: d.Poisson(rate).cdf(0), 0.0, -1),
        (lambda rate: d.Skellam(rate, 2.0).log_prob(-1), 0.0, 0),
        (lambda rate: d.Skellam(rate, 2.0).cdf(-1), 0.0, -2 * np.exp(-2)),
        (lambda a: 1e12 * d.BetaBinomial(4, a, 1e12).log_prob(3), 1e12, 1),
        (lambda p: d.Multinomial(4, probs=[p, 0.5, 0.5]).log_prob([0, 1, 3]), 0.0, -4),
        (
            lambda p: d.MixtureSameFamily(d.Categorical(probs=[p, 1.0]), d.Poisson([1.0, 2.0])).log_prob(0),
            0.0,
            np.e - 1,
        ),
        (lambda t: d.Categorical(logits=[t, -np.inf, 0.0]).log_cdf(1), 0.0, 0.5),
    ],
)
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_gradients_at_the_edges(score, at, slope, dtype):
    with pa.using(dtype=dtype):
        np.testing.assert_allclose(pa.grad(score)(at), slope, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: d.Bernoulli(0.3), "by keyword"),
        (lambda: d.Bernoulli(probs=0.3, dtype="text"), "dtype must be one of"),
        (lambda: d.Binomial(2.5, probs=0.3), "total_count must be a whole number"),
        (lambda: d.Geometric(probs=0.0), r"probs must be .* \(0, 1\]"),
        (lambda: d.NegativeBinomial(2.5, probs=0.3, require_integer_total_count=True), "whole number"),
        (lambda: d.NegativeBinomial.from_mean_dispersion(1.0, 0.0), "dispersion must be"),
        (lambda: d.DiscreteUniform(3, 2), "low must be at most high"),
        (lambda: d.FiniteDiscrete([1, 2], probs=[0.2, 0.3, 0.5]), "one entry for each of the 3"),
        (lambda: d.OrderedLogistic([1.0, 0.0], 0.0), "cutpoints must be increasing"),
        (lambda: d.Empirical([]), "one or more samples"),
        (lambda: d.MixtureSameFamily(d.Categorical(probs=TWO), d.Normal([0, 1, 2], 1)), "2 weights for 3 components"),
        (lambda: d.MixtureSameFamily(d.Bernoulli(probs=0.3), d.Normal(TWO, 1)), "by a Categorical"),
        (lambda: d.Mixture(d.Categorical(probs=TWO), [d.Normal(0, 1), d.Dirichlet(TWO)]), "one event shape"),
        (lambda: d.Inflated(d.Poisson(1.0), inflated_loc_probs=0.3, inflated_loc=0.5), "inflated_loc must be a whole"),
        (lambda: d.Hurdle(d.Skellam(1.0, 1.0), 0.3), "a count from 0 up"),
        (lambda: d.BatchBroadcast(d.Poisson(TWO), to_shape=[1]), "does not broadcast"),
        (lambda: d.QuantizedDistribution(d.Dirichlet(TWO)), "must be scalar"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()


def test_a_whole_bound_beside_an_array_keeps_float32():
    instance = d.Binomial(ops.asarray([3.0], dtype="float32"), probs=0.5)
    assert ops.dtype_of(instance.support.inner_point(instance.total_count)) == "float32"
