"""Refusing a dense covariance that cannot fit, before any of it is allocated."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from probabstract import ops
from probabstract.ops import Shape
from probabstract.plugin.bytecode import is_interpreted
from probabstract.runtime.placement import decide

MATRICES = 4
"""The covariance, its factor and the work of building them. A gradient can take more."""
LARGEST_ACCELERATOR = 300e9
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class TooLargeError(MemoryError, ValueError):
    """An exact process on this many points would not fit in memory."""


@cache
def host_memory() -> float:
    """In bytes: the machine's, or a container's share of it."""
    limits = [LARGEST_ACCELERATOR * 100]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def check_memory(title: str, batch: Shape, count: int) -> None:
    if is_interpreted() or not all(isinstance(length, int) for length in (*batch, count)):
        return
    needed = MATRICES * math.prod(batch) * count**2 * ops.finfo(0.0).bits / 8
    if needed < 1e8:
        return
    on_host = (decide([]).device or "cpu").startswith("cpu")
    limit = host_memory() if on_host else LARGEST_ACCELERATOR
    if needed > limit:
        copies = f" in each of a batch of {batch}" if batch else ""
        raise TooLargeError(
            f"{title}: the exact covariance of {count:,} points{copies} needs about {needed / 1e9:,.1f} GB of memory, "
            f"and there is at most {limit / 1e9:,.1f} GB. Use SparseGaussianProcess, or VariationalGaussianProcess on "
            "minibatches. In one dimension, Matérn kernels and their sums have an exact O(n) solver, "
            'solver="state_space". For predictions, mean() and stddev() need no such matrix.'
        )
