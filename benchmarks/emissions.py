"""The emissions of the hidden Markov benchmark, as each side spells them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from hmmlearn import hmm
from tensorflow_probability.substrates.jax import distributions as jfd

SYMBOLS, FEATURES = 5, 3


class Emission(NamedTuple):
    parameters: Callable[[np.random.Generator, int], tuple[np.ndarray, ...]]
    """For so many states. The first is what the fits are compared by."""
    build: Callable[..., Any]
    """From our module of distributions or TFP's, and the parameters."""
    fitted: Callable[[Any], Any]
    """The first parameter of one of ours."""
    scores: Callable[..., Any]
    """In JAX, from steps and the parameters."""
    maximised: Callable[[Any, Any], tuple[Any, ...]]
    """In JAX, from steps, and weights that sum to one for each state."""
    in_hmmlearn: Callable[..., tuple[Any, dict[str, np.ndarray]]]
    """From the parameters: the class with its options, and its attributes."""
    event: tuple[int, ...] = ()


def _loc_and_scale(x: Any, weights: Any) -> tuple[Any, Any]:
    loc = x @ weights
    return loc, jnp.sqrt((weights * (x[:, None] - loc) ** 2).sum(0))


def _loc_and_factor(x: Any, weights: Any) -> tuple[Any, Any]:
    loc = weights.T @ x
    gaps = x[:, None] - loc
    return loc, jnp.linalg.cholesky(jnp.einsum("nk,nki,nkj->kij", weights, gaps, gaps))


def _gaussian(kind: str) -> Callable[..., Any]:
    return lambda *given, **options: hmm.GaussianHMM(*given, kind, covars_prior=0, **options)


EMISSIONS = {
    "Normal": Emission(
        lambda rng, k: (np.linspace(-1, 1, k) * k**0.5, rng.uniform(0.7, 1.3, k)),
        lambda d, loc, scale: d.Normal(loc, scale),
        lambda normal: normal.loc,
        lambda x, loc, scale: jax.scipy.stats.norm.logpdf(x[..., None], loc, scale),
        _loc_and_scale,
        lambda loc, scale: (_gaussian("diag"), {"means_": loc[:, None], "covars_": scale[:, None] ** 2}),
    ),
    "Categorical": Emission(
        lambda rng, k: (rng.dirichlet(np.ones(SYMBOLS), k),),
        lambda d, probs: d.Categorical(probs=probs),
        lambda categorical: categorical.probs,
        lambda x, probs: jnp.log(probs / probs.sum(-1, keepdims=True)).T[x],
        lambda x, weights: (jax.ops.segment_sum(weights, x, SYMBOLS).T,),
        lambda probs: (hmm.CategoricalHMM, {"emissionprob_": probs}),
    ),
    "Poisson": Emission(
        lambda rng, k: (rng.uniform(1, 20, k),),
        lambda d, rate: d.Poisson(rate),
        lambda poisson: poisson.rate,
        lambda x, rate: jfd.Poisson(rate).log_prob(x[..., None]),
        lambda x, weights: (x @ weights,),
        lambda rate: (hmm.PoissonHMM, {"lambdas_": rate[:, None]}),
    ),
    "MultivariateNormal": Emission(
        lambda rng, k: (
            rng.normal(size=(k, FEATURES)),
            np.eye(FEATURES) + np.tril(rng.uniform(-0.3, 0.3, (k, FEATURES, FEATURES))),
        ),
        lambda d, loc, factor: d.MultivariateNormalTriL(loc, factor),
        lambda normal: normal.loc,
        lambda x, loc, factor: jfd.MultivariateNormalTriL(loc, factor).log_prob(x[..., None, :]),
        _loc_and_factor,
        lambda loc, factor: (_gaussian("full"), {"means_": loc, "covars_": factor @ factor.mT}),
        (FEATURES,),
    ),
}
