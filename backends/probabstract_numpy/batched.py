"""Host loops over a batch that write into memory of the caller's choosing."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from probabstract_numpy import threads

Layout = tuple[tuple[int, ...], Any]
"""A shape and a dtype."""
SIZE_PER_THREAD = 80_000


class BatchedLoop(NamedTuple):
    """A routine whose arguments have equally many batch axes, which broadcast."""

    event_ndims: Sequence[int]
    """For each argument. A call may leave out the last ones."""
    events: Callable[..., Sequence[Layout]]
    """The results for one member of the batch, from the dtype, each argument's event shape, and the options."""
    kernel: Callable[..., None]
    """(results, arguments, members, **options), with flat batches. Member n reads row members[n, i] of argument i.

    The option `dtype` is added: the caller's, which the arrays may have been widened from.
    """
    narrow_from: float = math.inf
    """The size from which the kernel takes float32 as it is, which saves a copy and costs a second compilation."""
    cost: Callable[..., int] = lambda *shapes: max(map(math.prod, shapes))
    """The work for one member, from each argument's event shape, on the scale of `SIZE_PER_THREAD`."""
    together: int = 1
    """Threads get whole multiples of this many members."""

    def _batch(self, arguments: Sequence[Any]) -> tuple[int, ...]:
        return np.broadcast_shapes(*[x.shape[: x.ndim - rank] for x, rank in self._ranked(arguments)])

    def _ranked(self, arguments: Sequence[Any]) -> list[tuple[Any, int]]:
        return list(zip(arguments, self.event_ndims, strict=False))

    def layouts(self, arguments: Sequence[Any], **options: Any) -> list[Layout]:
        """Those of the results, from anything that has the arguments' shapes and dtypes."""
        batch, shapes = self._batch(arguments), [tuple(x.shape[x.ndim - rank :]) for x, rank in self._ranked(arguments)]
        return [((*batch, *shape), dtype) for shape, dtype in self.events(arguments[0].dtype, *shapes, **options)]

    def fill(self, results: Sequence[np.ndarray], arguments: Sequence[np.ndarray], **options: Any) -> None:
        dtype, wide = arguments[0].dtype, results
        if dtype == np.float32 and max(x.size for x in arguments) < self.narrow_from:
            arguments = [x.astype(float) for x in arguments]
            wide = [np.empty(x.shape) if x.dtype == dtype else x for x in results]
        self._run(wide, arguments, dtype=dtype.name, **options)
        for result, x in zip(results, wide, strict=True):
            if result is not x:
                with np.errstate(all="ignore"):
                    result[...] = x

    def _run(self, results: Sequence[np.ndarray], arguments: Sequence[np.ndarray], **options: Any) -> None:
        batch = self._batch(arguments)
        members, flat = np.zeros((*batch, len(arguments)), np.int64), []
        for position, (x, rank) in enumerate(self._ranked(arguments)):
            own = x.shape[: x.ndim - rank]
            if (count := math.prod(own)) > 1:
                members[..., position] = np.arange(count).reshape(own)
            flat.append(np.ascontiguousarray(x).reshape(count, *x.shape[len(own) :]))
            flat[-1].flags.writeable = False  # or Numba would compile again for each mix of the two kinds
        rows = [x.reshape(math.prod(batch), *x.shape[len(batch) :]) for x in results]
        members = members.reshape(-1, len(arguments))

        def run(share: slice) -> None:
            with np.errstate(all="ignore"):
                self.kernel([x[share] for x in rows], flat, members[share], **options)

        units = math.ceil(len(members) / self.together)
        work = len(members) * self.cost(*[x.shape[1:] for x in flat]) // SIZE_PER_THREAD
        count = min(units, work, threads.available()) if work > 1 else min(units, 1)
        ends = [units * i // max(count, 1) * self.together for i in range(count + 1)]
        threads.in_parallel(run, [slice(*pair) for pair in pairwise(ends)], count)

    def __call__(self, *arguments: np.ndarray, empty: Callable[..., np.ndarray] = np.empty, **options: Any) -> Any:
        results = [empty(*layout) for layout in self.layouts(arguments, **options)]
        self.fill(results, arguments, **options)
        return results[0] if len(results) == 1 else tuple(results)
