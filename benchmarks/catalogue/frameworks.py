"""Each framework's arrays, gradient and compiler, which both sides of a job use."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import tensorflow as tf
import torch

from benchmarks.catalogue import libraries
from benchmarks.catalogue.libraries import Library

jax.config.update("jax_enable_x64", True)
Function = Callable[..., Any]


class Framework(NamedTuple):
    backend: str
    peers: list[Library]
    gradient: Callable[[Function], Function] | None = None
    """Of the sum of `function(parameters, x)`, in a dict of parameters."""
    compile: Callable[[Function], Function] | None = None
    seed: Any = None
    """One that compiled code takes as an argument, for every side."""


def _torch_gradient(function: Function) -> Function:
    def gradient(parameters: dict[str, Any], x: Any) -> Any:
        leaves = {name: value.detach().requires_grad_() for name, value in parameters.items()}
        return dict(zip(leaves, torch.autograd.grad(function(leaves, x).sum(), list(leaves.values())), strict=True))

    return gradient


def _tensorflow_gradient(function: Function) -> Function:
    def gradient(parameters: dict[str, Any], x: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(parameters)
            total = tf.reduce_sum(function(parameters, x))
        return tape.gradient(total, parameters)

    return gradient


FRAMEWORKS = [
    Framework("numpy", [libraries.SciPy(), libraries.Generator()]),
    Framework("torch", [libraries.Torch()], _torch_gradient),
    Framework(
        "jax",
        [libraries.NumPyro(), libraries.Distrax()],
        lambda function: jax.grad(lambda parameters, x: function(parameters, x).sum()),
        jax.jit,
        jax.random.key(0),
    ),
    Framework(
        "tfp",
        [libraries.TFP()],
        _tensorflow_gradient,
        lambda function: tf.function(function, jit_compile=True, autograph=False),
        tf.constant(np.array([0, 1], np.int32)),
    ),
]
