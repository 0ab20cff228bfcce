"""Training steps of a network with a Normal for its output, beside the same network with the loss written by hand.

Keras has one framework for each process, so run this once for each PROBABSTRACT_BACKEND of tfp, jax and torch.
"""

import math
from collections.abc import Iterator
from itertools import product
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


def feed(x: np.ndarray, y: np.ndarray, batch: int) -> dict[str, Any]:
    """The arguments of `fit` that give it these batches.

    On TensorFlow, both Kerases would make arrays a dataset that tunes itself. The end of a `fit` then often waits for
    the tuning thread to wake, which can take as long again as the steps did. So there all sides get an untuned one.
    """
    if BACKEND != "tfp":
        return {"x": x, "y": y, "batch_size": batch}
    import tensorflow as tf

    options = tf.data.Options()
    options.autotune.enabled = False
    batches = tf.data.Dataset.from_tensor_slices((x, y)).batch(batch, drop_remainder=len(x) % batch == 0)
    return {"x": batches.cache().with_options(options)}


def training(
    library: Any, stack: Any, head: list[Any], loss: Any, width: int, batch: int, at_once: int, missing: int
) -> Call:
    """Every side starts from the same weights, so their losses must stay equal.

    If examples are `missing` from the last batch, TensorFlow's graph does not know the size of any.
    """
    dense = [library.layers.Dense(*sizes) for sizes in [(width, "tanh"), (width, "tanh"), (2,)]]
    model, generator = stack([library.Input((1,)), *dense, *head]), np.random.default_rng(0)
    model.set_weights([generator.normal(0, width**-0.5, weights.shape) for weights in model.get_weights()])
    model.compile(library.optimizers.Adam(1e-3), loss, steps_per_execution=at_once)
    x = generator.normal(size=(STEPS * batch - missing, 1)).astype("float32")
    y = np.sin(x) + 0.3 * x * generator.normal(size=x.shape).astype("float32")
    data = feed(x, y, batch)
    return lambda: np.array(model.fit(**data, shuffle=False, verbose=0).history["loss"])


def ours(*sizes: int) -> Call:
    head = layers.DistributionLambda(lambda t: distributions.Normal(t[:, :1], ops.softplus(t[:, 1:])))
    return training(keras, layers.Sequential, [head], layers.negative_log_likelihood, *sizes)


def by_tfp(*sizes: int) -> Call:
    import tensorflow as tf
    import tensorflow_probability as tfp
    import tf_keras

    head = tfp.layers.DistributionLambda(lambda t: tfp.distributions.Normal(t[:, :1], tf.nn.softplus(t[:, 1:])))
    return training(tf_keras, tf_keras.Sequential, [head], lambda y, d: -d.log_prob(y), *sizes)


def in_plain_keras(*sizes: int) -> Call:
    return training(keras, keras.Sequential, [], by_hand, *sizes)


def jobs() -> Iterator[Job]:
    peers = {"a loss written by hand": in_plain_keras} | ({"TFP on tf-keras": by_tfp} if BACKEND == "tfp" else {})
    # Many steps for each call leave out most of Keras's own loop, where there is a graph to put them in.
    loops = {"torch": [(1, 0)], "jax": [(1, 0), (50, 0)], "tfp": [*product((1, 50), (0, 5))]}[BACKEND]
    for (width, batch), (at_once, missing), (peer, theirs) in product([(10, 32), (256, 256)], loops, peers.items()):
        sizes, last = (width, batch, at_once, missing), " but the last" if missing else ""
        yield Job(
            f"{STEPS} steps of fit, {width} units a layer, batches of {batch}{last}, {at_once} for each call",
            {BACKEND: ours(*sizes)},
            {peer: theirs(*sizes)},
            tolerance=1e-3,
            dtype="float32",
            group=f"Layers beside {peer}",
            seconds=3.0,
        )
