"""Making the rows of a family of vectors or matrices from one entry of a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from probabstract.ops import Array
from probabstract_conformance.builders import LEVELS, ORDINARY
from probabstract_conformance.rows import Draws, Instance, Row


def over_batch(oracle: Callable[..., Any], parameters: Mapping[str, Any]) -> list[Any]:
    """The oracle's answer for each member of a batch, which lies along the first axis of every parameter."""
    return [oracle(**dict(zip(parameters, one, strict=True))) for one in zip(*parameters.values(), strict=True)]


def multivariate_family(
    build: Callable[..., Any],
    parameters: Mapping[str, Any],
    oracle: Callable[..., Mapping[str, Any]],
    *,
    at: Any,
    statistics: Sequence[str],
    project: Callable[..., Array],
    brief: bool = False,
) -> list[Row]:
    """The rows of one family: density and statistics, draws, and the object itself.

    `oracle(**parameters)` describes one member of the batch. It gives the function "log_prob", each of the
    `statistics`, and "projection": the frozen SciPy distribution of the scalar `project(draw)`. A family whose
    sampler and table of fields are like those of another is `brief`: it has no row for the object, and its draws are
    not differentiated, which is what compiles most slowly.
    """
    name = getattr(build, "func", build).__name__
    inputs = {parameter: np.asarray(values, float) for parameter, values in parameters.items()}
    points = np.asarray(at, float)[:, None]

    def ours(x: Array, **given: Array) -> dict[str, Array]:
        instance = build(**given)
        return {"log_prob": instance.log_prob(x), **{method: getattr(instance, method)() for method in statistics}}

    def theirs(x: Any, **given: Any) -> dict[str, Any]:
        members = over_batch(oracle, given)
        log_probs = [[member["log_prob"](point[0]) for member in members] for point in x]
        return {"log_prob": log_probs, **{method: [member[method] for member in members] for method in statistics}}

    def their_shares(**given: Any) -> dict[str, Any]:
        edges = np.stack([member["projection"].ppf(LEVELS) for member in over_batch(oracle, given)], -1)
        return {"edges": edges, "cdf": np.broadcast_to(np.asarray(LEVELS)[:, None], edges.shape)}

    rows = [
        Row(f"{name}.values", ours, {"x": points, **inputs}, theirs, gradients=list(inputs), tolerance=ORDINARY),
        Draws(
            f"{name}.sample",
            lambda key, count, **given: project(build(**given).sample(count, seed=key)),
            inputs,
            their_shares,
            build,
            gradients=() if brief else list(inputs),
            tolerance=ORDINARY,
        ),
        Instance(name, build, inputs, lambda instance: instance.log_prob(points), tolerance=ORDINARY),
    ]
    return rows[:2] if brief else rows
