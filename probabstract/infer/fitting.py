"""Maximum likelihood for any distribution, through its declared constraints."""

import inspect
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.gp import fitting as processes
from probabstract.gp.inputs import as_given
from probabstract.gp.process import Process
from probabstract.gp.variational import VariationalGaussianProcess
from probabstract.ops import Array
from probabstract.optimize.minimizer import Minimizer, NotFiniteError
from probabstract.parameters import Parameterized
from probabstract.parameters.methods import hands_over
from probabstract.runtime import trees
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.placement import decide

FEW_POINTS, FEW_NUMBERS = 1024, 2**15


@dataclass(frozen=True)
class Fit:
    distribution: Any
    log_likelihood: float
    """Summed over the data and the batch. For a sparse or variational process it is the lower bound."""
    converged: bool
    """Whether the parameters were checked to be at a local maximum. If not, `message` says why."""
    message: str
    evaluations: int


def fit(
    distribution: Distribution, data: Array, *, mask: Array = None, batch_size: int | None = None, **options: Any
) -> Fit:
    """Maximise the likelihood of `data`, starting from `distribution`'s own parameters.

    `mask` is True where data are missing. A process has its kernel, mean and noise fitted, and never its inputs.
    A `VariationalGaussianProcess` is fitted on minibatches if there is a `batch_size`.
    The options are those of `minimize`, such as `fixed`, `restarts` and `progress`.
    """
    if not isinstance(distribution, Distribution):
        raise TypeError(f"fit takes a distribution, got {distribution!r:.80}. For any other loss, use minimize.")
    if batch_size is not None and not (isinstance(distribution, VariationalGaussianProcess) and batch_size > 0):
        raise ValueError(f"fit: batch_size is for a VariationalGaussianProcess, and must be positive, got {batch_size}")
    data, mask = as_given(data), None if mask is None else to_numpy(mask).astype(bool)
    plan = processes.Plan(_negative_log_likelihood, distribution, (data, mask), options)
    if isinstance(distribution, Process):
        fits = [_carried_out(one) for one in processes.planned(plan, data, mask, batch_size)]
        return replace(max(fits, key=lambda one: one.log_likelihood), evaluations=sum(one.evaluations for one in fits))
    _check_data(distribution, to_numpy(data), mask)
    return _carried_out(plan)


def _carried_out(plan: processes.Plan) -> Fit:
    is_ours = _is_ours((plan.start, plan.arguments))
    minimizer = Minimizer(plan.loss, on_host=is_ours and _suits_the_host(plan))
    if is_ours and not minimizer.on_host:
        minimizer = _SHARED.setdefault(plan.loss, minimizer)
    information = plan.information if is_ours else None  # a user's code may run only on its backend, and its points
    try:
        found = minimizer(plan.start, *plan.arguments, information=information, **plan.options)
    except NotFiniteError:
        raise ValueError(
            f"fit: the log likelihood or its gradient is not finite at the start, {plan.start!r}. "
            "Some data may be outside its support."
        ) from None
    fitted, loss = found.parameters, found.loss
    for finish in plan.finishes:
        fitted, loss = finish(fitted, loss)
    return Fit(fitted, -loss, found.converged, found.message, found.evaluations)


_SHARED: dict[Any, Minimizer] = {}
"""Compiled losses. Only our own code is kept, since a user's may read something that has changed by the next fit."""


def _is_ours(value: Any) -> bool:
    if isinstance(value, Parameterized):
        return value._is_fusable() and _is_ours(tuple(vars(value).values()))
    if isinstance(value, tuple):
        return all(_is_ours(one) for one in value)
    return not callable(value) or value.__module__.startswith("probabstract.")


def _suits_the_host(plan: processes.Plan) -> bool:
    """A small fit is over before it could be compiled, and takes fewer steps in float64 than in float32."""
    given = [plan.start, plan.arguments]
    if isinstance(plan.start, Process):
        is_small = plan.start._has("index_points") and plan.start._count() <= FEW_POINTS
    else:
        is_small = all(math.prod(ops.shape(x)) <= FEW_NUMBERS for x in trees.flatten(given)[0])
    return is_small and hands_over(decide(trees.deciding_values(given)))


def _own_mask(distribution: Distribution) -> str | None:
    """The keyword by which `log_prob` takes gaps within an event."""
    keywords = inspect.signature(distribution.log_prob).parameters
    return next((name for name in ("is_missing", "mask") if name in keywords), None)


def _negative_log_likelihood(distribution: Distribution, data: Array, mask: Array) -> Array:
    if mask is None:
        return -ops.sum(distribution.log_prob(data))
    if keyword := _own_mask(distribution):
        return -ops.sum(distribution.log_prob(data, **{keyword: mask}))
    missing = ops.expand_dims(mask, tuple(range(-len(distribution.event_shape), 0)))
    # A stand-in from the support keeps NaN out of the gradient.
    values = ops.where(missing, distribution.support.inner_point(ops.astype(data, float)), data)
    return -ops.sum(ops.where(mask, 0.0, distribution.log_prob(values)))


def _check_data(distribution: Distribution, data: np.ndarray, mask: np.ndarray | None) -> None:
    events = data.shape[: max(data.ndim - len(distribution._value_shape()), 0)]
    if not data.size:
        raise ValueError("fit: there are no data")
    batch = distribution.batch_shape
    if any(length == 1 < members for length, members in zip(events[::-1], batch[::-1], strict=False)):
        raise ValueError(f"fit: data of shape {data.shape} would be repeated to fill the batch shape {batch}")
    undeclared = np.isnan(data)
    if mask is not None:
        if not _own_mask(distribution) and mask.shape != events:
            raise ValueError(f"fit: mask has shape {mask.shape}, and needs one entry for each event: {events}")
        is_per_step = mask.ndim <= data.ndim and mask.shape == data.shape[: mask.ndim]
        undeclared &= ~(mask.reshape(mask.shape + (1,) * (data.ndim - mask.ndim)) if is_per_step else mask)
    if undeclared.any():
        where = tuple(np.argwhere(undeclared)[0].tolist())
        raise ValueError(f"fit: data has NaN at index {where}, which was not declared missing with mask=")
