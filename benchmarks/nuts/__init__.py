"""Smallest bulk ESS per second beside other libraries' NUTS, each at its defaults, with compilation included.

The folder has posteriors as `examples/posteriors.py` reads them. Each side has a process of its own, which imports its
library before the clock starts, and each peer has the model written in its own terms.
"""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Result
from benchmarks.nuts.contests import CONTESTS, compare


def results(folder: Path, only: str) -> Iterator[Result]:
    for backend in CONTESTS:
        yield from compare(backend, folder, only)
