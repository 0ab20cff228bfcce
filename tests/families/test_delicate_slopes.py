"""Gradients and small results that plain formulas lose, against mpmath."""

import mpmath as mp
import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions as pd, ops


def slope(function, name):
    """The elementwise derivative of a function of keywords."""
    return lambda **given: pa.grad(lambda x: ops.sum(function(**{**given, name: x})))(given[name])


def true_slope(function, name):
    return lambda **given: mp.diff(lambda x: function(**{**given, name: x}), given[name], h=mp.mpf(10) ** -15)


@pytest.mark.parametrize("name", ["a", "b"])
def test_skellam_at_large_rates_and_far_out(sweep, name):
    def truth(k, a, b):
        return -a - b + k / 2 * mp.log(a / b) + mp.log(mp.besseli(abs(k), 2 * mp.sqrt(a * b), maxterms=10**5))

    ours = slope(lambda k, a, b: pd.Skellam(a, b).log_prob(k), name)
    sweep(ours, true_slope(truth, name), k=[152151, -2950, 3], a=[50032.7, 120.5, 2], b=[3e-4, 3000, 1])


@pytest.mark.parametrize("name", ["scale", "rate"])
def test_a_mode_with_one_steep_side(sweep, name):
    def truth(scale, rate):
        z = mp.findroot(lambda z: mp.log(mp.npdf(z) / mp.ncdf(z) / (rate * scale)), 3)
        return scale * (z + rate * scale)

    ours = slope(lambda scale, rate: pd.ExponentiallyModifiedGaussian(0.0, scale, rate).mode(), name)
    sweep.tolerance = max(sweep.tolerance, 1e-6)  # the slopes of a numerical mode come from differences
    sweep(ours, true_slope(truth, name), scale=[1.4e-4, 0.013, 1], rate=[0.1, 0.3, 0.5])


def test_entropy_of_a_remote_window_in_its_bound(sweep):
    def truth(low):
        mass = mp.ncdf(-low)
        return mp.log(mass) + low * mp.npdf(low) / (2 * mass)

    ours = slope(lambda low: pd.TruncatedNormal(0.0, 1.0, low).entropy(), "low")
    sweep(ours, true_slope(truth, "low"), digits=80, low=[1.0, 300.0, 1e5])


def test_curvature_of_a_truncated_mean(sweep):
    def mean(loc):
        return loc + (mp.npdf(-1 - loc) - mp.npdf(2 - loc)) / (mp.ncdf(2 - loc) - mp.ncdf(-1 - loc))

    ours = slope(slope(lambda loc: pd.TruncatedNormal(loc, 1.0, -1.0, 2.0).mean(), "loc"), "loc")
    sweep(ours, lambda loc: mp.diff(mean, loc, 2), loc=[-0.5, 0.1, 3.0])


def test_continuous_bernoulli_quantile_near_one(sweep):
    ours = slope(lambda p, logits: pd.ContinuousBernoulli(logits=logits).quantile(p), "p")
    truth = true_slope(lambda p, logits: mp.log1p(p * mp.expm1(logits)) / logits, "p")
    sweep(ours, truth, p=[0.9999996, 0.999995, 0.9999996], logits=[3, 8854, -3])


def test_kumaraswamy_spread_where_the_mean_underflows(sweep):
    def truth(a, b):
        return b * mp.beta(1 + 2 / a, b) - (b * mp.beta(1 + 1 / a, b)) ** 2

    sweep(lambda a, b: pd.Kumaraswamy(a, b).variance(), truth, a=[2.7e-4, 0.01], b=[184, 5])


