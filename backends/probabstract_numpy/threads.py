"""Sharing work on host arrays between threads."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from functools import cache
from itertools import pairwise, starmap
from typing import Any

from probabstract.plugin.layouts import core_count

_is_sharing: ContextVar[bool] = ContextVar("is_sharing", default=False)
"""Whether this thread is doing a part of some larger work, so that the other cores are taken."""


def available() -> int:
    """How many threads to use. `OMP_NUM_THREADS` limits them, as it does the frameworks' own."""
    if _is_sharing.get():
        return 1
    cores, asked = core_count(), os.environ.get("OMP_NUM_THREADS", "")
    return max(min(cores, int(asked)), 1) if asked.isdigit() else cores


_pool = cache(ThreadPoolExecutor)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a pool's threads do not survive a fork


def in_parallel(work: Callable[[Any], Any], items: Iterable[Any], threads: int) -> None:
    """Call `work` on each item. The caller takes part and waits for no helper that has not begun, so calls may nest."""
    remaining = iter(list(items))

    def drain() -> None:
        _is_sharing.set(threads > 1 or _is_sharing.get())
        for item in remaining:
            work(item)

    helpers = [_pool().submit(copy_context().run, drain) for _ in range(threads - 1)]
    try:
        copy_context().run(drain)
    finally:
        list(remaining)  # after an error or Ctrl-C, the helpers find nothing more to do
        for helper in helpers:
            if not helper.cancel():
                helper.result()


def in_pieces(work: Callable[[slice], Any], size: int, least: int) -> None:
    """Call `work` on slices that cover `size` elements, on a thread for each `least` of them at most."""
    threads = max(min(available(), size // least), 1)
    pieces = 1 if threads == 1 else 4 * threads  # so that a thread that starts late does less
    in_parallel(work, starmap(slice, pairwise(size * piece // pieces for piece in range(pieces + 1))), threads)
