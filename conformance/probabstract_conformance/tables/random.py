"""Random bits, keys and the standard samplers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from probabstract import ops, random
from probabstract.ops import Array
from probabstract_conformance.builders import LEVELS, with_portable
from probabstract_conformance.rows import Draws, Row


def signed(*words: int) -> np.ndarray:
    return np.array(words, np.uint32).view(np.int32)


# The third known-answer vector for Threefry-2x32-20 that D. E. Shaw Research publishes with Random123.
KEY, COUNTER, ANSWER = signed(0x13198A2E, 0x03707344), signed(0x243F6A88, 0x85A308D3), signed(0xC4923A9C, 0x483DF7A0)
BLOCK = {"k0": KEY[0], "k1": KEY[1], "c0": COUNTER[:1], "c1": COUNTER[1]}
HIGH, LOW = 0xC4923A9C >> 1, 0x483DF7A0 >> 1


def of_block(routine: Callable[..., Array], k0: Array, k1: Array, c0: Array, c1: Array) -> Array:
    return routine(k0, k1, c0, c1, dtype=ops.dtype_of(ops.zeros((), like=c0)))


def first_multiples(until_accepted: Callable[..., Array], k0: Array, k1: Array, size: Array, **_: Array) -> Array:
    """For each size but 0, its first multiple above 5."""
    return until_accepted(
        k0, k1, ops.greater(size, 0), ops.arange(3, dtype="int32", like=k0), size, propose=_multiple_above_five
    )


def _multiple_above_five(attempt: Array, k0: Array, k1: Array, elements: Array, size: Array) -> Array:
    multiple = ops.multiply(attempt, size)
    return ops.where(multiple > 5, multiple, ops.nan)


def draws(
    sampler: Callable[..., Array], oracle: Callable[..., Any], quick: bool = False, **parameters: list[float]
) -> Draws:
    batch = np.broadcast_shapes(*map(np.shape, parameters.values()), (1,))

    def shares(**given: Any) -> dict[str, Any]:
        edges = oracle(*given.values()).ppf(np.array(LEVELS)[:, None])
        return {"edges": edges, "cdf": oracle(*given.values()).cdf(edges)}

    def function(key: random.Key, count: int, **given: Array) -> Array:
        return sampler(key, *[given[name] for name in parameters], (count, *batch))

    varied = [name for name in parameters if name == "concentration"]
    return Draws(f"random.{sampler.__name__}", function, parameters, shares, gradients=varied, quick=quick)


ROWS = [
    *with_portable(
        "threefry",
        Row(
            "threefry",
            lambda threefry, k0, k1, c0, c1: ops.concat(threefry(k0, k1, c0, c1)),
            BLOCK,
            lambda **_: ANSWER,
            quick=True,
        ),
    ),
    *with_portable(
        "uniform_at", Row("uniform_at", of_block, BLOCK, lambda **_: [(HIGH * 2**31 + LOW + 0.5) / 2**62], quick=True)
    ),
    *with_portable(
        "normal_at",
        Row(
            "normal_at",
            of_block,
            BLOCK,
            lambda **_: [np.sqrt(-2 * np.log((HIGH + 0.5) / 2**31)) * np.sin((0x483DF7A0 + 0.5) * np.pi / 2**32)],
        ),
    ),
    *with_portable(
        "until_accepted",
        Row(
            "until_accepted",
            first_multiples,
            {**BLOCK, "size": [2.0, 7.0, 0.0]},
            lambda **_: [6.0, 7.0, 0.0],
            compiles=False,
        ),
    ),
    *with_portable(
        "walk_up",
        Row(
            "walk_up",
            lambda walk_up, u, mass, top, fall: walk_up(u, mass, top, fall, ops.greater(u, 0)),
            {"u": np.array(LEVELS)[:, None], "mass": [np.exp(-3), 0.5**12], "top": [3.0, 12.0], "fall": [0.0, 1.0]},
            lambda u, **_: np.hstack([stats.poisson.ppf(u, 3), stats.binom.ppf(u, 12, 0.5)]),
        ),
    ),
    draws(random.uniform, stats.uniform, quick=True),
    draws(random.normal, stats.norm),
    draws(random.exponential, stats.expon),
    draws(random.log_gamma, stats.loggamma, quick=True, concentration=[0.01, 0.7, 1.0, 2.5, 3e4]),
    draws(random.poisson, stats.poisson, rate=[0.02, 3.0, 9.9, 10.0, 47.0, 3e4]),
    draws(
        random.binomial,
        stats.binom,
        total_count=[1.0, 12.0, 20.0, 400.0, 1e6, 1e5],
        probs=[0.3, 0.9, 0.5, 0.8, 2e-6, 0.4],
    ),
    *[
        Draws(
            f"random.categorical, {case}",
            lambda key, count, probs: random.categorical(key, probs, (count, 2)),
            {"probs": probs},
            lambda probs: {
                "edges": np.broadcast_to(np.arange(4)[:, None], (4, 2)),
                "cdf": np.broadcast_to(np.cumsum(probs, -1) / probs.sum(-1, keepdims=True), (2, 4)).T,
            },
        )
        for case, probs in {
            "one table": [0.0, 3.0, 0.0, 1.0],
            "a batch": [[0.0, 3.0, 0.0, 1.0], [0.2, 0.3, 0.5, 0.0]],
        }.items()
    ],
    Draws(
        "random.split and fold_in",
        lambda key, count: ops.stack(
            [random.uniform(child, count) for child in (*random.split(key), random.fold_in(key, 7))], -1
        ),
        {},
        lambda: dict.fromkeys(("edges", "cdf"), np.broadcast_to(np.array(LEVELS)[:, None], (5, 3))),
    ),
]
