"""Eight models from posteriordb (Magnusson, Bürkner, Vehtari and others), each checked against its reference posterior.

    python examples/posteriors.py FILE.json

The file has the posterior's `name`, its `data`, and a `reference` with the mean and sd of each parameter.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import probabstract as pa
from probabstract import constraints, distributions as d, kernels, ops
from probabstract.ops import Array


def flat(support: constraints.Constraint) -> d.Distribution:
    return d.ImproperUniform(support, (), ())


def eight_schools(y: Array, sigma: Array) -> None:
    offsets = pa.rv("theta_trans", d.Normal(0, 1), shape=y.shape[0])
    theta = pa.deterministic("theta", pa.rv("mu", d.Normal(0, 5)) + pa.rv("tau", d.HalfCauchy(0, 5)) * offsets)
    pa.rv("y", d.Normal(theta, sigma), observed=y)


def kid_scores(design: Array, y: Array) -> None:
    beta = pa.rv("beta", flat(constraints.real), shape=design.shape[1])
    pa.rv("y", d.Normal(ops.matvec(design, beta), pa.rv("sigma", d.HalfCauchy(0, 2.5))), observed=y)


def earnings(design: Array, y: Array) -> None:
    beta = pa.rv("beta", flat(constraints.real), shape=design.shape[1])
    pa.rv("y", d.Normal(ops.matvec(design, beta), pa.rv("sigma", flat(constraints.positive))), observed=y)


def autoregression(lags: Array, y: Array) -> None:
    alpha, beta = pa.rv("alpha", d.Normal(0, 10)), pa.rv("beta", d.Normal(0, 10), shape=lags.shape[1])
    pa.rv("y", d.Normal(alpha + ops.matvec(lags, beta), pa.rv("sigma", d.HalfCauchy(0, 2.5))), observed=y)


def diamonds(centred: Array, y: Array) -> None:
    b, intercept = pa.rv("b", d.Normal(0, 1), shape=centred.shape[1]), pa.rv("Intercept", d.StudentT(3, 8, 10))
    pa.rv("y", d.Normal(intercept + ops.matvec(centred, b), pa.rv("sigma", d.HalfStudentT(3, 0, 10))), observed=y)


def increasing_pair(name: str, prior: d.Distribution, least: float) -> Array:
    """Two numbers above `least`, in order, with the prior restricted to that."""
    first = pa.rv(f"{name}_first", flat(constraints.Interval(least, np.inf, "()")))
    gap = pa.rv(f"{name}_gap", flat(constraints.positive))
    pair = pa.deterministic(name, ops.stack([first, first + gap]))
    pa.factor(f"{name}_prior", prior.log_prob(pair))
    return pair


def mixture(y: Array) -> None:
    mu, sigma = increasing_pair("mu", d.Normal(0, 2), -np.inf), pa.rv("sigma", d.HalfNormal(2), shape=2)
    theta = pa.rv("theta", d.Beta(5, 5))
    pa.rv("y", d.MixtureSameFamily(d.Categorical(probs=[theta, 1 - theta]), d.Normal(mu, sigma)), observed=y)


def hidden_markov(y: Array) -> None:
    rows = [pa.rv(name, d.Dirichlet([1, 1])) for name in ("theta1", "theta2")]
    mu = increasing_pair("mu", d.Normal([3, 10], 1), 0)
    pa.rv(
        "y",
        d.HiddenMarkovModel(d.Categorical(probs=[0.5, 0.5]), d.Categorical(probs=rows), d.Normal(mu, 1)),
        observed=y,
    )


def latent_process(x: Array, k: Array) -> None:
    rho, alpha = pa.rv("rho", d.Gamma(25, 4)), pa.rv("alpha", d.HalfNormal(2))
    covariance = kernels.ExponentiatedQuadratic(alpha, rho).matrix(x, x) + 1e-10 * ops.eye(x.shape[0])
    f = pa.deterministic("f", ops.matvec(ops.cholesky(covariance), pa.rv("f_tilde", d.Normal(0, 1), shape=x.shape[0])))
    pa.rv("k", d.Poisson(log_rate=f), observed=k)


def model_of(posterior: dict[str, Any]) -> pa.Model:
    data = {name: np.asarray(value, float) for name, value in posterior["data"].items()}

    def design(*columns: np.ndarray) -> np.ndarray:
        return np.stack([np.ones_like(columns[0]), *columns], -1)

    match posterior["name"].partition("-")[0]:
        case "eight_schools":
            return pa.Model(eight_schools, data["y"], data["sigma"])
        case "kidiq":
            return pa.Model(kid_scores, design(data["mom_iq"]), data["kid_score"])
        case "earnings":
            return pa.Model(
                earnings, design(data["height"], data["male"], data["height"] * data["male"]), np.log(data["earn"])
            )
        case "arK":
            y, order = data["y"], int(data["K"])
            return pa.Model(
                autoregression, np.stack([y[order - lag : -lag] for lag in range(1, order + 1)], -1), y[order:]
            )
        case "diamonds":
            return pa.Model(diamonds, data["X"][:, 1:] - data["X"][:, 1:].mean(0), data["Y"])
        case "low_dim_gauss_mix":
            return pa.Model(mixture, data["y"])
        case "hmm_example":
            return pa.Model(hidden_markov, data["y"])
        case "gp_pois_regr":
            return pa.Model(latent_process, data["x"][:, None], data["k"])
    raise ValueError(f"there is no model for {posterior['name']}")


def against_reference(trace: pa.infer.Trace, reference: dict[str, Any]) -> Any:
    """For each parameter, the error of the mean in reference sds, the ratio of the sds, R-hat and the bulk ESS."""
    # The reference counts from 1.
    labels = [
        f"{name[: name.index('[')]}[{int(name[name.index('[') + 1 : -1]) - 1}]" if "[" in name else name
        for name in reference
    ]
    table = trace.summary().loc[labels]
    means, sds = (np.array([entry[key] for entry in reference.values()]) for key in ("mean", "sd"))
    return table.assign(error=(table["mean"] - means) / sds, sd_ratio=table["sd"] / sds)[
        ["error", "sd_ratio", "r_hat", "ess_bulk"]
    ]


if __name__ == "__main__":
    posterior = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8-sig"))
    print(against_reference(pa.infer.sample(model_of(posterior), seed=0), posterior["reference"]).round(3))
