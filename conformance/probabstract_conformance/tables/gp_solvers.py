"""The solvers' short cuts, and processes that are not exact and Gaussian, against dense textbook formulas."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import integrate, special, stats
from scipy.spatial.distance import cdist

import probabstract as pa
from probabstract import distributions, kernels, ops
from probabstract_conformance.builders import LEVELS, with_portable
from probabstract_conformance.rows import Draws, Instance, Row, Tolerance
from probabstract_conformance.tables.gp import BATCH, MODEL, NEW, SOLVED, X, Y, covariance, moments, predicted
from probabstract_conformance.tables.kernels import matern

LONG = Tolerance(20, 1.0, "sums over up to 210 points, whose covariance has a condition number of about 300")
MANY = np.cos(np.arange(420.0) ** 1.5).reshape(210, 2) * 3
"""Enough points for every plugin to take its fast path."""
TIMES = np.array([0.3, 2.9, 1.1, 1.1, -0.8, 4.0])
INDUCING = np.array([[0.0, 0.5], [1.5, -0.2], [-0.5, 0.0]])
BELIEF: dict[str, Any] = {"loc": [0.4, -0.6, 0.9], "scale": [[0.5, 0.0, 0.1], [0.2, 0.7, 0.0], [-0.1, 0.3, 0.4]]}


def _radial_covariance(points: Any, noise: Any, variance: Any, inverse_scale: Any, rate: Any) -> Any:
    r = cdist(points * inverse_scale, points * inverse_scale)
    return variance * ((1 + r * r / (2 * rate)) ** -rate * matern(2.5, r) + matern(1.5, r) + 1) + np.diag(noise)


def _radial(routine: Any, points: Any, residual: Any, noise: Any, variance: Any, inverse_scale: Any, rate: Any) -> Any:
    profiles, factor = (("rational quadratic", "matern 5/2"), ("matern 3/2",), ()), (points, inverse_scale, rate)
    terms = variance, *factor, *factor, variance, *factor, variance
    return routine(residual, noise, *terms, profiles=profiles, ladder=True)


def _series_covariance(times: Any, noise: Any, variances: Any, rates: Any) -> Any:
    gaps = np.abs(times[:, None] - times)
    terms = zip((2.5, 0.5), variances, rates, strict=True)
    return sum(v * matern(order, gaps * rate / np.sqrt(2 * order)) for order, v, rate in terms) + np.diag(noise)


def _series(routine: Any, times: Any, residual: Any, noise: Any, variances: Any, rates: Any) -> Any:
    return routine(times, residual, noise, variances, rates, sizes=(3, 1))


def _their_smoothed(residual: Any, noise: Any, **series: Any) -> dict[str, Any]:
    latent = _series_covariance(noise=0 * noise, **series)
    gain = np.linalg.solve(latent + np.diag(noise), latent).T
    return {"mean": gain @ residual, "variance": np.diag(latent - gain @ latent)}


def _smoothed(routine: Any, **series: Any) -> dict[str, Any]:
    return dict(zip(("mean", "variance"), _series(routine, **series), strict=True))


def _likelihood_rows(stem: str, ours: Callable[..., Any], inputs: dict[str, Any], matrix: Callable[..., Any]) -> Any:
    """A routine for the value, with its derivative rule, and the one that gives the slopes for that rule."""

    def value(residual: Any, **given: Any) -> Any:
        return stats.multivariate_normal(cov=matrix(**given)).logpdf(residual)

    def slopes(residual: Any, **given: Any) -> dict[str, Any]:
        inverse = np.linalg.inv(matrix(**given))
        alpha = inverse @ residual
        return {"value": value(residual, **given), "residual": -alpha, "noise": (alpha**2 - np.diag(inverse)) / 2}

    def our_slopes(routine: Any, **given: Any) -> dict[str, Any]:
        results, at = ours(routine, **given), 2 if "times" in given else 1
        return {"value": results[0], "residual": results[at], "noise": results[at + 1]}

    name, other = f"{stem}_log_likelihood", f"{stem}_likelihood_and_slopes"
    return [
        *with_portable(name, Row(name, ours, inputs, value, gradients=list(inputs), tolerance=LONG)),
        *with_portable(other, Row(other, our_slopes, inputs, slopes, tolerance=LONG, needs_gradients=True)),
    ]


def _kernel(amplitude: Any, length_scale: Any) -> Any:
    return kernels.MaternFiveHalves(amplitude, length_scale)


def _sequential(x: Any, y: Any, new: Any, noise: Any, mean: Any, **kernel: Any) -> dict[str, Any]:
    prior = distributions.GaussianProcess(_kernel(**kernel), x, mean, noise, solver="state_space")
    posterior = prior.posterior_predictive(y, new)
    return {"log_prob": prior.log_prob(y), "mean": posterior.mean(), "variance": posterior.variance()}


def _their_sequential(x: Any, y: Any, new: Any, mean: Any, **kernel: Any) -> dict[str, Any]:
    found = predicted(x[:, None], y, new[:, None], mean, **kernel)
    normal = stats.multivariate_normal(np.full(len(x), mean), covariance(x[:, None], x[:, None], **kernel))
    return {"log_prob": normal.logpdf(y), "mean": found["mean"], "variance": found["variance"]}


def _student(df: Any, x: Any, noise: Any = 0.2, mean: Any = 0.3, **kernel: Any) -> Any:
    return distributions.StudentTProcess(df, _kernel(**kernel), x, mean, noise)


def _their_student(df: Any, x: Any, mean: Any, **kernel: Any) -> Any:
    return stats.multivariate_t(np.full(len(x), mean), covariance(x, x, **kernel) * (df - 2) / df, df)


def _their_student_conditional(x: Any, y: Any, new: Any, value: Any, **given: Any) -> Any:
    joint = _their_student(x=np.concatenate([x, new]), **given).logpdf(np.concatenate([y, value]))
    return joint - _their_student(x=x, **given).logpdf(y)


def _student_shares(df: Any, x: Any, amplitude: Any, noise: Any, mean: Any, **_: Any) -> dict[str, Any]:
    levels = np.asarray(LEVELS)[:, None] + np.zeros(len(x))
    return {"edges": stats.t(df, mean, np.sqrt((amplitude**2 + noise) * (df - 2) / df)).ppf(levels), "cdf": levels}


def _sparse(x: Any, z: Any, noise: Any = 0.2, mean: Any = 0.3, **kernel: Any) -> Any:
    return distributions.SparseGaussianProcess(_kernel(**kernel), x, z, mean, noise)


def _our_sparse(y: Any, **given: Any) -> dict[str, Any]:
    return {"bound": _sparse(**given).log_prob(y), **moments(_sparse(**given).posterior_predictive(y, NEW))}


def _their_sparse(x: Any, y: Any, z: Any, noise: Any, mean: Any, **kernel: Any) -> dict[str, Any]:
    def low_rank(a: Any, b: Any) -> Any:
        return covariance(a, z, **kernel) @ np.linalg.solve(covariance(z, z, **kernel), covariance(z, b, **kernel))

    matrix = low_rank(x, x) + noise * np.eye(len(x))
    penalty = np.trace(covariance(x, x, **kernel) - low_rank(x, x)) / (2 * noise)
    gain = low_rank(NEW, x) @ np.linalg.inv(matrix)
    spread = covariance(NEW, NEW, noise=noise, **kernel) - gain @ low_rank(x, NEW)
    bound = stats.multivariate_normal(np.full(len(x), mean), matrix).logpdf(y) - penalty
    return {"bound": bound, "mean": mean + gain @ (y - mean), "variance": np.diag(spread), "covariance": spread}


def _variational(z: Any, loc: Any, scale: Any, likelihood: str = "gaussian", **kernel: Any) -> Any:
    noise = 0.25 if likelihood == "gaussian" else None
    return distributions.VariationalGaussianProcess(
        _kernel(**kernel), X, z, loc, scale, 0.25, noise, likelihood=likelihood
    )


def _variational_row(likelihood: str, y: Any, log_likelihood: Callable[..., Any]) -> Row:
    def theirs(z: Any, loc: Any, scale: Any, **kernel: Any) -> Any:
        prior, belief = covariance(z, z, **kernel), scale @ scale.T
        gain = covariance(X, z, **kernel) @ np.linalg.inv(prior)
        means = 0.25 + gain @ (loc - 0.25)
        spreads = np.sqrt(np.diag(covariance(X, X, **kernel) + gain @ (belief - prior) @ gain.T))
        grid = np.linspace(-12, 12, 961)[:, None]
        expected = integrate.trapezoid(stats.norm.pdf(grid) * log_likelihood(y, means + spreads * grid), grid, axis=0)
        ratio, offset = np.linalg.solve(prior, belief), loc - 0.25
        divergence = (np.trace(ratio) + offset @ np.linalg.solve(prior, offset) - 3 - np.log(np.linalg.det(ratio))) / 2
        return 0.5 * divergence - expected.sum()

    inputs = {"z": INDUCING, **BELIEF, "amplitude": 0.9, "length_scale": 1.1}
    return Row(
        f"VariationalGaussianProcess.variational_loss, {likelihood}",
        lambda **given: _variational(likelihood=likelihood, **given).variational_loss(y, kl_weight=0.5),
        inputs,
        theirs,
        gradients=list(inputs),
        tolerance=SOLVED,
    )


def _fitted(data: Any) -> Any:
    found = pa.infer.fit(distributions.Normal(0.0, 1.0), data).distribution
    return ops.stack([found.loc, found.scale])


_WAVES = {"residual": np.sin(MANY.sum(1)), "noise": np.linspace(0.2, 0.5, len(MANY))}
_RATES = {"variances": [0.9, 0.2], "rates": [1.3, 0.6]}
_SERIES = {"times": TIMES + np.arange(6) / 8, "residual": Y, "noise": np.linspace(0.2, 0.5, 6), **_RATES}

ROWS = [
    *_likelihood_rows(
        "radial",
        _radial,
        {"points": MANY, **_WAVES, "variance": 0.6, "inverse_scale": [1.2, 0.8], "rate": 1.5},
        _radial_covariance,
    ),
    *_likelihood_rows("matern", _series, _SERIES, _series_covariance),
    *with_portable("matern_smoothed", Row("matern_smoothed", _smoothed, _SERIES, _their_smoothed, tolerance=SOLVED)),
    Row(
        "GaussianProcess with the state-space solver",
        _sequential,
        {"x": TIMES, "y": Y, "new": [2.0, -1.5, 1.1], **MODEL},
        _their_sequential,
        gradients=["y", *MODEL],
        tolerance=SOLVED,
    ),
    Row(
        "StudentTProcess.log_prob",
        lambda y, **given: {"log_prob": _student(**given).log_prob(y), "entropy": _student(**given).entropy()},
        {"df": 4.5, "x": X, "y": Y, **MODEL},
        lambda y, **given: {
            "log_prob": _their_student(**given).logpdf(y),
            "entropy": _their_student(**given).entropy(),
        },
        gradients=["df", "y", *MODEL],
        tolerance=SOLVED,
    ),
    Draws(
        "StudentTProcess.sample",
        lambda key, count, **given: _student(**given).sample(count, seed=key),
        {"df": 4.5, "x": X[:3], **MODEL},
        _student_shares,
        tolerance=SOLVED,
    ),
    Instance("StudentTProcess", lambda **k: _student(5.0, X, **k), BATCH, lambda p: p.log_prob(Y), tolerance=SOLVED),
    Row(
        "StudentTProcessRegressionModel.log_prob",
        lambda y, new, value, **given: _student(**given).posterior_predictive(y, new).log_prob(value),
        {"df": 4.5, "x": X[:4], "y": Y[:4], "new": X[4:], "value": Y[4:], **MODEL},
        _their_student_conditional,
        gradients=["df", "y", *MODEL],
        tolerance=SOLVED,
    ),
    Row(
        "SparseGaussianProcess.log_prob and predictions",
        _our_sparse,
        {"x": X, "y": Y, "z": INDUCING, **MODEL},
        _their_sparse,
        gradients=["z", *MODEL],
        tolerance=SOLVED,
    ),
    Instance(
        "SparseGaussianProcess", lambda **k: _sparse(X, INDUCING, **k), BATCH, lambda p: p.log_prob(Y), tolerance=SOLVED
    ),
    _variational_row("gaussian", Y, lambda y, f: stats.norm.logpdf(y, f, 0.5)),
    _variational_row("bernoulli", 1 * (Y > 0), lambda y, f: stats.bernoulli.logpmf(y, special.expit(f))),
    _variational_row("poisson", np.array([0, 3, 1, 0, 7, 2]), lambda y, f: stats.poisson.logpmf(y, np.exp(f))),
    Instance(
        "VariationalGaussianProcess",
        lambda **kernel: _variational(INDUCING, **BELIEF, **kernel),
        BATCH,
        lambda process: process.log_prob(Y),
        tolerance=SOLVED,
    ),
    Row(
        "fit",
        _fitted,
        {"data": 2 + 3 * Y},
        lambda data: [data.mean(), data.std()],
        tolerance=Tolerance(100, why="a minimum is located to about the root of the loss's precision"),
        compiles=False,
        needs_gradients=True,
    ),
]
