from typing import Any

import jax
import jax.numpy as jnp
import numpyro
from jax import Array
from numpyro import distributions as d, sample as rv
from numpyro.distributions import constraints
from numpyro.infer import MCMC, NUTS

from benchmarks.nuts.shared import Draws, Size, model_and_data


def flat(support: Any, *shape: int) -> Any:
    return d.ImproperUniform(support, (), shape)


def eight_schools(y: Array, sigma: Array) -> None:
    offsets = rv("theta_trans", d.Normal().expand(y.shape))
    theta = numpyro.deterministic("theta", rv("mu", d.Normal(0, 5)) + rv("tau", d.HalfCauchy(5)) * offsets)
    rv("y", d.Normal(theta, sigma), obs=y)


def kid_scores(design: Array, y: Array) -> None:
    beta = rv("beta", flat(constraints.real, design.shape[1]))
    rv("y", d.Normal(design @ beta, rv("sigma", d.HalfCauchy(2.5))), obs=y)


def earnings(design: Array, y: Array) -> None:
    beta = rv("beta", flat(constraints.real, design.shape[1]))
    rv("y", d.Normal(design @ beta, rv("sigma", flat(constraints.positive))), obs=y)


def autoregression(lags: Array, y: Array) -> None:
    alpha, beta = rv("alpha", d.Normal(0, 10)), rv("beta", d.Normal(0, 10).expand(lags.shape[1:]))
    rv("y", d.Normal(alpha + lags @ beta, rv("sigma", d.HalfCauchy(2.5))), obs=y)


def diamonds(centred: Array, y: Array) -> None:
    b, intercept = rv("b", d.Normal().expand(centred.shape[1:])), rv("Intercept", d.StudentT(3, 8, 10))
    rv("y", d.Normal(intercept + centred @ b, rv("sigma", d.FoldedDistribution(d.StudentT(3, 0, 10)))), obs=y)


def mixture(y: Array) -> None:
    mu, sigma = rv("mu", flat(constraints.ordered_vector, 2)), rv("sigma", d.HalfNormal(2).expand([2]))
    theta = rv("theta", d.Beta(5, 5))
    numpyro.factor("mu_prior", d.Normal(0, 2).log_prob(mu).sum())
    rv("y", d.MixtureSameFamily(d.Categorical(jnp.stack([theta, 1 - theta])), d.Normal(mu, sigma)), obs=y)


def hidden_markov(y: Array) -> None:
    moves = jnp.log(jnp.stack([rv(name, d.Dirichlet(jnp.ones(2))) for name in ("theta1", "theta2")]))
    mu = rv("mu", flat(constraints.positive_ordered_vector, 2))
    numpyro.factor("mu_prior", d.Normal(jnp.array([3, 10])).log_prob(mu).sum())
    emitted = d.Normal(mu).log_prob(y[:, None])
    last, _ = jax.lax.scan(lambda a, e: (jax.nn.logsumexp(a[:, None] + moves, 0) + e, None), emitted[0], emitted[1:])
    numpyro.factor("y", jax.nn.logsumexp(last))


def latent_process(x: Array, k: Array) -> None:
    rho, alpha = rv("rho", d.Gamma(25, 4)), rv("alpha", d.HalfNormal(2))
    covariance = alpha**2 * jnp.exp(-0.5 * ((x - x.T) / rho) ** 2) + 1e-10 * jnp.eye(len(x))
    f = numpyro.deterministic("f", jnp.linalg.cholesky(covariance) @ rv("f_tilde", d.Normal().expand(k.shape)))
    rv("k", d.Poisson(jnp.exp(f)), obs=k)


def prepare(**_: Any) -> None:
    numpyro.enable_x64()
    jax.config.update("jax_num_cpu_devices", 4)  # so that its chains run side by side, as ours do
    jax.jit(jax.grad(jnp.exp))(0.0)


def sample(posterior: dict[str, Any], size: Size, **options: Any) -> Draws:
    name, data = model_and_data(posterior)
    kernel = NUTS(globals()[name], **options)
    mcmc = MCMC(kernel, num_warmup=size.draws, num_samples=size.draws, num_chains=size.chains, progress_bar=False)
    mcmc.run(jax.random.key(0), *data)
    return jax.device_get(mcmc.get_samples(group_by_chain=True))
