"""The three statements of a model, and the record of one run of it."""

import inspect
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape

Choose = Callable[[str, Distribution, Shape], Array]
"""Gives a random variable its value, from its name, its distribution and the shape of its batch."""


class ModelError(ValueError):
    """A mistake in a model or its data, which no other value of its variables would mend."""


class Site(NamedTuple):
    name: str
    kind: Literal["latent", "observed", "deterministic", "factor"]
    value: Array
    distribution: Any = None
    mask: Array = None

    def log_prob(self) -> Array:
        """This site's terms of the joint log density, one for each event."""
        if self.kind in ("deterministic", "factor"):
            return self.value if self.kind == "factor" else ops.zeros(())
        if self.mask is None:
            return self.distribution.log_prob(self.value)
        rank = len(self.distribution._value_shape())
        if rank and (keyword := _mask_keyword(self.distribution)):
            return self.distribution.log_prob(self.value, **{keyword: self.mask})
        filler = self.distribution.support.inner_point(ops.astype(self.value, float))
        present = ops.where(ops.expand_dims(self.mask, tuple(range(-rank, 0))), filler, self.value)
        return ops.where(self.mask, 0.0, self.distribution.log_prob(present))


def _mask_keyword(distribution: Distribution) -> str | None:
    """How a sequence or a process, which can integrate out part of an event, is told which part."""
    accepted = inspect.signature(distribution.log_prob).parameters
    return next((keyword for keyword in ("mask", "is_missing") if keyword in accepted), None)


class Run(NamedTuple):
    choose: Choose
    draws_observed: bool
    """Whether observed sites are left to `choose` too, as in prediction."""
    overrides: Mapping[str, Array]
    """What the statements of these names return, whatever they record."""
    sites: dict[str, Site]

    def record(self, site: Site) -> Array:
        self.sites[site.name] = site
        return self.overrides.get(site.name, site.value)


current_run: ContextVar[Run] = ContextVar("probabstract.model")


def _run_for(name: str) -> Run:
    run = current_run.get(None)
    if run is None:
        raise RuntimeError(f"the site {name!r} is outside a model: give its function to pa.Model, do not call it")
    if not isinstance(name, str):
        raise TypeError(f"a site's name must be a string, got {name!r:.60}")
    if name in run.sites:
        raise ModelError(f"two sites are named {name!r}")
    return run


def rv(name: str, distribution: Distribution, *, shape: Any = (), observed: Array = None, mask: Array = None) -> Array:
    """A random variable of the model, whose value is returned.

    `shape` asks for that many independent events, and the distribution's batch must broadcast to it. `observed` fixes
    the value to data, except where `mask` is True, which marks what is missing.
    """
    run = _run_for(name)
    if not isinstance(distribution, Distribution):
        raise TypeError(f"the site {name!r} needs a distribution, got {distribution!r:.60}")
    batch = (
        _batch(name, distribution, ops.as_shape(shape), "shape") if ops.as_shape(shape) else distribution.batch_shape
    )
    if observed is None:
        return run.record(Site(name, "latent", run.choose(name, distribution, batch), distribution))
    value, mask = ops.asarray(observed), None if mask is None else ops.astype(mask, "bool")
    distribution, events = _fitted_to(name, distribution, ops.shape(value), batch)
    if run.draws_observed:
        return run.record(Site(name, "observed", run.choose(name, distribution, events), distribution))
    _check_mask(name, distribution, value, mask, events)
    return run.record(Site(name, "observed", value, distribution, mask))


def deterministic(name: str, value: Array) -> Array:
    """Keep a function of the variables in traces and predictions."""
    return _run_for(name).record(Site(name, "deterministic", ops.asarray(value)))


def factor(name: str, log_weight: Array) -> None:
    """Add terms to the log density."""
    _run_for(name).record(Site(name, "factor", ops.astype(log_weight, float)))


def _batch(name: str, distribution: Distribution, shape: Shape, role: str, batch: Shape | None = None) -> Shape:
    """`shape`, if the batch broadcasts to it without enlarging it."""
    batch = distribution.batch_shape if batch is None else batch
    if len(batch) > len(shape) or any(
        own not in (1, length) for own, length in zip(batch[::-1], shape[::-1], strict=False)
    ):
        raise ModelError(f"the site {name!r} has a batch of shape {batch}, which does not fit into its {role}, {shape}")
    return shape


def _fitted_to(name: str, distribution: Distribution, shape: Shape, batch: Shape) -> tuple[Distribution, Shape]:
    """The distribution of events like those observed, and the shape of the batch of them."""
    event = distribution._value_shape()
    split = len(shape) - len(event)
    if split < 0 or any(wanted not in (None, length) for wanted, length in zip(event, shape[split:], strict=True)):
        raise ModelError(f"the site {name!r} has events of shape {event}, but observed has the shape {shape}")
    if event[:1] == (None,) and "num_steps" in distribution.table:
        distribution = distribution._replaced({"num_steps": shape[split]})
    return distribution, _batch(name, distribution, shape[:split], "observed values' shape", batch)


def _check_mask(name: str, distribution: Distribution, value: Array, mask: Array, events: Shape) -> None:
    covers_parts = value.ndim > len(events) and _mask_keyword(distribution)
    if mask is not None and not covers_parts:
        _batch(name, distribution, events, "observed values' shape, as its mask must", ops.shape(mask))
    seen, missing = ops.peek(value), np.False_ if mask is None else ops.peek(mask)
    if seen is None or missing is None or seen.dtype.kind != "f" or not np.isnan(seen).any():
        return
    axes = len(events) + bool(covers_parts)
    undeclared = np.argwhere(np.isnan(seen).any(tuple(range(axes, seen.ndim))) & ~missing)
    if len(undeclared):
        index = tuple(undeclared[0].tolist())
        raise ModelError(
            f"the site {name!r} has NaN in observed at index {index}. If it is missing, say so with mask=."
        )
