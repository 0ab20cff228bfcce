"""Training steps of a network with a Normal for its output, beside the same network with the loss written by hand.

Keras has one framework for each process, so run this once for each PROBABSTRACT_BACKEND of tfp, jax and torch.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.harness import Call, Job
from probabstract import distributions, layers, ops
from probabstract.layers.keras_backend import keras

STEPS = 200
BACKEND = keras.backend.backend().replace("tensorflow", "tfp")


def by_hand(y: Any, outputs: Any) -> Any:
    scale = keras.ops.softplus(outputs[:, 1:])
    return 0.5 * keras.ops.square((y - outputs[:, :1]) / scale) + keras.ops.log(scale) + 0.5 * math.log(2 * math.pi)


def training(library: Any, stack: Any, head: list[Any], loss: Any, width: int, batch: int, at_once: int) -> Call:
    """Every side starts from the same weights, so their losses must stay equal."""
    dense = [library.layers.Dense(*sizes) for sizes in [(width, "tanh"), (width, "tanh"), (2,)]]
    model, generator = stack([library.Input((1,)), *dense, *head]), np.random.default_rng(0)
    model.set_weights([generator.normal(0, width**-0.5, weights.shape) for weights in model.get_weights()])
    model.compile(library.optimizers.Adam(1e-3), loss, steps_per_execution=at_once)
    x = generator.normal(size=(STEPS * batch, 1)).astype("float32")
    y = np.sin(x) + 0.3 * x * generator.normal(size=x.shape).astype("float32")
    return lambda: np.array(model.fit(x, y, batch_size=batch, shuffle=False, verbose=0).history["loss"])


def ours(*sizes: int) -> Call:
    head = layers.DistributionLambda(lambda t: distributions.Normal(t[:, :1], ops.softplus(t[:, 1:])))
    return training(keras, layers.Sequential, [head], layers.negative_log_likelihood, *sizes)


def by_tfp(*sizes: int) -> Call:
    import tensorflow as tf
    import tensorflow_probability as tfp
    import tf_keras

    head = tfp.layers.DistributionLambda(lambda t: tfp.distributions.Normal(t[:, :1], tf.nn.softplus(t[:, 1:])))
    return training(tf_keras, tf_keras.Sequential, [head], lambda y, d: -d.log_prob(y), *sizes)


def jobs() -> Iterator[Job]:
    for width, batch in [(10, 32), (256, 256)]:
        title, sizes = f"{STEPS} steps of fit, {width} units a layer, batches of {batch}", (width, batch, 1)
        contests = [(title, sizes, "a loss written by hand", training(keras, keras.Sequential, [], by_hand, *sizes))]
        if BACKEND == "tfp":  # many steps for each call leave out most of the two Kerases' own loops
            contests += [
                (
                    f"{title}, {count} for each call",
                    (width, batch, count),
                    "TFP on tf-keras",
                    by_tfp(width, batch, count),
                )
                for count in (1, 50)
            ]
        for name, sizes, peer, call in contests:
            yield Job(
                name,
                {BACKEND: ours(*sizes)},
                {peer: call},
                tolerance=1e-3,
                dtype="float32",
                group=f"Layers beside {peer}",
                seconds=3.0,  # on TensorFlow, either side takes nearly twice as long in some calls as in the rest
            )
