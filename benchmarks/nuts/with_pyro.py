from typing import Any

import pyro
import torch
from pyro import distributions as d, sample as rv
from pyro.infer import MCMC, NUTS
from torch import Tensor

from benchmarks.nuts.shared import WIDE, Draws, Size, model_and_data, with_school_effects


def eight_schools(y: Tensor, sigma: Tensor) -> None:
    offsets = rv("theta_trans", d.Normal(0.0, 1.0).expand(y.shape).to_event())
    theta = rv("mu", d.Normal(0.0, 5.0)) + rv("tau", d.HalfCauchy(5.0)) * offsets
    rv("y", d.Normal(theta, sigma).to_event(), obs=y)


def kid_scores(design: Tensor, y: Tensor) -> None:
    beta = rv("beta", d.Normal(0.0, WIDE).expand(design.shape[1:]).to_event())
    rv("y", d.Normal(design @ beta, rv("sigma", d.HalfCauchy(2.5))).to_event(), obs=y)


def autoregression(lags: Tensor, y: Tensor) -> None:
    alpha, beta = rv("alpha", d.Normal(0.0, 10.0)), rv("beta", d.Normal(0.0, 10.0).expand(lags.shape[1:]).to_event())
    rv("y", d.Normal(alpha + lags @ beta, rv("sigma", d.HalfCauchy(2.5))).to_event(), obs=y)


def prepare() -> None:
    torch.set_default_dtype(torch.float64)
    pyro.set_rng_seed(0)


def sample(posterior: dict[str, Any], size: Size) -> Draws:
    name, data = model_and_data(posterior)
    mcmc = MCMC(NUTS(globals()[name]), size.draws, num_chains=size.chains, disable_progbar=True)
    mcmc.run(*map(torch.tensor, data))
    return with_school_effects({name: x.numpy() for name, x in mcmc.get_samples(group_by_chain=True).items()})
