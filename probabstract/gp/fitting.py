"""What fitting a process needs beyond its log likelihood."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.gp.process import Process
from probabstract.ops import Array
from probabstract.parameters.constraints import Interval
from probabstract.runtime import trees
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.placement import decide

NOISE = "observation_noise_variance"
NOISE_FLOOR = {"float64": 1e-8, "float32": 1e-5}
"""As a share of the data's variance. Without it, exact data would drive the covariance to be singular."""
FIRST_NOISE = 0.1


class Plan(NamedTuple):
    """A call to `minimize`, and how to get the distribution and its loss from the result."""

    loss: Callable[..., Array]
    start: Any
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    finish: Callable[[Any, float], tuple[Any, float]] = lambda found, loss: (found, loss)


def planned(plan: Plan, data: Array, mask: np.ndarray | None) -> Plan:
    process: Process = plan.start
    process._check_observations("data", data, mask, "index_points")
    if getattr(process, "factorization", None) is not None:
        plan = plan._replace(start=process.copy(factorization=None))
    return _with_noise_floor(plan, data, mask)


def _with_noise_floor(plan: Plan, data: Array, mask: np.ndarray | None) -> Plan:
    process, fixed, given = plan.start, plan.options.get("fixed", ()), plan.options.get("constraints") or {}
    if not process._has(NOISE) or NOISE in given or NOISE in ([fixed] if isinstance(fixed, str) else fixed):
        return plan
    values = to_numpy(data).astype(float)
    present = values if mask is None else values[~np.broadcast_to(mask, values.shape)]
    variance = float(np.var(present[np.isfinite(present)])) or 1.0
    noise = to_numpy(getattr(process, NOISE))
    if not noise.all():  # there is no slope at the boundary
        noise = np.where(noise > 0, noise, FIRST_NOISE * variance).astype(noise.dtype)
        process = process.copy(**{NOISE: noise if noise.ndim else float(noise)})
    dtype = decide(trees.deciding_values([plan.start, data])).dtype
    floor = Interval(min(NOISE_FLOOR[dtype] * variance, float(noise.min()) / 2), ops.inf, "()")
    return plan._replace(start=process, options={**plan.options, "constraints": {**given, NOISE: floor}})
