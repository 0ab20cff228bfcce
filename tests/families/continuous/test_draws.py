"""Samplers at extreme parameters: their fit, their scores and their gradients."""

import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions as pd

pytestmark = pytest.mark.filterwarnings("ignore:invalid value")  # draws that overflow, less an infinite bound

COUNT = 8_000
LEVELS = np.array([0.001, 0.05, 0.25, 0.6, 0.9, 0.999])
EXTREMES = [
    pd.Weibull(0.02, 1.0),
    pd.Weibull(300.0, 2.0),
    pd.Kumaraswamy(0.01, 0.01),
    pd.Kumaraswamy(2.0, 1e8),
    pd.LogNormal(0.0, 80.0),
    pd.LogLogistic(0.0, 40.0),
    pd.LogitNormal(0.0, 60.0),
    pd.RelaxedBernoulli(0.01, logits=1.0),
    pd.ContinuousBernoulli(logits=-1e5),
    pd.Pareto(0.02),
    pd.GeneralizedPareto(0.0, 1.0, -8.0),
    pd.GeneralizedExtremeValue(0.0, 1.0, 6.0),
    pd.Gompertz(1e-20, 1.0),
    pd.InverseGaussian(1.0, 1e-8),
    pd.InverseGaussian(1.0, 1e4),
    pd.ExponentiallyModifiedGaussian(0.0, 1.0, 1e5),
    pd.JohnsonSU(0.0, 0.02, 0.0, 1.0),
    pd.SinhArcsinh(0.0, 1.0, 0.5, 2.0, pd.Laplace(0.0, 1.0)),
    pd.Levy(0.0, 1e-3),
    pd.Triangular(0.0, 1.0, 0.0),
    pd.Triangular(-1.0, 0.0, 0.0),
    pd.TwoPieceNormal(0.0, 1.0, 1e3),
    pd.TruncatedNormal(-1e4, 1.0, 0.0),
    pd.TruncatedNormal(3.9, 1.0, high=0.0),
    pd.TruncatedNormal(5.0, 1.0, 0.0, 1e-6),
    pd.TruncatedCauchy(1e4, 1.0, 0.0, 1e-3),
    pd.Truncated(pd.Gumbel(0.0, 1.0), low=150.0),
    pd.Truncated(pd.LogNormal(0.0, 1.0), 0.5, 4.0),
    pd.Truncated(pd.Poisson(1e-3), low=1.0),
    pd.Truncated(pd.Poisson(3.0), 40.0, 50.0),
    pd.Censored(pd.Poisson(3.0), 2.0, 5.0),
    pd.Folded(pd.Gumbel(-1.0, 1.0)),
]


@pytest.mark.parametrize("distribution", EXTREMES, ids=repr)
def test_draws_fit_and_have_finite_scores(distribution, sweep):
    draws, log_prob = distribution.sample_and_log_prob(COUNT, seed=0)
    assert np.isfinite(log_prob).all()
    np.testing.assert_array_equal(draws, distribution.sample(COUNT, seed=0))
    support, edges = distribution.support, distribution.quantile(LEVELS)
    assert ((support.low <= draws) & (draws <= support.high)).all()
    if not support.is_discrete:  # rounding moves mass across an edge that is within a few ulps of an end
        room = np.minimum(edges - support.low, support.high - edges)
        edges = edges[room > 1e3 * (sweep.limits.eps * abs(edges) + sweep.limits.tiny)]
    chances, shares = distribution.cdf(edges), (draws[:, None] <= edges).mean(0)
    assert len(edges) > 0
    assert (abs(shares - chances) <= 4.5 * np.sqrt(chances * (1 - chances) / COUNT) + 1 / COUNT).all()


@pytest.mark.parametrize("distribution", EXTREMES, ids=repr)
def test_a_draws_score_is_its_log_density(distribution):
    draws, log_prob = distribution.sample_and_log_prob(50, seed=1)
    support = distribution.support
    is_clear = np.minimum(draws - support.low, support.high - draws) >= 1e-6 * abs(draws) * (not support.is_discrete)
    is_clear &= np.isfinite(draws) & ((abs(draws) > 1e-300) | support.is_discrete)
    assert is_clear.any()
    np.testing.assert_allclose(log_prob[is_clear], distribution.log_prob(draws[is_clear]), 1e-8, 1e-8)


@pytest.mark.parametrize(
    ("build", "parameters"),
    [
        (pd.InverseGaussian, {"loc": 2.0, "concentration": 0.3}),
        (pd.InverseGaussian, {"loc": 0.5, "concentration": 1e5}),
        (pd.TruncatedNormal, {"loc": 0.5, "scale": 2.0, "low": -1.0, "high": 2.0}),
        (pd.TruncatedNormal, {"loc": -30.0, "scale": 1.0, "low": 1.0, "high": 1.1}),
        (lambda rate, low: pd.Truncated(pd.Exponential(rate), low), {"rate": 2.0, "low": 0.5}),
        (lambda rate, low: pd.Truncated(pd.Exponential(rate), low), {"rate": 2.0, "low": 500.0}),
    ],
)
def test_a_draw_moves_so_as_to_keep_its_level(build, parameters):
    given = {name: np.full(20, value) for name, value in parameters.items()}
    draws = build(**given).sample(seed=2)
    slopes = pa.grad(lambda given: pa.ops.sum(build(**given).sample(seed=2)))(given)
    rises = pa.grad(lambda given: pa.ops.sum(build(**given).cdf(draws)))(given)
    for name in given:
        np.testing.assert_allclose(slopes[name], -rises[name] / build(**given).prob(draws), 1e-8, 1e-12)
