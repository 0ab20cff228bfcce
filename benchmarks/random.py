"""A million float32 draws, beside each framework's own generator."""

from collections.abc import Iterator
from functools import partial

import jax
import numpy as np
import numpyro.distributions as numpyro
import tensorflow as tf
import tensorflow_probability as tfp
import torch

from benchmarks.harness import Call, Job
from probabstract import distributions

COUNT = 1_000_000
FAMILIES = {"Uniform": (0.0, 1.0), "Normal": (0.0, 1.0), "Gamma": (2.5, 1.0), "Poisson": (20.0,)}


def peers(family: str, parameters: tuple[float, ...]) -> dict[str, dict[str, Call]]:
    """For each of our backends, the peer on the same framework."""
    generator, key = np.random.default_rng(0), jax.random.key(0)
    from_numpy = {
        "Uniform": partial(generator.random, dtype="float32"),
        "Normal": partial(generator.standard_normal, dtype="float32"),
        "Gamma": partial(generator.standard_gamma, parameters[0], dtype="float32"),
        "Poisson": partial(generator.poisson, parameters[0]),
    }
    from_numpyro = jax.jit(lambda key, *given: getattr(numpyro, family)(*given).sample(key, (COUNT,)))
    from_tfp = getattr(tfp.distributions, family)(*parameters)
    return {
        "numpy": {"NumPy": lambda: from_numpy[family](size=COUNT)},
        "jax": {"NumPyro, jit": lambda: from_numpyro(key, *map(np.float32, parameters))},
        "tfp": {
            "TFP": lambda: from_tfp.sample(COUNT),
            "TFP, XLA": partial(tf.function(from_tfp.sample, jit_compile=True), COUNT, [0, 1]),
        },
        "torch": {"torch": lambda: getattr(torch.distributions, family)(*parameters).sample((COUNT,))},
    }


def moments(leaves: list[np.ndarray]) -> list[float]:
    """The generators differ, so only the distribution of the draws can agree."""
    return [leaves[0].mean(dtype=float), leaves[0].std(dtype=float)]


def jobs() -> Iterator[Job]:
    for family, parameters in FAMILIES.items():
        ours = partial(getattr(distributions, family)(*parameters).sample, COUNT, seed=0)
        for backend, theirs in peers(family, parameters).items():
            yield Job(family, {backend: ours}, theirs, moments, tolerance=0.01, dtype="float32")
