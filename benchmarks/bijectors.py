"""Transformed densities and maps onto constrained sets, compiled and eager."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import torch
from numpyro import distributions as numpyro
from tensorflow_probability.substrates import jax as tfp

import probabstract as pa
from benchmarks.harness import Job
from probabstract import bijectors, distributions

jax.config.update("jax_enable_x64", True)


def ours(y: Any, loc: Any) -> Any:
    chain = bijectors.Chain([bijectors.Shift(7.0), bijectors.Scale(4.7), bijectors.Exp()])
    return chain(distributions.Normal(loc, 1.0)).log_prob(y)


def by_tfp(y: Any, loc: Any) -> Any:
    b, one = tfp.bijectors, np.float64(1)
    return b.Chain([b.Shift(7 * one), b.Scale(4.7 * one), b.Exp()])(tfp.distributions.Normal(loc, one)).log_prob(y)


def by_steps(library: Any) -> Callable[[Any, Any], Any]:
    steps = [library.transforms.ExpTransform(), library.transforms.AffineTransform(7.0, 4.7)]
    return lambda y, loc: library.TransformedDistribution(library.Normal(loc, 1.0), steps).log_prob(y)


def densities(count: int) -> Iterator[Job]:
    data = 7 + np.random.default_rng(0).lognormal(size=count), np.array(0.3)
    on_jax, on_torch = [jax.numpy.asarray(x) for x in data], [torch.as_tensor(x) for x in data]
    eager = {"numpy": lambda: ours(*data), "jax": lambda: ours(*on_jax), "torch": lambda: ours(*on_torch)}
    peers = {
        "tfp": lambda: by_tfp(*on_jax),
        "numpyro": lambda: by_steps(numpyro)(*on_jax),
        "torch": lambda: by_steps(torch.distributions)(*on_torch),
    }
    yield Job(f"shifted log-normal at {count} points, eager", eager, peers)
    compiled = [jax.jit(function) for function in (ours, by_tfp, by_steps(numpyro))]
    yield Job(
        f"shifted log-normal at {count} points, compiled",
        {"jax": lambda: compiled[0](*on_jax)},
        {"tfp": lambda: compiled[1](*on_jax), "numpyro": lambda: compiled[2](*on_jax)},
    )


def stick_breaking() -> Job:
    x = jax.numpy.asarray(np.random.default_rng(0).normal(size=(10_000, 9)))
    theirs, stick = tfp.bijectors.IteratedSigmoidCentered(), numpyro.transforms.StickBreakingTransform()
    by_us = pa.jit(bijectors.IteratedSigmoidCentered().forward_and_log_det)
    first = jax.jit(lambda x: (theirs(x), theirs.forward_log_det_jacobian(x, 1)))
    second = jax.jit(lambda x: (stick(x), stick.log_abs_det_jacobian(x, stick(x))))
    peers = {"tfp": lambda: first(x), "numpyro": lambda: second(x)}
    return Job("10000 points onto the simplex, compiled", {"jax": lambda: by_us(x)}, peers)


def jobs() -> Iterator[Job]:
    yield from densities(100)
    yield from densities(1_000_000)
    yield stick_breaking()
