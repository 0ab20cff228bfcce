"""Densities over vectors and KL divergences, built and called eagerly, beside torch.distributions."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import distributions as theirs

import probabstract as pa
from benchmarks.harness import Job
from probabstract import distributions as ours


def _job(name: str, our_call: Callable[..., Any], their_call: Callable[..., Any], *arrays: np.ndarray) -> Job:
    def on(backend: str) -> Callable[[], Any]:
        with pa.using(backend=backend):
            return partial(our_call, *[pa.ops.asarray(x) for x in arrays])

    peer = partial(their_call, *[torch.as_tensor(x) for x in arrays])
    return Job(name, {backend: on(backend) for backend in ("numpy", "torch", "jax")}, {"torch.distributions": peer})


def _divergence(library: Any, family: str, *parameters: Any) -> Any:
    build = getattr(library, family)
    return library.kl_divergence(build(*parameters[:2]), build(*parameters[2:]))


def jobs() -> Iterator[Job]:
    rng = np.random.default_rng(0)

    def positive(*shape: int) -> np.ndarray:
        return rng.uniform(0.5, 2, shape)

    yield _job(
        "8 Gaussians in 10 dimensions at 10,000 points",
        lambda loc, tril, x: ours.MultivariateNormalTriL(loc, tril).log_prob(x),
        lambda loc, tril, x: theirs.MultivariateNormal(loc, scale_tril=tril).log_prob(x),
        positive(8, 10),
        np.tril(positive(8, 10, 10)),
        positive(10_000, 1, 10),
    )
    yield _job(
        "rank 10 in 2,000 dimensions at 100 points",
        lambda loc, diagonal, u, x: ours.MultivariateNormalDiagPlusLowRankCovariance(loc, diagonal, u).log_prob(x),
        lambda loc, diagonal, u, x: theirs.LowRankMultivariateNormal(loc, u, diagonal).log_prob(x),
        positive(2000),
        positive(2000),
        positive(2000, 10),
        positive(100, 2000),
    )
    yield _job(
        "Dirichlet of 20 shares at 10,000 points",
        lambda a, x: ours.Dirichlet(a).log_prob(x),
        lambda a, x: theirs.Dirichlet(a).log_prob(x),
        positive(20),
        rng.dirichlet(np.ones(20), 10_000),
    )
    for family in ("Normal", "Gamma"):
        yield _job(
            f"KL between 100,000 {family}s",
            partial(_divergence, ours, family),
            partial(_divergence, theirs, family),
            *positive(4, 100_000),
        )
