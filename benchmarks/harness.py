"""Timing our code beside its peers, after checking that they give the same answer.

A benchmark module has a generator `jobs()`. `python -m benchmarks NAME [PART OF A JOB'S NAME]` runs it.
"""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import probabstract as pa
from probabstract.runtime import trees

Call = Callable[[], Any]
SECONDS_PER_SIDE = 0.4


@dataclass
class Job:
    """One computation, with our call on each backend and each peer's. Each of ours is set against the fastest peer."""

    name: str
    ours: Mapping[str, Call]
    """By backend. Each is called with that backend selected."""
    peers: Mapping[str, Call]
    answer: Callable[[list[np.ndarray]], Any] = lambda leaves: np.concatenate([np.ravel(leaf) for leaf in leaves])
    """What must agree, from the arrays that a call returns."""
    tolerance: float = 1e-6
    dtype: str = "float64"


class Timing(NamedTuple):
    first: float
    median: float
    answer: Any


def _finished(call: Call) -> list[np.ndarray]:
    """Reading the results waits for work that a framework has only queued."""
    leaves = trees.flatten(call())[0]
    return [seen if (seen := pa.ops.peek(leaf)) is not None else pa.to_numpy(leaf) for leaf in leaves]


def _seconds(call: Call) -> float:
    start = time.perf_counter()
    _finished(call)
    return time.perf_counter() - start


def measure(job: Job, call: Call) -> Timing:
    time.sleep(0.1)  # the last side's thread pool spins for a while, and would hold a core
    first = _seconds(call)
    answer = job.answer(_finished(call))
    times = [_seconds(call)]
    while len(times) < 3 or sum(times) < SECONDS_PER_SIDE:
        times.append(_seconds(call))
    return Timing(first, statistics.median(times), answer)


def run(job: Job) -> list[dict[str, Any]]:
    """One row of results for each of our backends."""
    peers = {name: measure(job, call) for name, call in job.peers.items()}
    fastest = min(peers, key=lambda name: peers[name].median)
    rows = []
    for backend, call in job.ours.items():
        with pa.using(backend=backend, dtype=job.dtype):
            ours = measure(job, call)
        for name, theirs in peers.items():
            slack = job.tolerance * np.abs(theirs.answer).max()
            np.testing.assert_allclose(
                ours.answer, theirs.answer, 0, slack, err_msg=f"{job.name}: {backend} and {name}"
            )
        times = {"first": ours.first, "ours": ours.median, "theirs": peers[fastest].median}
        rows.append({"job": job.name, "backend": backend, "peer": fastest, **times})
    return rows
