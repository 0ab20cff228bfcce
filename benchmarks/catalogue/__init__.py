"""Every family and bijector of the conformance table that a peer shares, beside each framework's own libraries.

A job builds the object and calls one method. There are thousands, so a run takes a seeded random sample of them.
"""

import itertools
import random
from collections.abc import Iterator
from functools import partial

from benchmarks.catalogue.frameworks import FRAMEWORKS
from benchmarks.catalogue.subjects import bijectors, subjects
from benchmarks.catalogue.tasks import TASKS, job
from benchmarks.harness import Job

SIZES = (10, 10_000, 1_000_000)
UNEVEN = (1_009, 30_011, 500_009)
"""Primes, which no number of threads divides."""
DTYPES = ("float32", "float64")


def lots(only: str, seed: int) -> Iterator[Iterator[Job]]:
    """For each framework, mode and size, and for draws, bijectors and likelihoods, every job in a random order."""
    for framework in FRAMEWORKS:
        kinds = [("eager", TASKS, size) for size in SIZES] + [("a million draws", ["sample"], SIZES[-1])]
        kinds += [("compiled", TASKS, size) for size in SIZES if framework.compile]
        kinds += [("eager bijectors", ["forward"], *SIZES)]
        modes = ["eager", "compiled"] if framework.compile else ["eager"]
        kinds += [(f"shared parameters, {mode}", ["log_prob", "gradient"], *UNEVEN) for mode in modes]
        for group, tasks, *sizes in kinds:
            choices = list(itertools.product(bijectors() if "bijectors" in group else subjects(), tasks, sizes, DTYPES))
            random.Random(f"{seed} {framework.backend} {group} {sizes[0]}").shuffle(choices)
            yield filter(None, map(partial(job, framework, group, only), choices))
