"""Running chains side by side. A run's result depends only on its inputs, and not on where it ran."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, partial
from queue import SimpleQueue
from typing import Any

from probabstract.infer.mcmc.chain import Chain
from probabstract.infer.mcmc.sweep import Job
from probabstract.runtime import trees
from probabstract.runtime.arrays import to_numpy

WORTH_PROCESSES = 3000
"""Transitions in all. Fewer are over before new processes have imported a framework."""
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_unpickled = lru_cache(maxsize=4)(pickle.loads)


def _run_pickled(job: bytes, *arguments: Any) -> Any:
    """A worker keeps the job, so that its model stays the function that it has compiled."""
    return trees.map_leaves(to_numpy, _unpickled(job)(*arguments))


def _pickled(job: Job) -> Callable[..., Any]:
    import cloudpickle  # a model is often a closure, or lives in a notebook

    return partial(_run_pickled, cloudpickle.dumps(job))


@contextmanager
def _workers(job: Job, chains: Sequence[Chain], executor: Executor | None) -> Iterator[tuple[Executor | None, Any]]:
    if executor is not None:
        yield executor, job if isinstance(executor, ThreadPoolExecutor) else _pickled(job)
        return
    import loky

    place, count = job.model.placement(), min(len(chains), loky.cpu_count())
    if count > 1 and place.backend.has_compiler:  # compiled code does not hold Python's lock
        with ThreadPoolExecutor(count) as threads:
            yield threads, job
    elif count > 1 and place.device == "cpu:0" and sum(chain.length for chain in chains) >= WORTH_PROCESSES:
        try:
            task = _pickled(job)
        except (pickle.PicklingError, TypeError):  # the model holds something that only this process has
            yield None, job
        else:
            yield loky.get_reusable_executor(count, env=_ONE_THREAD), task
    else:
        yield None, job


def advance(job: Job, chains: Sequence[Chain], executor: Executor | None) -> Iterator[int]:
    """Bring the chains to their lengths, keeping them level, and yield the number of transitions as each run ends."""
    with _workers(job, chains, executor) as (pool, task):
        if pool is None:
            while chains[0].done < chains[0].length:
                yield from (chain.absorb(*task(*chain.next_run())) for chain in chains)
            return
        if isinstance(pool, ThreadPoolExecutor):  # or every thread would compile the same function
            yield chains[0].absorb(*task(*chains[0].next_run()))
        finished: SimpleQueue[Any] = SimpleQueue()
        running: dict[Future[Any], Chain] = {}

        def submit(chain: Chain) -> None:
            if chain.done < chain.length:
                arguments: Sequence[Any] = chain.next_run()
                future = pool.submit(task, *arguments)
                running[future] = chain
                future.add_done_callback(finished.put)

        try:
            for chain in chains:
                submit(chain)
            while running:
                future = finished.get()
                chain = running.pop(future)
                count = chain.absorb(*future.result())
                submit(chain)
                yield count
        finally:
            for future in running:
                future.cancel()