IMPOSSIBLE = {
    "Gamma": (lambda a: pd.Gamma(a, 1.0), 0.0, [2.0, 900.0]),
    "Beta": (lambda a: pd.Beta(a, a), [[0.0], [1.0]], [2.0, 900.0]),
    "Chi": (pd.Chi, 0.0, [3.0]),
    "FisherSnedecor": (lambda a: pd.FisherSnedecor(a, 3.0), 0.0, [5.0]),
    "NoncentralChi2": (lambda a: pd.NoncentralChi2(a, 3.0), 0.0, [5.0]),
    "PERT": (lambda a: pd.PERT(0.0, a, 1.0), [[0.0], [1.0]], [0.25]),
    "Poisson": (pd.Poisson, 2.0, [0.0]),
    "Binomial": (lambda p: pd.Binomial(4, probs=p), 2.0, [0.0, 1.0]),
    "NegativeBinomial": (lambda p: pd.NegativeBinomial(4, probs=p), 2.0, [0.0]),
}


@pytest.mark.parametrize("name", IMPOSSIBLE)
def test_a_component_that_rules_out_a_value_spoils_no_gradient(name):
    build, x, values = IMPOSSIBLE[name]

    def total(parameter):
        return ops.sum(
            pd.Mixture(pd.Categorical(probs=[0.5, 0.5]), [build(parameter), pd.Normal(0.0, 1.0)]).log_prob(x)
        )

    np.testing.assert_array_equal(pa.grad(total)(np.array(values)), 0)


def test_a_hurdle_on_a_rate_that_underflows(sweep):
    def hurdle(log_rate):
        return pd.Hurdle(pd.Poisson(log_rate=log_rate), 0.25)

    def mean(log_rate):
        return 0.75 * mp.exp(log_rate) / -mp.expm1(-mp.exp(log_rate))

    far = [-3.0, -95.0, -200.0, -1000.0]
    sweep(lambda log_rate: hurdle(log_rate).mean(), mean, log_rate=far)
    sweep(
        lambda log_rate: hurdle(log_rate).variance(),
        lambda log_rate: mean(log_rate) * (1 + mp.exp(log_rate) - mean(log_rate)),
        log_rate=far,
    )
    sweep(
        slope(lambda log_rate: hurdle(log_rate).entropy(), "log_rate"),
        lambda log_rate: 0,
        floor=1e-20,
        log_rate=far[1:],
    )


def test_entropy_of_counts_with_a_subnormal_chance(sweep):
    def ours(logit, rare):
        return pd.Multinomial(1, logits=ops.stack([logit, rare, 0 * rare], -1)).entropy()

    sweep(slope(ours, "logit"), lambda logit, rare: -logit / (2 + 2 * mp.cosh(logit)), logit=1.0, rare=[-90.0, -720.0])


def test_a_quantile_within_a_few_floats_of_a_bound_moves_with_it(sweep):
    def ours(low, steps):
        level = steps * sweep.limits.eps * 32 / 0.0625
        return pd.Truncated(pd.Gamma(3.0, 0.0625), low, low + 0.0625).quantile(np.stack([level, 1 - level]))

    found = pa.grad(lambda low: ops.sum(ours(low, np.array([0.7, 1.3, 2.4, 5.5]))))(np.full(4, 35.5))
    np.testing.assert_allclose(found, 2, 1e-4)


def test_the_last_quantiles_beyond_a_hurdle(sweep):
    def ours(p, gate):
        return pd.Hurdle(pd.Pareto(1.5, 1.0), gate).quantile(p)

    def truth(p, gate):
        return ((1 - gate) / (1 - p)) ** (1 / mp.mpf(1.5))

    levels = 1 - np.array([1, 3, 100, 1e4, 1e6]) * sweep.limits.eps / 2
    sweep(ours, truth, p=levels, gate=0.3)
    sweep(slope(ours, "gate"), true_slope(truth, "gate"), p=levels[1:], gate=0.3)


def test_beta_binomial_at_a_large_concentration(sweep):
    ours = slope(lambda k, n, a, b: pd.BetaBinomial(n, a, b).log_prob(k), "a")
    truth = true_slope(lambda k, n, a, b: mp.log(mp.beta(k + a, n - k + b) / mp.beta(a, b)), "a")
    sweep(ours, truth, k=[54634, 256], n=[54634, 256], a=[2493.7, 737.8], b=[0.04, 0.09])


