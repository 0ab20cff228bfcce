"""PyMC's models, compiled by Numba. PyTensor keeps compiled code on disk, so a repeated run is quicker."""

from typing import Any

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt

from benchmarks.nuts.shared import Draws, Size, model_and_data


def eight_schools(y: np.ndarray, sigma: np.ndarray) -> None:
    offsets = pm.Normal("theta_trans", shape=y.shape)
    theta = pm.Deterministic("theta", pm.Normal("mu", 0, 5) + pm.HalfCauchy("tau", 5) * offsets)
    pm.Normal("y", theta, sigma, observed=y)


def kid_scores(design: np.ndarray, y: np.ndarray) -> None:
    pm.Normal("y", pt.dot(design, pm.Flat("beta", shape=design.shape[1])), pm.HalfCauchy("sigma", 2.5), observed=y)


def earnings(design: np.ndarray, y: np.ndarray) -> None:
    pm.Normal("y", pt.dot(design, pm.Flat("beta", shape=design.shape[1])), pm.HalfFlat("sigma"), observed=y)


def autoregression(lags: np.ndarray, y: np.ndarray) -> None:
    alpha, beta = pm.Normal("alpha", 0, 10), pm.Normal("beta", 0, 10, shape=lags.shape[1])
    pm.Normal("y", alpha + pt.dot(lags, beta), pm.HalfCauchy("sigma", 2.5), observed=y)


def diamonds(centred: np.ndarray, y: np.ndarray) -> None:
    b, intercept = pm.Normal("b", shape=centred.shape[1]), pm.StudentT("Intercept", nu=3, mu=8, sigma=10)
    pm.Normal("y", intercept + pt.dot(centred, b), pm.HalfStudentT("sigma", nu=3, sigma=10), observed=y)


def increasing_pair(first: Any, prior: Any) -> Any:
    pair = pm.Deterministic("mu", pt.stack([first, first + pm.HalfFlat("mu_gap")]))
    pm.Potential("mu_prior", pm.logp(prior, pair))
    return pair


def mixture(y: np.ndarray) -> None:
    mu, theta = increasing_pair(pm.Flat("mu_first"), pm.Normal.dist(0, 2)), pm.Beta("theta", 5, 5)
    pm.NormalMixture("y", pt.stack([theta, 1 - theta]), mu, pm.HalfNormal("sigma", 2, shape=2), observed=y)


def hidden_markov(y: np.ndarray) -> None:
    moves = pt.stack([pm.Dirichlet(name, np.ones(2)) for name in ("theta1", "theta2")])
    mu = increasing_pair(pm.HalfFlat("mu_first"), pm.Normal.dist([3, 10]))
    emitted = pt.exp(pm.logp(pm.Normal.dist(mu), y[:, None]))
    # Rescaled at each step: in logarithms, PyTensor's gradient is not finite.
    forward, _ = pytensor.scan(lambda e, a, m: (a / a.sum()) @ m * e, [emitted[1:]], [emitted[0]], [moves])
    pm.Potential("y", pt.log(emitted[0].sum()) + pt.log(forward.sum(-1)).sum())


def latent_process(x: np.ndarray, k: np.ndarray) -> None:
    rho, alpha = pm.Gamma("rho", 25, 4), pm.HalfNormal("alpha", 2)
    covariance = alpha**2 * pt.exp(-0.5 * (x - x.T) ** 2 / rho**2) + 1e-10 * np.eye(len(x))
    f = pm.Deterministic("f", pt.linalg.cholesky(covariance, on_error="nan") @ pm.Normal("f_tilde", shape=len(x)))
    pm.Poisson("k", pt.exp(f), observed=k)


def prepare() -> None:
    pytensor.function([x := pt.dscalar()], pt.exp(x), mode="NUMBA")(0.0)


def sample(posterior: dict[str, Any], size: Size) -> Draws:
    name, data = model_and_data(posterior)
    with pm.Model() as model:
        globals()[name](*data)
    compiled = nutpie.compile_pymc_model(model)
    trace = nutpie.sample(compiled, draws=size.draws, chains=size.chains, seed=0, progress_bar=False)
    return {name: values.to_numpy() for name, values in trace.posterior.items()}
