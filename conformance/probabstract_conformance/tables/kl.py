"""KL divergences: one pair for each formula, then the hard cases, the combinators and the estimator."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

import probabstract as pa
from probabstract import bijectors, distributions, ops
from probabstract.ops import Array
from probabstract_conformance.kl_oracles import divergence, pair_row
from probabstract_conformance.rows import Draws, Row

WITHIN = """Normal Laplace Cauchy Weibull Moyal Uniform Pareto ContinuousBernoulli VonMises Beta Binomial Geometric
Poisson OrderedLogistic OneHotCategorical MultivariateNormalTriL MultivariateNormalDiag MatrixNormal
MultivariateNormalDiagPlusLowRankCovariance"""
ACROSS = [
    ("Bernoulli", "Poisson"),
    ("Exponential", "Gamma"),
    ("Gamma", "Gumbel"),
    ("GaussianProcess", "MultivariateNormalTriL"),
    ("Independent", "CirculantNormal"),
    ("Kumaraswamy", "Beta"),
    ("Normal", "Laplace"),
    ("Pareto", "Normal"),
    ("PowerSpherical", "VonMisesFisher"),
    ("Uniform", "Gamma"),
    ("Uniform", "Gumbel"),
    ("VonMisesFisher", "SphericalUniform"),
]


def hard_row(name: str, build: Callable[..., Any], p: Any, q: Any, textbook: Callable[..., Any]) -> Row:
    """Each entry of `p` and `q` holds one member's parameters, and `textbook(mpmath, p, q)` is its divergence."""

    def oracle(p: Any, q: Any) -> list[Any]:
        import mpmath

        with mpmath.workdps(80):
            return [textbook(mpmath, *map(mpmath.matrix, pair)) for pair in zip(p, q, strict=True)]

    return Row(name, lambda p, q: pa.kl_divergence(build(p), build(q)), {"p": p, "q": q}, oracle)


def gammas(mp: Any, p: Any, q: Any) -> Any:
    shapes = (p[0] - q[0]) * mp.digamma(p[0]) - mp.loggamma(p[0]) + mp.loggamma(q[0])
    return shapes + q[0] * mp.log(p[1] / q[1]) + p[0] * (q[1] / p[1] - 1)


def categoricals(mp: Any, p: Any, q: Any) -> Any:
    ours, theirs = [[mp.exp(x) / sum(map(mp.exp, logits)) for x in logits] for logits in (p, q)]
    return sum(a * mp.log(a / b) for a, b in zip(ours, theirs, strict=True))


def combined(loc: Array) -> dict[str, Array]:
    p, q = distributions.Normal(loc, 0.5), distributions.Normal(1.0, 2.0)
    whole, shift = distributions.Independent(p, 1), bijectors.Shift(loc)
    pairs = {
        "Independent to Sample": (whole, distributions.Sample(q, 2)),
        "Sample to Sample": (distributions.Sample(p, 3), distributions.Sample(q, 3)),
        "BatchBroadcast": (p, distributions.BatchBroadcast(q, (2,))),
        "Blockwise": (distributions.Blockwise([whole]), distributions.Blockwise([distributions.Sample(q, 2)])),
        "Masked": (distributions.Masked(p, [True, False]), distributions.Masked(q, [True, False])),
        "TransformedDistribution": (shift(p), shift(q)),
        "Deterministic": (distributions.Deterministic(loc), q),
    }
    return {name: pa.kl_divergence(*pair) for name, pair in pairs.items()}


def combined_oracle(loc: Any) -> dict[str, Any]:
    terms = np.array([divergence(stats.norm(one, 0.5), stats.norm(1, 2)) for one in loc])
    return {
        "Independent to Sample": terms.sum(),
        "Sample to Sample": 3 * terms,
        "BatchBroadcast": terms,
        "Blockwise": terms.sum(),
        "Masked": terms * [1, 0],
        "TransformedDistribution": terms,
        "Deterministic": -stats.norm(1, 2).logpdf(loc),
    }


def estimates(key: Any, count: int, loc: Array) -> Array:
    """Between unit Normals the log ratio is Normal, so each estimate's t statistic is Student's."""
    p, q = distributions.Normal(ops.broadcast_to(loc, (count,)), 1.0), distributions.Normal(0.0, 1.0)
    estimate, error = pa.kl.monte_carlo(p, q, 16, seed=key)
    return ops.divide(ops.subtract(estimate, ops.divide(ops.square(loc), 2)), error)


ROWS = [
    *[pair_row(name, name) for name in WITHIN.split()],
    *[pair_row(*pair) for pair in ACROSS],
    hard_row(
        "close and large Gammas",
        lambda x: distributions.Gamma(*ops.unstack(x, 1)),
        [[1e5, 1e5], [2.0, 3.0], [1e-6, 1.0], [1e8, 1.0]],
        [[2e5, 2e5], [2.0005, 2.999], [1.001e-6, 1.0], [1.0001e8, 1.0]],
        gammas,
    ),
    hard_row(
        "close and saturated Categoricals",
        lambda x: distributions.Categorical(logits=x),
        [[0.0, 0.0], [30.0, 0.0], [1.0, 2.0], [-200.0, 0.0]],
        [[0.0, -120.0], [31.0, 0.0], [1.0002, 2.0], [0.0, 0.0]],
        categoricals,
    ),
    Row(
        "saturated Bernoullis",
        lambda p, q: pa.kl_divergence(distributions.Bernoulli(logits=p), distributions.Bernoulli(logits=q)),
        {"p": [0.0, 30.0], "q": [20.0, 0.0]},
        lambda p, q: [10 + np.log1p(np.exp(-20)) - np.log(2), np.log(2) - 31 * np.exp(-30)],
        slopes={"p": [-5.0, 30 * np.exp(-30)], "q": [np.tanh(10) / 2, -np.tanh(15) / 2]},
    ),
    Row(
        "supports that escape",
        lambda low: pa.kl_divergence(distributions.Uniform(low, 3.0), distributions.Gamma(2.0, 1.0)),
        {"low": [1.0, -1.0]},
        lambda low: [divergence(stats.uniform(one, 3 - one), stats.gamma(2)) for one in low],
        gradients=["low"],
    ),
    Row("combinators", combined, {"loc": [0.25, 3.0]}, combined_oracle, gradients=["loc"]),
    Draws(
        "monte_carlo",
        estimates,
        {"loc": 1.5},
        lambda loc: {"edges": [-2.0, 0.0, 1.0], "cdf": stats.t(15).cdf([-2.0, 0.0, 1.0])},
    ),
]
