"""Building a gamma-like or beta-like family and scoring float32 data, beside the peer on the same framework."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import jax
import numpy as np
import numpyro.distributions as numpyro
import tensorflow as tf
import tensorflow_probability as tfp
import torch
from scipy import stats

from benchmarks.harness import Job
from probabstract import distributions

FAMILIES = {
    "Gamma": ((2.5, 1.5), lambda x, a, rate: stats.gamma.logpdf(x, a, scale=1 / rate)),
    "Beta": ((2.5, 1.5), stats.beta.logpdf),
    "StudentT": ((4.5, 0.5, 1.5), stats.t.logpdf),
}
PEERS = {
    "jax": ("NumPyro", numpyro, jax.numpy.asarray),
    "tfp": ("TFP", tfp.distributions, tf.constant),
    "torch": ("torch", torch.distributions, torch.as_tensor),
}


def log_prob(module: object, family: str, x: object, *parameters: object) -> object:
    return getattr(module, family)(*parameters).log_prob(x)


def jobs() -> Iterator[Job]:
    for (family, (parameters, from_scipy)), count in product(FAMILIES.items(), (100, 1_000_000)):
        x = np.random.default_rng(0).uniform(0.01, 0.99, count)
        arrays = [np.asarray(value, "float32") for value in (x, *parameters)]
        job = partial(Job, f"{family}.log_prob, {count:,}", tolerance=1e-5, dtype="float32")
        yield job({"numpy": partial(log_prob, distributions, family, *arrays)}, {"SciPy": partial(from_scipy, *arrays)})
        for backend, (peer, module, convert) in PEERS.items():
            natives = [convert(array) for array in arrays]
            ours, theirs = (partial(log_prob, one, family, *natives) for one in (distributions, module))
            yield job({backend: ours}, {peer: theirs})
