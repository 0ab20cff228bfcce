"""Processes, against SciPy's multivariate densities and the textbook formulas with plain inverses."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist

from probabstract import distributions, kernels, ops
from probabstract_conformance.builders import LEVELS
from probabstract_conformance.rows import Draws, Instance, Row, Tolerance
from probabstract_conformance.tables.kernels import matern, squared_exponential

SOLVED = Tolerance(5, 0.1, "the covariance has a condition number of about 50")
X = np.array([[0.1, 0.9], [1.3, -0.4], [-0.7, 0.2], [0.5, 0.6], [2.1, 1.1], [1.3, -0.4]])
Y = np.array([0.4, -0.9, 1.3, 0.2, -0.3, -0.6])
NEW = np.array([[0.0, 0.0], [1.3, -0.4], [3.0, 2.0]])
MISSING = np.array([False, True, False, False, True, False])
MODEL = {"amplitude": 1.3, "length_scale": 0.9, "noise": 0.2, "mean": 0.3}
BATCH = {"amplitude": [1.3, 0.6], "length_scale": [0.9, 2.0]}


def prior(x: Any, amplitude: Any, length_scale: Any, noise: Any = 0.2, mean: Any = 0.3, **options: Any) -> Any:
    return distributions.GaussianProcess(kernels.MaternFiveHalves(amplitude, length_scale), x, mean, noise, **options)


def covariance(x: Any, y: Any, amplitude: Any, length_scale: Any, noise: Any = 0.0) -> Any:
    return amplitude**2 * matern(2.5, cdist(x, y) / length_scale) + noise * np.eye(len(x), len(y))


def log_likelihood(x: Any, y: Any, mean: Any, **kernel: Any) -> Any:
    return stats.multivariate_normal(np.full(len(x), mean), covariance(x, x, **kernel)).logpdf(y)


def _seasonal(length_scale: Any, period: Any) -> Any:
    wave = kernels.FeatureSelected(kernels.ExpSinSquared(1.0, 1.5, period), [1])
    kernel = kernels.MaternFiveHalves(1.3, length_scale) * wave + kernels.Cosine(0.5, period)
    return distributions.GaussianProcess(kernel, X, None, 0.2).log_prob(Y)


def _their_seasonal(length_scale: Any, period: Any) -> Any:
    phases = np.pi * (X[:, None] - X) / period
    product = covariance(X, X, 1.3, length_scale) * np.exp(-2 * (np.sin(phases[..., 1]) / 1.5) ** 2)
    return stats.multivariate_normal(cov=product + np.cos(2 * phases.sum(-1)) / 4 + 0.2 * np.eye(len(X))).logpdf(Y)


def predicted(x: Any, y: Any, new: Any, mean: Any, noise: Any, **kernel: Any) -> dict[str, Any]:
    cross = covariance(new, x, **kernel)
    gain = cross @ np.linalg.inv(covariance(x, x, noise=noise, **kernel))
    spread = covariance(new, new, noise=noise, **kernel) - gain @ cross.T
    return {"mean": mean + gain @ (y - mean), "variance": np.diag(spread), "covariance": spread}


def moments(process: Any) -> dict[str, Any]:
    return {"mean": process.mean(), "variance": process.variance(), "covariance": process.covariance()}


def _left_out(x: Any, y: Any, **model: Any) -> dict[str, Any]:
    each = [predicted(np.delete(x, i, 0), np.delete(y, i), x[i : i + 1], **model) for i in range(len(x))]
    return {name: np.concatenate([one[name] for one in each]) for name in ("mean", "variance")}


def _our_left_out(x: Any, y: Any, **model: Any) -> dict[str, Any]:
    normals = prior(x, **model).leave_one_out(y)
    return {"mean": normals.mean(), "variance": normals.variance()}


def _regression(x: Any, y: Any, new: Any, amplitude: Any, length_scale: Any, noise: Any = 0.2, mean: Any = 0.3) -> Any:
    kernel = kernels.MaternFiveHalves(amplitude, length_scale)
    return distributions.GaussianProcessRegressionModel(kernel, new, x, y, noise, mean_fn=mean)


def _shares(variance: Any, mean: Any = 0.0) -> dict[str, Any]:
    levels = np.asarray(LEVELS)[:, None] + np.zeros_like(variance)
    return {"edges": stats.norm(mean, np.sqrt(variance)).ppf(levels), "cdf": levels}


def _singular_draws(key: Any, count: int, amplitude: Any) -> Any:
    kernel = kernels.ExpSinSquared(amplitude, 1.5, 3.0)
    draws = distributions.GaussianProcess(kernel, np.linspace(0, 10, 80)).sample(count, seed=key)
    return ops.take(draws, [0, 39, 78], 1)


def _with_gaps(x: Any, y: Any, extra: Any, **model: Any) -> Any:
    return prior(x, noise_variance_per_point=extra, **model).log_prob(
        ops.where(MISSING, ops.nan, y), is_missing=MISSING
    )


ROWS = [
    Row(
        "GaussianProcess.log_prob",
        lambda x, y, **model: prior(x, **model).log_prob(y),
        {"x": X, "y": Y, **MODEL},
        log_likelihood,
        gradients=["x", "y", *MODEL],
        tolerance=SOLVED,
        quick=True,
    ),
    Row(
        "GaussianProcess.log_prob with products and periods",
        _seasonal,
        {"length_scale": 0.9, "period": 2.3},
        _their_seasonal,
        gradients=["length_scale", "period"],
        tolerance=SOLVED,
    ),
    Row(
        "GaussianProcess.log_prob of several draws",
        lambda x, y, **model: prior(x, **model).log_prob(y),
        {"x": X, "y": np.stack([Y, Y[::-1], -Y]), **MODEL},
        log_likelihood,
        gradients=["y", *MODEL],
        tolerance=SOLVED,
    ),
    Row(
        "GaussianProcess.log_prob of a batch",
        lambda x, y, amplitude: distributions.GaussianProcess(
            kernels.ExponentiatedQuadratic(amplitude) * kernels.Linear(1.0), x, observation_noise_variance=0.3
        ).log_prob(y),
        {"x": X, "y": Y, "amplitude": [0.5, 1.1]},
        lambda x, y, amplitude: [
            stats.multivariate_normal(cov=squared_exponential(x, x, a) * (1 + x @ x.T) + 0.3 * np.eye(6)).logpdf(y)
            for a in amplitude
        ],
        gradients=["x", "y", "amplitude"],
        tolerance=SOLVED,
    ),
    Row(
        "GaussianProcess.log_prob with gaps and noise per point",
        _with_gaps,
        {"x": X, "y": Y, "extra": np.linspace(0.1, 0.6, 6), **MODEL},
        lambda x, y, extra, noise, **model: log_likelihood(
            x[~MISSING], y[~MISSING], noise=noise + extra[~MISSING], **model
        ),
        gradients=["y", "extra", *MODEL],
        tolerance=SOLVED,
    ),
    Row(
        "GaussianProcess.leave_one_out",
        _our_left_out,
        {"x": X, "y": Y, **MODEL},
        _left_out,
        gradients=list(MODEL),
        tolerance=SOLVED,
    ),
    Draws(
        "GaussianProcess.sample",
        lambda key, count, x, **model: prior(x, **model).sample(count, seed=key),
        {"x": X, **MODEL},
        lambda x, amplitude, noise, mean, **_: _shares(np.full(len(x), amplitude**2 + noise), mean),
        gradients=list(MODEL),
        tolerance=SOLVED,
    ),
    *[
        Draws(
            f"GaussianProcess.sample from a singular prior in {dtype}",
            _singular_draws,
            {"amplitude": 0.5},
            lambda amplitude: _shares(np.full(3, amplitude**2)),
            tolerance=Tolerance(scale, 0.1, f"with its jitter the covariance has a condition number of {condition}"),
            dtypes=[dtype],
        )
        for dtype, scale, condition in [("float64", 1e4, "5e11"), ("float32", 300, "5e5")]
    ],
    Instance(
        "GaussianProcess", lambda **kernel: prior(X, **kernel), BATCH, lambda gp: gp.log_prob(Y), tolerance=SOLVED
    ),
    Row(
        "GaussianProcessRegressionModel.moments",
        lambda **given: moments(_regression(**given)),
        {"x": X, "y": Y, "new": NEW, **MODEL},
        predicted,
        gradients=["y", "new", *MODEL],
        tolerance=SOLVED,
    ),
    Row(
        "GaussianProcessRegressionModel.precomputed, with gaps",
        lambda x, y, new, **model: moments(prior(x, **model).posterior_predictive(y, is_missing=MISSING).at(new)),
        {"x": X, "y": Y, "new": NEW, **MODEL},
        lambda x, y, **given: predicted(x[~MISSING], y[~MISSING], **given),
        gradients=list(MODEL),
        tolerance=SOLVED,
    ),
    Instance(
        "GaussianProcessRegressionModel",
        lambda **kernel: _regression(X, Y, NEW, **kernel),
        BATCH,
        lambda gp: gp.log_prob(Y[:3]),
        tolerance=SOLVED,
    ),
]
