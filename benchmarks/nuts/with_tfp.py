"""`windowed_adaptive_nuts` under XLA, which is TFP's NUTS with its tuning built in."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp

from benchmarks.nuts.shared import WIDE, Draws, Size, model_and_data, with_school_effects

d, ZERO = tfp.distributions, np.float64(0)


def eight_schools(sigma: np.ndarray) -> Iterator[Any]:
    offsets = yield d.Normal(np.zeros(len(sigma)), 1, name="theta_trans")
    mu = yield d.Normal(ZERO, 5, name="mu")
    tau = yield d.HalfCauchy(ZERO, 5, name="tau")
    yield d.Normal(mu + tau * offsets, sigma, name="y")


def kid_scores(design: np.ndarray) -> Iterator[Any]:
    beta = yield d.Normal(np.zeros(design.shape[1]), WIDE, name="beta")
    sigma = yield d.HalfCauchy(ZERO, 2.5, name="sigma")
    yield d.Normal(tf.linalg.matvec(design, beta), sigma, name="y")


def autoregression(lags: np.ndarray) -> Iterator[Any]:
    alpha = yield d.Normal(ZERO, 10, name="alpha")
    beta = yield d.Normal(np.zeros(lags.shape[1]), 10, name="beta")
    sigma = yield d.HalfCauchy(ZERO, 2.5, name="sigma")
    yield d.Normal(alpha + tf.linalg.matvec(lags, beta), sigma, name="y")


def prepare() -> None:
    tf.function(tf.exp, jit_compile=True)(tf.zeros(()))
    assert tfp.experimental.mcmc


def sample(posterior: dict[str, Any], size: Size) -> Draws:
    name, data = model_and_data(posterior)
    given, y = data[::-1] if name == "eight_schools" else data
    model = d.JointDistributionCoroutineAutoBatched(lambda: globals()[name](given))

    @tf.function(jit_compile=True, autograph=False)
    def run() -> Any:
        return tfp.experimental.mcmc.windowed_adaptive_nuts(size.draws, model, n_chains=size.chains, seed=(0, 0), y=y)[
            0
        ]

    return with_school_effects({name: x.numpy().swapaxes(0, 1) for name, x in run()._asdict().items()})
