"""A model: a plain function and its arguments."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.infer import graph
from probabstract.infer.identity import Fingerprinted
from probabstract.infer.sites import Choose, ModelError, Run, Site, current_run
from probabstract.ops import Array, Shape
from probabstract.ops.transforms import combine, partition
from probabstract.plugin.discovery import suggest
from probabstract.runtime import trees
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.placement import Placement, decide
from probabstract.runtime.trees import Node


class Model(Node):
    """`function(*args, **kwargs)`, which declares its variables with `pa.rv`.

    Arrays, lists of numbers, floats and pandas columns among the arguments reach it as the backend's tensors.
    """

    def __init__(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        if not callable(function):
            raise TypeError(f"pa.Model takes a function and then its arguments, got {function!r:.60}")
        self.function, self.args, self.kwargs = function, args, kwargs

    def tree_flatten(self) -> tuple[Sequence[Any], Hashable]:
        return (self.args, self.kwargs), Fingerprinted(self.function)

    @classmethod
    def tree_unflatten(cls, static: Any, children: Sequence[Any]) -> Self:
        return cls(static.function, *children[0], **children[1])

    def _deciding_values(self) -> list[Any]:
        return trees.deciding_values((self.args, self.kwargs))

    def __repr__(self) -> str:
        return f"Model({getattr(self.function, '__name__', self.function)})"

    def placement(self, *others: Any) -> Placement:
        """The backend, device and dtype that the arguments decide, together with `others`."""
        return decide(trees.deciding_values((self, *others)))

    def converted(self, place: Placement) -> Self:
        """The same model, with the data among its arguments as tensors of `place`."""
        data, rest = partition((self.args, self.kwargs), place.dtype)
        args, kwargs = combine(rest, [place.convert(leaf) for leaf in data])
        return type(self)(self.function, *args, **kwargs)

    def run(
        self, choose: Choose, *, draws_observed: bool = False, overrides: Mapping[str, Array] | None = None
    ) -> dict[str, Site]:
        """Call the function once, with `choose` giving each latent variable its value, and return its sites."""
        place, record = self.placement(), Run(choose, draws_observed, overrides or {}, {})
        model, token = self.converted(place), current_run.set(record)
        try:
            place.run(lambda: model.function(*model.args, **model.kwargs))
        finally:
            current_run.reset(token)
        return record.sites

    def log_prob(self, values: Mapping[str, Array] | None = None, /, **more: Array) -> Array:
        """The joint log density of the data and these values of the latent variables."""
        given = {**(values or {}), **more}

        def choose(name: str, distribution: Distribution, batch: Shape) -> Array:
            if name not in given:
                raise ModelError(f"there is no value for the site {name!r}.{suggest(name, given)}")
            return shaped(name, given[name], (*batch, *distribution.event_shape))

        def total() -> Array:
            sites = self.run(choose)
            if unknown := [name for name in given if name not in sites or sites[name].kind == "observed"]:
                raise ModelError(f"{unknown[0]!r} is not a latent variable of the model.{suggest(unknown[0], sites)}")
            check_observations(sites)
            return joint_log_prob(sites)

        return self.placement(given).run(total)

    def to_graphviz(self) -> Any:
        """A `graphviz.Digraph` of what depends on what, with shapes shown and observed sites shaded."""
        return graph.drawn(self)


def shaped(name: str, value: Array, shape: Shape) -> Array:
    if ops.shape(value) != shape:
        raise ModelError(f"the site {name!r} has the shape {shape}, but its value has {ops.shape(value)}")
    return ops.asarray(value)


def joint_log_prob(sites: Mapping[str, Site]) -> Array:
    terms = [ops.sum(site.log_prob()) for site in sites.values() if site.kind != "deterministic"]
    return sum(terms[1:], terms[0]) if terms else ops.zeros(())


def check_observations(sites: Mapping[str, Site]) -> None:
    """Raise for an observation that can be seen to lie outside a support that no parameter moves."""
    for site in sites.values():
        if site.kind == "observed" and site.mask is None and has_fixed_support(site.distribution):
            name_impossible_value(site)


def has_fixed_support(distribution: Distribution) -> bool:
    support = getattr(distribution.support, "base", distribution.support)
    return all(isinstance(getattr(support, end, 0), (int, float)) for end in ("low", "high"))


def name_impossible_value(site: Site) -> None:
    support = site.distribution.support
    inside = ops.peek(support.contains(ops.astype(site.value, float)))
    if inside is not None and site.mask is not None and ops.shape(site.mask) == inside.shape:
        inside = inside | to_numpy(site.mask)
    if inside is not None and not inside.all():
        index = tuple(np.argwhere(~inside)[0].tolist())
        where = f" at index {index}" if index else ""
        raise ModelError(
            f"the site {site.name!r} has the value {to_numpy(site.value)[index]}{where}, "
            f"outside the support of {type(site.distribution).__name__}: it must be {support}"
        )
