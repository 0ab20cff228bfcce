"""Host loops over a batch that write into memory of the caller's choosing."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from probabstract.plugin import Shape
from probabstract.runtime.arrays import dtype_of
from probabstract_numpy import threads
from probabstract_numpy.memory import Layout, aligned_empty

Job = Callable[[], Any]
SIZE_PER_THREAD = 80_000
MOST_KEPT = 20_000
"""The largest batch whose table of members is kept for later calls."""
_do = np.errstate(all="ignore")(operator.call)


class BatchedLoop(NamedTuple):
    """A routine whose arguments have equally many batch axes, which broadcast."""

    event_ndims: Sequence[int]
    """For each argument. A call may leave out the last ones."""
    events: Callable[..., Sequence[Layout]]
    """The results for one member of the batch, from the dtype, each argument's event shape, and the options."""
    job: Callable[..., Job]
    """(results, arguments, members, **options), with flat batches. Member n reads row members[n, i] of argument i.

    The option `dtype` is added: the caller's, which the arrays may have been widened from. Each thread gets a job. All
    are prepared first, since passing the interpreter's lock between threads takes longer than preparing does.
    """
    narrow_from: float = math.inf
    """The size from which the kernel takes float32 as it is, which saves a copy and costs a second compilation."""
    cost: Callable[..., int] = lambda *shapes: max(map(math.prod, shapes))
    """The work for one member, from each argument's event shape, on the scale of `SIZE_PER_THREAD`."""
    together: int = 1
    """Threads get whole multiples of this many members."""
    instead: Callable[..., "BatchedLoop | None"] = lambda *_: None
    """From the results and then the arguments, a quicker loop for arrays of their shapes."""

    def layouts(self, dtype: Any, shapes: tuple[Shape, ...], **options: Any) -> list[Layout]:
        """Those of the results."""
        batch, _, events = _split(self.event_ndims, shapes)
        return [((*batch, *shape), kind) for shape, kind in self.events(dtype, *events, **options)]

    def fill(self, results: Sequence[np.ndarray], arguments: Sequence[np.ndarray], **options: Any) -> None:
        dtype, loop = dtype_of(arguments[0]), self.instead(*results, *arguments) or self
        if dtype == "float64" or max(x.size for x in arguments) >= self.narrow_from:
            return loop._run(results, arguments, dtype=dtype, **options)
        wide = [np.empty(x.shape) if x.dtype == dtype else x for x in results]
        loop._run(wide, [x.astype(float) for x in arguments], dtype=dtype, **options)
        with np.errstate(all="ignore"):
            for result, x in zip(results, wide, strict=True):
                result[...] = x

    def _run(self, results: Sequence[np.ndarray], arguments: Sequence[np.ndarray], **options: Any) -> None:
        batch, batches, events = _split(self.event_ndims, tuple([x.shape for x in arguments]))
        size, flat = math.prod(batch), []
        for x, own, event in zip(arguments, batches, events, strict=True):
            flat.append(np.ascontiguousarray(x).reshape(math.prod(own), *event))
            flat[-1].setflags(write=False)  # or Numba would compile again for each mix of the two kinds
        rows = [x.reshape(size, *x.shape[len(batch) :]) for x in results]
        members = (_kept_members if size <= MOST_KEPT else _members)(batch, batches)
        units, work = math.ceil(size / self.together), size * self.cost(*events) // SIZE_PER_THREAD
        count = min(units, work, threads.available()) if work > 1 else min(units, 1)
        if count == 1:
            with np.errstate(all="ignore"):
                self.job(rows, flat, members, **options)()
            return
        ends = [units * i // max(count, 1) * self.together for i in range(count + 1)]
        with np.errstate(all="ignore"):
            jobs = [self.job([x[a:b] for x in rows], flat, members[a:b], **options) for a, b in pairwise(ends)]
        threads.in_parallel(_do, jobs, count)

    def __call__(self, *arguments: np.ndarray, **options: Any) -> Any:
        layouts = self.layouts(arguments[0].dtype, tuple([x.shape for x in arguments]), **options)
        results = [aligned_empty(*layout) for layout in layouts]
        self.fill(results, arguments, **options)
        return results[0] if len(results) == 1 else tuple(results)


@lru_cache(maxsize=256)
def _split(ranks: Sequence[int], shapes: tuple[Shape, ...]) -> tuple[Shape, tuple[Shape, ...], list[Shape]]:
    """The whole batch, and each argument's batch and event."""
    batches = [shape[: len(shape) - rank] for shape, rank in zip(shapes, ranks, strict=False)]
    events = [shape[len(batch) :] for shape, batch in zip(shapes, batches, strict=True)]
    return np.broadcast_shapes(*batches), tuple(batches), events


def _members(batch: Shape, batches: tuple[Shape, ...]) -> np.ndarray:
    members = np.empty((*batch, len(batches)), np.int64)
    for position, own in enumerate(batches):
        members[..., position] = np.arange(math.prod(own)).reshape(own)
    return members.reshape(-1, len(batches))


_kept_members = lru_cache(maxsize=16)(_members)
