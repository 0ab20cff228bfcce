"""Choosing between a sequential pass and one that is parallel in time."""

from typing import Any

from probabstract.runtime.placement import decide

FEWEST_STEPS = 64
COMPILED_WIDTH, INTERPRETED_WIDTH = 64, 20_000
"""On a CPU, how many multiplications cost as much as one step of a loop does. From `benchmarks/hmm_parallel.py`."""


def is_parallel(asked: bool | None, steps: Any, work: Any) -> bool:
    """Whether to run parallel in time, which saves nearly all steps of a loop for `work` more products in each."""
    if not isinstance(steps, int) or not isinstance(work, int) or steps < 3:
        return False
    if asked is not None:
        return asked
    return steps >= FEWEST_STEPS and work <= (COMPILED_WIDTH if decide([]).backend.has_compiler else INTERPRETED_WIDTH)
