"""What fitting a process needs beyond its log likelihood. Each step here rewrites a plan."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.gp.inducing import Inducing
from probabstract.gp.information import information, sample_of
from probabstract.gp.inputs import far_origin
from probabstract.gp.means import ConstantMean
from probabstract.gp.prior import GaussianProcess
from probabstract.gp.process import Process
from probabstract.gp.regression import Conditioned
from probabstract.gp.starts import FIRST_NOISE, NOISE, on_the_scale_of
from probabstract.gp.variational import VariationalGaussianProcess
from probabstract.ops import Array
from probabstract.optimize.coordinates import selected
from probabstract.optimize.descent import Information
from probabstract.parameters import constraints
from probabstract.runtime import trees
from probabstract.runtime.arrays import Deferred, to_numpy
from probabstract.runtime.placement import decide

NOISE_FLOOR = {"float64": 1e-8, "float32": 1e-5}
"""As a share of the data's variance. Without it, exact data would drive the covariance to be singular."""
SCORED_AT_ONCE = 2**14

Finish = Callable[[Any, float], tuple[Any, float]]


class Plan(NamedTuple):
    """A call to `minimize`, and the steps from its result back to a distribution and its loss."""

    loss: Callable[..., Array]
    start: Any
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    finishes: tuple[Finish, ...] = ()
    information: Information | None = None

    def constrained(self, name: str, constraint: constraints.Constraint) -> "Plan":
        return self._replace(options={**self.options, "constraints": {name: constraint, **self.given_constraints}})

    @property
    def given_constraints(self) -> dict[str, constraints.Constraint]:
        return self.options.get("constraints") or {}

    @property
    def fixed(self) -> list[str]:
        fixed = self.options.get("fixed", ())
        return [fixed] if isinstance(fixed, str) else list(fixed)


def planned(plan: Plan, data: Array, mask: np.ndarray | None, batch_size: int | None) -> list[Plan]:
    """One for each start, of which the best is to be kept."""
    process: Process = plan.start
    process._check_observations("data", data, mask, "index_points")
    values = to_numpy(data).astype(float)
    present = values if mask is None else values[~np.broadcast_to(mask, values.shape)]
    if not present.size:
        raise ValueError("fit: there are no data")
    present, held = np.where(np.isfinite(present), present, 0), [*plan.fixed, *plan.given_constraints]
    if isinstance(process, Conditioned):
        plan = plan._replace(start=process.copy(factorization=None))
    place, is_gaussian = (
        decide(trees.deciding_values([process, data])),
        getattr(process, "likelihood", "gaussian") == "gaussian",
    )
    if is_gaussian and NOISE not in held:
        plan = _with_noise_floor(plan, float(present.var()) or 1.0, place.dtype)
    if isinstance(process, GaussianProcess) and (rows := sample_of(process, mask)) is not None:
        plan = plan._replace(information=partial(information, rows))
    selected(plan.start, plan.fixed, plan.given_constraints)  # so that a wrong name is reported under its own option
    free = {leaf.path for leaf in selected(plan.start, held, {}) if leaf.constraint}
    other = on_the_scale_of(plan.start, present if is_gaussian else None, free)
    plans = [plan] if other is None else [plan, plan._replace(start=other)]
    if isinstance(process, Inducing):
        plans = [_near_the_origin(one) for one in plans]
    if isinstance(process, VariationalGaussianProcess):
        plans = [_variational(one, data, mask, batch_size) for one in plans]
    return plans


def _with_noise_floor(plan: Plan, variance: float, dtype: str) -> Plan:
    process = plan.start
    if isinstance(getattr(process, NOISE), Deferred):  # its own bijector bounds it
        return plan
    noise = to_numpy(getattr(process, NOISE) if process._has(NOISE) else 0.0)
    if not noise.all():  # there is no slope at the boundary
        noise = np.where(noise > 0, noise, FIRST_NOISE * variance).astype(noise.dtype)
        process = process.copy(**{NOISE: noise if noise.ndim else float(noise)})
    floor = min(NOISE_FLOOR[dtype] * variance, float(noise.min()) / 2)
    return plan._replace(start=process).constrained(NOISE, constraints.Interval(floor, ops.inf, "()"))


def _near_the_origin(plan: Plan) -> Plan:
    """Inducing points among timestamps would lose their digits as coordinates, so they are fitted as offsets."""
    process = plan.start
    sets = process._point_sets()
    origin = far_origin(list(sets.values()), process.kernel.feature_ndims)
    if origin is None or not process.kernel.is_stationary or not isinstance(process.mean_fn, ConstantMean | None):
        return plan

    def moved_back(found: Any, loss: float) -> tuple[Any, float]:
        inducing = origin + to_numpy(found.inducing_index_points).astype(float)
        return found.copy(index_points=process.index_points, inducing_index_points=inducing), loss

    start = process.copy(**{name: to_numpy(points) - origin for name, points in sets.items()})
    return plan._replace(start=start, finishes=(moved_back, *plan.finishes))


def _variational_loss(process: VariationalGaussianProcess, share: float, y: Array, points: Array) -> Array:
    return ops.sum(process.variational_loss(y, points, kl_weight=share)) / share


def _variational(plan: Plan, data: Array, mask: np.ndarray | None, batch_size: int | None) -> Plan:
    process = plan.start._observing(data if mask is None else np.where(mask, 0, to_numpy(data)), None, None)
    points, axis = process._points(), -1 - process.kernel.feature_ndims
    if mask is not None and mask.ndim > 1:
        raise ValueError(f"fit: a VariationalGaussianProcess takes a mask of one axis, got the shape {mask.shape}")
    rows = np.arange(process._count()) if mask is None else np.flatnonzero(~mask)
    y, x = to_numpy(data), to_numpy(points)

    def batch(chosen: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        return len(chosen) / len(rows), y[..., chosen], np.take(x, chosen, axis)

    def batches(size: int) -> Iterator[tuple[float, np.ndarray, np.ndarray]]:
        rng = np.random.default_rng(plan.options.get("seed", 0))
        while True:  # equal sizes, so that the loss compiles once
            yield from map(batch, rng.permutation(rows)[: len(rows) // size * size].reshape(-1, size))

    def scored_on_all(found: Any, _: float) -> tuple[Any, float]:
        parts = [batch(chosen) for chosen in np.array_split(rows, len(rows) // SCORED_AT_ONCE + 1)]
        loss = sum(part[0] * float(to_numpy(_variational_loss(found, *part))) for part in parts)
        return found.copy(index_points=process.index_points), loss

    start = process.whitened().copy(index_points=None)
    plan = Plan(_variational_loss, start, batch(rows), plan.options, (scored_on_all, *plan.finishes))
    if batch_size is not None:
        plan = plan._replace(arguments=(), options={**plan.options, "batches": batches(min(batch_size, len(rows)))})
    return plan.constrained("variational_inducing_observations_scale", constraints.lower_cholesky)
