"""Learning a model's variables, and finding a point where its density is finite."""

import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from probabstract import bijectors, ops, random
from probabstract.families.distribution import Distribution
from probabstract.infer.model import Model, joint_log_prob, name_impossible_value, shaped
from probabstract.infer.sites import ModelError, Site
from probabstract.infer.unconstrained import IMPOSSIBLE, START_RADIUS, Block, anywhere, constrained, explore, packed
from probabstract.ops import Array, Shape
from probabstract.plugin.discovery import suggest
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.trees import Static

ATTEMPTS = 100
NO_START = f"no start with a finite density was found in {ATTEMPTS} attempts"
RADII = np.concatenate([np.full(ATTEMPTS // 4, START_RADIUS), np.geomspace(START_RADIUS, 50, ATTEMPTS * 3 // 4)])
"""Later attempts look further out, since data can rule out all the nearby values of a variable that bounds them."""


class Outline(NamedTuple):
    variables: Block
    kinds: tuple[tuple[str, str], ...]
    """The name and kind of every site."""


def generator_for(key: random.Key, *path: int) -> np.random.Generator:
    """Inference draws its noise on the host, where it costs no compilation and is the same for every backend."""
    return np.random.default_rng([*to_numpy(key.words).view(np.uint32).tolist(), *path])


def log_density(model: Model, blocks: Sequence[Block], position: Sequence[Array]) -> Array:
    """Of the unconstrained numbers."""
    sites, log_det = constrained(model, blocks, position)
    return joint_log_prob(sites) + log_det


@partial(ops.jit, in_haste=True)
def _traced_outline(model: Model, key: random.Key, attempt: int) -> tuple[Static, dict[str, Array]]:
    # No result depends on a variable, so a compiler has next to nothing to do.
    sites, variables, _ = explore(model, anywhere(np.random.default_rng(attempt)), key)
    observed = {name: site.value for name, site in sites.items() if site.kind == "observed"}
    return Static(Outline(variables, tuple((name, site.kind) for name, site in sites.items()))), observed


def outline(model: Model) -> tuple[Outline, dict[str, np.ndarray]]:
    """The model's sites, and its observations."""
    if not isinstance(model, Model):
        raise TypeError(f"inference takes pa.Model(function, *arguments), got {model!r:.60}")
    for attempt in range(ATTEMPTS):
        try:
            found, observed = _traced_outline(model, random.key(attempt), attempt)
        except IMPOSSIBLE as error:
            failure = error
            continue
        if not found.value.variables:
            raise ModelError("the model has no latent variable")
        return found.value, {name: to_numpy(value) for name, value in observed.items()}
    raise _no_start(failure) from failure


@partial(ops.jit, in_haste=True)
def _scored(model: Model, free: Mapping[str, Array], key: random.Key, blocks: Static) -> tuple[Array, dict[str, Array]]:
    def score() -> tuple[Array, dict[str, Array]]:
        is_mixed = any(variable.discrete_dtype for block in blocks.value for variable in block)
        numbers = explore(model, lambda name, _: free[name], key)[2] if is_mixed else free
        position = [
            ops.concat([ops.reshape(ops.astype(numbers[one.name], float), -1) for one in block])
            for block in blocks.value
        ]
        return log_density(model, blocks.value, position), dict(numbers)

    return model.placement(free).run(score)


def start(
    model: Model, blocks: tuple[Block, ...], generator: np.random.Generator, given: Mapping[str, Array] | None = None
) -> tuple[list[np.ndarray], float]:
    """A position, uniform in every unconstrained number that is not `given`, and its finite log density."""
    place, nearest = model.placement(), None
    for radius in RADII:
        draw = anywhere(generator, radius)
        free = {one.name: draw(one.name, one.shape) for block in blocks for one in block if not one.discrete_dtype}
        key = random.key(int(generator.integers(2**63)))
        with suppress(*IMPOSSIBLE):
            if given:
                free = place.run(_unconstrained, model, given, free, key)
            score, numbers = place.run(_scored, model, free, key, Static(blocks))
            if np.isfinite(to_numpy(score)):
                values = {name: to_numpy(x) for name, x in numbers.items()}
                return [packed(block, values) for block in blocks], float(score)
        nearest = nearest or (free, key)
    assert nearest is not None
    free, key = nearest
    try:
        place.run(lambda: _name_the_cause(explore(model, lambda name, _: free[name], key)[0]))
    except IMPOSSIBLE as error:
        raise _no_start(error) from error
    raise ModelError(NO_START)


def _unconstrained(
    model: Model, given: Mapping[str, Array], free: Mapping[str, Array], key: random.Key
) -> dict[str, Array]:
    """`free`, with the numbers that put the variables in `given` at those values."""
    if unknown := [name for name in given if name not in free]:
        raise ModelError(
            f"init names {unknown[0]!r}, which is no continuous latent variable.{suggest(unknown[0], free)}"
        )
    numbers = dict(free)

    def choose(name: str, distribution: Distribution, batch: Shape) -> Array:
        if name not in free:
            return distribution._draw(key, batch)
        bijector = bijectors.for_constraint(distribution.support)
        if name in given:
            value = shaped(name, given[name], (*batch, *distribution.event_shape))
            name_impossible_value(Site(name, "latent", value, distribution))
            numbers[name] = to_numpy(bijector.inverse(value))
        return bijector.forward(numbers[name])

    model.run(choose)
    return numbers


def _name_the_cause(sites: Mapping[str, Site]) -> None:
    for name, site in sites.items():
        total = float(ops.sum(site.log_prob()))
        if not np.isfinite(total):
            if site.kind == "observed":
                name_impossible_value(site)
            raise ModelError(
                f"{NO_START}: the site {name!r} has the log density {total}. "
                "Check its parameters and data, or give init=."
            )


def _no_start(error: Exception) -> ModelError:
    """A distribution is built before `rv` is told its name, so the line of the model stands for the site."""
    lines = [frame.line for frame in traceback.extract_tb(error.__traceback__) if "rv(" in (frame.line or "")]
    return ModelError(f"{NO_START}: {error}" + (f", at `{lines[-1]}`" if lines else ""))
