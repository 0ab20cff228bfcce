"""Choosing between a sequential pass and one that is parallel in time.

The parallel form saves nearly all steps of a loop and does more arithmetic in each. So it pays while that arithmetic is
within the device's free width: the number of multiplications that take as long as an empty step does.
"""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from probabstract import ops
from probabstract.ops import Array
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.placement import Placement, decide

FEWEST_STEPS = 256
LARGEST_ARRAY = 2**27
COMPILED_WIDTH, INTERPRETED_WIDTH = 64, 100_000
"""On a CPU, from `benchmarks/hmm_passes.py`. They are constants so that results there never depend on a timing."""


def is_parallel(asked: bool | None, steps: Any, work: Any) -> bool:
    """Whether to run parallel in time, which costs `work` more multiplications for each step."""
    if not isinstance(steps, int) or not isinstance(work, int) or steps < 3:
        return False
    if asked is not None:
        return asked
    if steps < FEWEST_STEPS or work * math.isqrt(steps) > LARGEST_ARRAY:
        return False
    place = decide([])
    # A trace names no device, and will run on the accelerator if there is one.
    devices = place.backend.devices() if place.device is None else [place.device]
    accelerators = [device for device in devices if not device.startswith(("cpu", "meta"))]
    if accelerators:
        return work <= free_width(place._replace(device=accelerators[0]))
    return work <= (COMPILED_WIDTH if place.backend.has_compiler else INTERPRETED_WIDTH)


@cache
def free_width(place: Placement, steps: int = 32, wide: int = 2**20) -> float:
    """Measured once, by timing a narrow loop and a wide one."""

    def loop(message: Array) -> Array:
        def step(message: Array, _: None) -> tuple[Array, None]:
            weighed = ops.sum(message[:, None] * (1 + message), 0)
            return weighed / ops.sum(weighed, 0), None

        return place.run(lambda: ops.sum(ops.scan(step, message, length=steps)[0]))

    def seconds(work: int) -> float:
        compiled, start, times = place.backend.fuse(loop), ops.ones((4, work // 16)), []
        for _ in range(4):
            before = time.perf_counter()
            to_numpy(compiled(start))
            times.append(time.perf_counter() - before)
        return min(times)

    with ThreadPoolExecutor(1) as pool:  # another thread is outside any trace in progress
        empty, full = pool.submit(place.run, lambda: (seconds(16), seconds(wide))).result()
    return wide * empty / max(full - empty, empty / 16)
