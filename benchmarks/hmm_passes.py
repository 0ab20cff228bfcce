"""The passes along a chain against each other: parallel in time against sequential, and long against short."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import probabstract as pa
from benchmarks.harness import Call, Job
from probabstract.hmm.chain import hmm_forward

BACKENDS = ("numpy", "jax", "torch", "tfp")


def portable(backend: str, states: int, parallel: bool) -> Call:
    """The core's recursion, which is what runs wherever the host loops cannot."""
    even, scores = np.full((1, states, states), 1 / states), np.random.default_rng(0).normal(size=(states, 5000))
    with pa.using(backend=backend):
        arrays = [pa.ops.asarray(x) for x in (even[0, 0], even, scores)]
    return partial(pa.jit(partial(hmm_forward.portable, logs=(False, False, True), parallel=parallel)), *arrays)


def gradient(loc: Any, x: Any) -> Any:
    def score(loc: Any) -> Any:
        parts = [pa.distributions.Categorical(probs=np.ones(shape)) for shape in ((4,), (4, 4))]
        return pa.distributions.HiddenMarkovModel(*parts, pa.distributions.Normal(loc, 1.0)).log_prob(x)

    return pa.grad(score)(loc)


def jobs() -> Iterator[Job]:
    for states in (2, 4, 8, 16, 32):
        for backend in BACKENDS:
            sides = {backend: portable(backend, states, True)}, {"sequential": portable(backend, states, False)}
            yield Job(f"parallel in time, {states} states", *sides, group="Parallel in time")
    for backend in BACKENDS:
        with pa.using(backend=backend):
            loc, x = pa.ops.arange(4.0), pa.ops.asarray(np.random.default_rng(0).normal(size=(10, 100_000)))
        whole = partial(gradient, loc, pa.ops.reshape(x, -1))
        pieces = partial(lambda loc, rows: sum(gradient(loc, row) for row in rows), loc, pa.ops.unstack(x))
        yield Job(
            "gradient over a million steps", {backend: whole}, {"ten times 100,000": pieces}, group="Linear in length"
        )
