"""A model as a density over flat vectors of unconstrained numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from probabstract import bijectors, ops, random
from probabstract.families.distribution import Distribution
from probabstract.infer.sites import ModelError, Site
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError
from probabstract.parameters.constraints import real

if TYPE_CHECKING:
    from probabstract.infer.model import Model

START_RADIUS = 2.0
IMPOSSIBLE = (InvalidParameterError, np.linalg.LinAlgError)
"""What eager code raises at a point where compiled code gives NaN."""


class Variable(NamedTuple):
    name: str
    shape: Shape
    """Of its unconstrained numbers."""
    discrete_dtype: str | None
    is_tied: bool = False
    """Whether its events are arrays of whole numbers, which may constrain one another by a fixed total."""


Block = tuple[Variable, ...]
"""Variables that are laid out, in order, in one vector."""


def size_of(block: Block) -> int:
    return sum(math.prod(variable.shape) for variable in block)


def unpacked(block: Block, vector: Array) -> dict[str, Array]:
    values, start = {}, 0
    for name, shape, *_ in block:
        values[name] = ops.reshape(vector[start : start + math.prod(shape)], shape)
        start += math.prod(shape)
    return values


def packed(block: Block, values: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.concatenate([np.zeros(0), *[np.ravel(values[variable.name]) for variable in block]])


def explore(
    model: "Model", free: Callable[[str, Shape], Array], key: random.Key
) -> tuple[dict[str, Site], Block, dict[str, Array]]:
    """Run with `free(name, shape)` as the unconstrained numbers, and with discrete variables drawn from their priors.

    Returns the sites, the latent variables, and each one's numbers.
    """
    variables: list[Variable] = []
    numbers = {}

    def choose(name: str, distribution: Distribution, batch: Shape) -> Array:
        support, shape = distribution.support, (*batch, *distribution.event_shape)
        if not all(isinstance(length, int) for length in shape):
            raise ModelError(f"the site {name!r} is not observed, so it needs a definite shape, but has {shape}")
        if support.is_discrete:
            numbers[name] = distribution._draw(random.fold_in(key, len(variables)), batch)
            variables.append(Variable(name, shape, ops.dtype_of(numbers[name]), len(shape) > len(batch)))
            return numbers[name]
        if distribution.has_atoms:
            raise ModelError(
                f"the site {name!r} cannot be latent: {type(distribution).__name__} puts mass on single points that "
                "are not whole numbers, which no step can land on. Build it from other sites with pa.deterministic."
            )
        bijector = bijectors.for_constraint(support)
        variables.append(Variable(name, bijector.inverse_event_shape(shape), None))
        numbers[name] = ops.astype(free(name, variables[-1].shape), float)
        return bijector.forward(numbers[name])

    sites = model.placement(key).run(model.run, choose)
    return sites, tuple(variables), numbers


def anywhere(generator: np.random.Generator, radius: float = START_RADIUS) -> Callable[[str, Shape], np.ndarray]:
    return lambda _, shape: generator.uniform(-radius, radius, shape)


def constrained(
    model: "Model", blocks: Sequence[Block], position: Sequence[Array], **options: Any
) -> tuple[dict[str, Site], Array]:
    """The sites at one vector for each block, and the log-determinant of the map onto their supports."""
    numbers = {
        name: x for block, vector in zip(blocks, position, strict=True) for name, x in unpacked(block, vector).items()
    }
    dtypes = {variable.name: variable.discrete_dtype for block in blocks for variable in block}
    terms = [ops.zeros(())]

    def choose(name: str, distribution: Distribution, batch: Shape) -> Array:
        if name not in numbers:
            raise ModelError(f"the site {name!r} appears in some runs of the model and not in others")
        support, x = distribution.support, numbers[name]
        if support is real:
            return x
        if dtypes[name] is None:
            value, log_det = bijectors.for_constraint(support).forward_and_log_det(x)
            terms.append(ops.sum(log_det))
            return value
        # The model may index with it, so it never sees an impossible value.
        is_possible = ops.all(support.contains(x))
        terms.append(ops.where(is_possible, 0.0, -ops.inf))
        return ops.astype(ops.where(is_possible, x, support.inner_point(x)), dtypes[name])

    sites = model.run(choose, **options)
    return sites, sum(terms[1:], terms[0])


def kept(sites: Mapping[str, Site]) -> dict[str, Array]:
    """What a trace holds of one draw."""
    return {name: site.value for name, site in sites.items() if site.kind in ("latent", "deterministic")}
