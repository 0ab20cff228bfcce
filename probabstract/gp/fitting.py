"""What fitting a process needs beyond its log likelihood. Each step here rewrites a plan."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.gp.inducing import Inducing
from probabstract.gp.inputs import far_origin
from probabstract.gp.kernels import Radial
from probabstract.gp.means import ConstantMean
from probabstract.gp.prior import GaussianProcess
from probabstract.gp.process import Process
from probabstract.gp.regression import Conditioned
from probabstract.gp.variational import VariationalGaussianProcess
from probabstract.ops import Array
from probabstract.parameters import constraints
from probabstract.runtime import trees
from probabstract.runtime.arrays import Deferred, to_numpy
from probabstract.runtime.placement import decide

NOISE = "observation_noise_variance"
NOISE_FLOOR = {"float64": 1e-8, "float32": 1e-5}
"""As a share of the data's variance. Without it, exact data would drive the covariance to be singular."""
FIRST_NOISE = 0.1
PLATEAU = 4
"""Points this many length scales apart are as good as independent."""
SCORED_AT_ONCE = 2**14
FEWEST_UNCOMPILED = 300
"""From here on the time goes to the solver, whose fast paths only a backend that fuses methods can compile."""

Finish = Callable[[Any, float], tuple[Any, float]]


class Plan(NamedTuple):
    """A call to `minimize`, and the steps from its result back to a distribution and its loss."""

    loss: Callable[..., Array]
    start: Any
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    finishes: tuple[Finish, ...] = ()
    compiled: bool = True

    def constrained(self, name: str, constraint: constraints.Constraint) -> "Plan":
        return self._replace(options={**self.options, "constraints": {name: constraint, **self.given_constraints}})

    @property
    def given_constraints(self) -> dict[str, constraints.Constraint]:
        return self.options.get("constraints") or {}

    @property
    def fixed(self) -> list[str]:
        fixed = self.options.get("fixed", ())
        return [fixed] if isinstance(fixed, str) else list(fixed)


def planned(plan: Plan, data: Array, mask: np.ndarray | None, batch_size: int | None) -> Plan:
    process: Process = plan.start
    process._check_observations("data", data, mask, "index_points")
    if isinstance(process, Conditioned):
        plan = plan._replace(start=process.copy(factorization=None))
    plan = _off_the_plateau(_with_noise_floor(plan, data, mask))
    if isinstance(process, GaussianProcess) and process._count() >= FEWEST_UNCOMPILED:
        plan = plan._replace(compiled=decide(trees.deciding_values([process, data])).backend.fuses_methods)
    if isinstance(process, Inducing):
        plan = _near_the_origin(plan)
    return _variational(plan, data, mask, batch_size) if isinstance(process, VariationalGaussianProcess) else plan


def _with_noise_floor(plan: Plan, data: Array, mask: np.ndarray | None) -> Plan:
    process = plan.start
    if getattr(process, "likelihood", "gaussian") != "gaussian" or NOISE in (*plan.fixed, *plan.given_constraints):
        return plan
    if isinstance(getattr(process, NOISE), Deferred):  # its own bijector bounds it
        return plan
    values = to_numpy(data).astype(float)
    present = values if mask is None else values[~np.broadcast_to(mask, values.shape)]
    if not present.size:
        raise ValueError("fit: there are no data")
    variance = float(np.var(np.where(np.isfinite(present), present, 0))) or 1.0
    noise = to_numpy(getattr(process, NOISE) if process._has(NOISE) else 0.0)
    if not noise.all():  # there is no slope at the boundary
        noise = np.where(noise > 0, noise, FIRST_NOISE * variance).astype(noise.dtype)
        process = process.copy(**{NOISE: noise if noise.ndim else float(noise)})
    dtype = decide(trees.deciding_values([process, data])).dtype
    floor = min(NOISE_FLOOR[dtype] * variance, float(noise.min()) / 2)
    return plan._replace(start=process).constrained(NOISE, constraints.Interval(floor, ops.inf, "()"))


def _off_the_plateau(plan: Plan) -> Plan:
    """A length scale far below the spacing of the points has no slope, as when the default of one meets timestamps."""
    from scipy.spatial import KDTree  # slow to import

    kernel, points = plan.start.kernel, to_numpy(plan.start._points())[:SCORED_AT_ONCE]
    is_held = any(name.split(".")[-1] in ("kernel", "length_scale") for name in (*plan.fixed, *plan.given_constraints))
    if is_held or not isinstance(kernel, Radial) or not isinstance(kernel.length_scale, float) or points.ndim != 2:
        return plan
    distinct = np.unique(points, axis=0).astype(float)
    spacing = np.median(KDTree(distinct).query(distinct[:: len(distinct) // 100 + 1], [2])[0])
    if not PLATEAU * kernel.length_scale < spacing < np.inf:
        return plan
    between = float(np.sqrt(spacing * np.sqrt(distinct.var(0).sum())))
    return plan._replace(start=plan.start.copy(kernel=kernel.copy(length_scale=between)))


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
