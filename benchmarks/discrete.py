"""Log masses of counts, and mixtures, beside torch.distributions and NumPyro."""

from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import numpyro.distributions as pyro
import torch

import probabstract as pa
from benchmarks.harness import Job
from probabstract import distributions

Build = Callable[[Any, Any], Any]


def _mixture(library: Any, loc: Any) -> Any:
    return library.MixtureSameFamily(library.Categorical(logits=0.1 * loc), library.Normal(loc, 1.0))


FAMILIES: dict[str, tuple[Build, Callable[[int], tuple[int, ...]]]] = {
    "Bernoulli": (lambda library, t: library.Bernoulli(logits=t), lambda count: (count,)),
    "Binomial": (lambda library, t: library.Binomial(30, logits=t), lambda count: (count,)),
    "Categorical": (lambda library, t: library.Categorical(logits=t), lambda count: (count, 8)),
    "Multinomial": (lambda library, t: library.Multinomial(30, logits=t), lambda count: (count, 8)),
    "MixtureSameFamily": (_mixture, lambda count: (8,)),
}


def _job(name: str, count: int) -> Job:
    build, shape = FAMILIES[name]
    t = np.random.default_rng(0).normal(size=shape(count)).astype("float32")
    instance = build(distributions, t)
    x = instance.sample(() if instance.batch_shape else count, seed=0)
    on_jax, on_torch = [jax.numpy.asarray(one) for one in (t, x)], [torch.as_tensor(one) for one in (t, x)]
    as_floats = [on_torch[0], on_torch[1].float()]

    def ours(t: Any, x: Any) -> Any:
        return build(distributions, t).log_prob(x)

    compiled, theirs = pa.jit(ours), jax.jit(lambda t, x: build(pyro, t).log_prob(x))
    return Job(
        f"{name}.log_prob, {count:,}",
        {"numpy": lambda: ours(t, x), "torch": lambda: ours(*on_torch), "jax": lambda: compiled(*on_jax)},
        {
            "torch": lambda: build(torch.distributions, as_floats[0]).log_prob(as_floats[1]),
            "numpyro, jit": lambda: theirs(*on_jax),
        },
        tolerance=1e-4,
        dtype="float32",
    )


def jobs() -> Iterator[Job]:
    for name in FAMILIES:
        yield _job(name, 100_000)
