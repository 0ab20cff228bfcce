"""Densities and draws of scalar families, compiled by JAX, beside NumPyro's and TFP's."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import numpyro.distributions as numpyro
from tensorflow_probability.substrates import jax as tfp

from benchmarks.harness import Call, Job
from probabstract import distributions

COUNT = 200_000
FAMILIES = {
    "Laplace": {"loc": 0.3, "scale": 2.0},
    "Gumbel": {"loc": 0.3, "scale": 2.0},
    "LogNormal": {"loc": 0.3, "scale": 2.0},
    "Weibull": {"concentration": 1.5, "scale": 2.0},
    "TruncatedNormal": {"loc": 0.3, "scale": 2.0, "low": -1.0, "high": 4.0},
}


def _job(name: str, task: str, use: Callable[[Any, Any], Any], argument: Any, **options: Any) -> Job:
    parameters = {key: jax.numpy.asarray(value) for key, value in FAMILIES[name].items()}

    def call(library: Any) -> Call:
        compiled = jax.jit(lambda given, argument: use(getattr(library, name)(**given), argument))
        return lambda: compiled(parameters, argument)

    peers = {"numpyro": call(numpyro), "tfp": call(tfp.distributions)}
    return Job(f"{name}.{task}", {"jax": call(distributions)}, peers, **options)


def _draw(distribution: Any, key: Any) -> Any:
    if isinstance(distribution, numpyro.Distribution):
        return distribution.sample(key, (COUNT,))
    return distribution.sample(COUNT, seed=key)


def jobs() -> Iterator[Job]:
    jax.config.update("jax_enable_x64", True)
    x = jax.numpy.linspace(0.01, 3.9, COUNT)
    for name in FAMILIES:
        yield _job(name, "log_prob", lambda distribution, x: distribution.log_prob(x), x)
        yield _job(
            name,
            "sample",
            _draw,
            jax.random.key(0),
            answer=lambda draws: np.quantile(draws[0], [0.25, 0.75]),
            tolerance=0.03,
        )