FAR_TAILS = {
    "Levy density": (lambda v: pd.Levy(0.0, v).log_prob(1e-25), 2.0, -0.5e25),
    "Levy cdf": (lambda v: pd.Levy(0.0, v).log_cdf(1e-25), 2.0, -0.5e25),
    "Uniform cdf": (lambda v: pd.Uniform(0.0, 2.0).log_cdf(v), 1e-30, 1e30),
    "Uniform survival": (lambda v: pd.Uniform(-2.0, 0.0).log_survival_function(v), -1e-30, -1e30),
    "InverseGamma survival": (lambda v: pd.InverseGamma(2.0, 1.0).log_survival_function(v), 1e-25, 0.0),
    "InverseGaussian density": (lambda v: pd.InverseGaussian(2.0, 1.0).log_prob(v), 1e25, -1 / 8),
    "InverseGaussian mean": (lambda v: pd.InverseGaussian(v, 1.0).log_prob(1e-7), 2.0, (1e-7 - 2) / 8),
    "InverseGaussian survival": (lambda v: pd.InverseGaussian(2.0, 1.0).log_survival_function(v), 1e32, -1 / 8),
    "GeneralizedPareto cdf": (lambda v: pd.GeneralizedPareto(0.0, 1.0, v).log_cdf(1e25), 0.0, 0.0),
    "Gamma survival": (lambda v: pd.Gamma(v, 1.0).log_survival_function(2e38), 0.25, mp.log(2e38) - mp.digamma(0.25)),
}


@pytest.mark.parametrize("name", FAR_TAILS)
def test_no_step_of_a_slope_overflows_in_a_far_tail(sweep, name):
    function, at, expected = FAR_TAILS[name]
    sweep(slope(function, "v"), lambda v: expected, v=[at])


@pytest.mark.parametrize("each_has_its_own", [True, False])
def test_a_nearly_certain_category(sweep, each_has_its_own):
    def log_prob(lead):
        logits = ops.stack([lead, 0 * lead, 0 * lead - 1], -1)
        return pd.Categorical(logits=logits).log_prob(np.zeros(3) if each_has_its_own else 0)

    sweep(slope(log_prob, "lead"), lambda lead: 1 / (1 + mp.exp(lead) / (1 + 1 / mp.e)), lead=[1, 12, 40])


@pytest.mark.parametrize("logits", [[0.3, -1.0, 2.0], [60.0, 0.0, -3.0], [1.0, -np.inf, 1.0], [1e4, 1e4 - 2, -1e4]])
def test_the_entropy_of_logits_and_its_slopes(backend, logits):
    def exact(*finite):
        total = mp.fsum(map(mp.exp, finite))
        return -mp.fsum(mp.exp(x) / total * (x - mp.log(total)) for x in finite)

    def entropy(logits):
        return pd.Categorical(logits=logits).entropy()

    finite = [x for x in logits if x > -np.inf]
    with mp.workdps(80):
        value, slope, bend = (float(mp.diff(exact, finite, (order, 0, 0)[: len(finite)])) for order in range(3))
    slopes = pa.to_numpy(pa.grad(entropy)(logits))
    bends = pa.to_numpy(pa.grad(lambda x: pa.grad(entropy)(x)[0])(logits))
    np.testing.assert_allclose(
        [float(entropy(ops.asarray(logits))), slopes[0], bends[0]], [value, slope, bend], 1e-9, 1e-60
    )
    assert np.isfinite([slopes, bends]).all()


@pytest.mark.parametrize("backend", ["jax"], indirect=True)
@pytest.mark.parametrize("method", ["log_prob", "log_survival_function"])
def test_the_scale_of_a_normal_far_along_its_exponential_tail(backend, method):
    def total(scale, x):
        return ops.sum(getattr(pd.ExponentiallyModifiedGaussian(0.0, scale, 0.3), method)(x))

    slopes = pa.jit(pa.grad(total))(np.float32([0.7] * 3), np.float32([20, 7e4, 1e12]))
    np.testing.assert_allclose(pa.to_numpy(slopes), 0.3**2 * 0.7, 1e-6)
