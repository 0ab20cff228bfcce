"""Timing our code beside its peers, after checking that they give the same answer."""

import ctypes
import re
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import probabstract as pa
from probabstract.runtime import trees

Call = Callable[[], Any]
LARGE = 1e-3
"""Seconds. A call that takes longer has its memory measured, and is given time for the last side's threads to rest."""
REST = 0.13
"""OpenBLAS's threads spin for about a tenth of a second after their last task."""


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
    group: str = field(kw_only=True)
    """The line of the summary that it counts towards."""
    seconds: float = 0.4
    """For each side."""
    rounds: int = 3
    """The sides take turns, so that a slow spell of the machine falls on all of them. A near tie needs more."""


class Result(NamedTuple):
    group: str
    job: str
    backend: str
    peer: str
    seconds: float
    peer_seconds: float
    first_seconds: float
    peer_first_seconds: float
    megabytes: float
    peer_megabytes: float

    @property
    def speed_up(self) -> float:
        return self.peer_seconds / self.seconds


class Side:
    def __init__(self, job: Job, call: Call, settings: dict[str, str]) -> None:
        self.call, self.settings, self.times = call, settings, []
        with pa.using(**settings):
            self.first = _seconds(call)
            self.answer = job.answer([pa.to_numpy(leaf) for leaf in trees.flatten(call())[0]])

    def time(self, seconds: float) -> None:
        with pa.using(**self.settings):
            times = [_seconds(self.call)]
            if times[0] > LARGE:
                time.sleep(REST)
                times = times if times[0] > seconds else []
            while sum(times) < seconds:
                times.append(_seconds(self.call))
        self.times += times

    @property
    def median(self) -> float:
        return statistics.median(self.times)

    def megabytes(self) -> float:
        """How far one call raises the process's resident memory, on Linux."""
        ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
        before = _peak_kilobytes()
        with pa.using(**self.settings):
            _seconds(self.call)
        return (_peak_kilobytes() - before) / 1024


def _peak_kilobytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _wait(result: Any) -> None:
    """For work that a framework has only queued."""
    if hasattr(result, "block_until_ready"):
        result.block_until_ready()
    elif getattr(result, "is_cuda", False):
        result.reshape(-1)[:1].cpu()
    elif isinstance(result, (tuple, list, dict, trees.Node)):
        for leaf in trees.flatten(result)[0]:
            _wait(leaf)


def _seconds(call: Call) -> float:
    start = time.perf_counter()
    _wait(call())
    return time.perf_counter() - start


def _agree(ours: Any, theirs: Any, tolerance: float) -> bool:
    scale = np.abs(np.nan_to_num(ours, posinf=0, neginf=0)).max()
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, 0, tolerance * scale)


def run(job: Job) -> list[Result]:
    """A result for each of our backends. A peer that fails, or gives another answer, is set aside and named."""
    peers = {}
    for name, call in job.peers.items():
        try:
            peers[name] = Side(job, call, {})
        except NotImplementedError:
            continue
        except Exception as error:
            print(f"set aside: {job.name}: {name} raises {type(error).__name__}")
    ours = {name: Side(job, call, {"backend": name, "dtype": job.dtype}) for name, call in job.ours.items() if peers}
    for name, theirs in list(peers.items()):
        if not all(_agree(side.answer, theirs.answer, job.tolerance) for side in ours.values()):
            print(f"set aside: {job.name}: {name} gives another answer")
            del peers[name]
    if not peers:
        return []
    for _ in range(job.rounds):
        for side in [*peers.values(), *ours.values()]:
            side.time(job.seconds / job.rounds)
        least = min(side.median for side in peers.values())
        peers = {name: side for name, side in peers.items() if side.median < 2 * least}
    peer = min(peers, key=lambda name: peers[name].median)
    theirs = peers[peer]
    their_memory = theirs.megabytes() if theirs.median > LARGE else np.nan
    return [
        Result(
            *(job.group, job.name, backend, peer),
            *(side.median, theirs.median, side.first, theirs.first),
            *(side.megabytes() if theirs.median > LARGE else np.nan, their_memory),
        )
        for backend, side in ours.items()
    ]
