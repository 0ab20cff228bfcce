"""Inference by optimisation: a Gaussian fitted by the ELBO, and the point of highest posterior density."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

import numpy as np

from probabstract import ops, random
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate import MultivariateNormalDiag, MultivariateNormalTriL
from probabstract.infer.model import Model, joint_log_prob
from probabstract.infer.sites import ModelError
from probabstract.infer.starting import generator_for, log_density, outline, start
from probabstract.infer.trace import Trace
from probabstract.infer.unconstrained import Block, constrained, kept
from probabstract.ops import Array
from probabstract.optimize import Minimizer
from probabstract.random import Seed
from probabstract.runtime.arrays import to_numpy
from probabstract.runtime.trees import Static

FIRST_SCALE = 0.1
ROUGH_DRAWS = 8
ROUNDS = 4
MOST_WHITENED = 200
"""Up to this many numbers, the base draws have exactly the identity as their covariance."""


@ops.jit
def _values_at(model: Model, block: Static, positions: Array) -> dict[str, Array]:
    return ops.scan(lambda _, x: (None, kept(constrained(model, [block.value], [x])[0])), None, positions)[1]


@dataclass(frozen=True)
class Approximation:
    distribution: Distribution
    """A Gaussian over the model's unconstrained numbers."""
    elbo: float
    converged: bool
    model: Model = field(repr=False)
    variables: Block = field(repr=False)
    observed: Mapping[str, np.ndarray] = field(repr=False)

    def sample(self, draws: int = 4000, seed: Seed = None) -> Trace:
        """Independent draws of the model's own variables, as a trace of one chain."""
        place = self.model.placement()
        values = place.run(
            lambda: _values_at(self.model, Static(self.variables), self.distribution.sample(draws, seed))
        )
        return Trace({name: to_numpy(x)[None] for name, x in values.items()}, observed=self.observed)


def _continuous(variables: Block, method: str) -> Block:
    if discrete := [variable.name for variable in variables if variable.discrete_dtype]:
        raise ModelError(f"{method} needs continuous variables, but the site {discrete[0]!r} is discrete: sum it out")
    return variables


def _base_draws(generator: np.random.Generator, count: int, size: int) -> np.ndarray:
    """Mirrored and standardised, which makes the ELBO exact for a Gaussian posterior."""
    half = generator.standard_normal((count // 2, size))
    if size <= min(len(half), MOST_WHITENED):
        half = np.linalg.qr(half)[0]
    half /= np.sqrt(np.mean(half**2, 0))
    return np.concatenate([half, -half])


def _moved(change: Mapping[str, Array], loc: Array, scale: Array) -> tuple[Array, Array]:
    """A Gaussian described in the units of the last one, in which the next optimisation is well conditioned."""
    stretch = ops.exp(change["log_stretch"])
    if scale.ndim == 1:
        return loc + scale * change["shift"], scale * stretch
    shear = ops.tril(change["shear"], -1) + ops.diagonal_matrix(stretch)
    return loc + ops.matvec(scale, change["shift"]), ops.matmul(scale, shear)


def _negative_elbo(
    change: Mapping[str, Array], model: Model, block: Static, loc: Array, scale: Array, base: Array
) -> Array:
    loc, scale = _moved(change, loc, scale)
    positions = loc + (scale * base if scale.ndim == 1 else ops.matvec(scale, base))
    _, densities = ops.scan(lambda _, x: (None, log_density(model, [block.value], [x])), None, positions)
    entropy = ops.sum(ops.log(scale if scale.ndim == 1 else ops.diagonal(scale)) + LOG_SQRT_2PI + 0.5)
    return -ops.mean(densities) - entropy


def _negative_log_joint(position: Array, model: Model, block: Static) -> Array:
    return -joint_log_prob(constrained(model, [block.value], [position])[0])


_maximize_elbo, _maximize_joint = Minimizer(_negative_elbo), Minimizer(_negative_log_joint)


def variational(
    model: Model,
    family: Literal["mean_field", "full_rank"] = "mean_field",
    *,
    samples: int | None = None,
    init: Mapping[str, Array] | None = None,
    seed: Seed = None,
    progress: bool | None = None,
) -> Approximation:
    """The Gaussian over the unconstrained numbers, with or without correlations, that has the highest ELBO.

    The ELBO is estimated on `samples` fixed draws, so it is optimised to convergence and there is no learning rate.
    """
    if family not in ("mean_field", "full_rank"):
        raise ValueError(f"family must be 'mean_field' or 'full_rank', got {family!r}")
    sites, observed = outline(model)
    block, generator = _continuous(sites.variables, "variational inference"), generator_for(random.as_key(seed))
    (loc,), _ = start(model, (block,), generator, init)
    size, place, scale = len(loc), model.placement(), np.full(len(loc), FIRST_SCALE)
    is_full = family == "full_rank"
    if samples is None:
        samples = max(64, 4 * size) if is_full or size <= MOST_WHITENED else 64
    if samples < 2 * (size if is_full else 1):
        raise ValueError(f"samples must be at least {2 * (size if is_full else 1)} for this model, got {samples}")
    rough, fine = _base_draws(generator, ROUGH_DRAWS, size), _base_draws(generator, samples, size)
    for base in [rough, *[fine] * ROUNDS]:
        change = {"shift": np.zeros(size), "log_stretch": np.zeros(size)}
        if is_full and base is fine:
            scale, change["shear"] = scale if scale.ndim == 2 else np.diag(scale), np.zeros((size, size))
        arguments = (model, Static(block), loc, scale, base)
        best = place.run(partial(_maximize_elbo, max_iterations=200, progress=progress), change, *arguments)
        loc, scale = map(to_numpy, place.run(_moved, best.parameters, place.floats(loc), place.floats(scale)))
        if best.converged and base is fine:
            break
    gaussian = MultivariateNormalTriL(loc, scale) if is_full else MultivariateNormalDiag(loc, scale)
    return Approximation(gaussian, -best.loss, best.converged, model, block, observed)


class Mode(dict[str, np.ndarray]):
    """The values at a mode, by name."""

    log_prob: float
    converged: bool


def find_map(model: Model, *, init: Mapping[str, Array] | None = None, restarts: int = 0, seed: Seed = 0) -> Mode:
    """The values at which the joint density of the model's own variables peaks, with the deterministics there."""
    block, place = _continuous(outline(model)[0].variables, "find_map"), model.placement()
    (position,), _ = start(model, (block,), generator_for(random.as_key(seed)), init)
    best = place.run(lambda: _maximize_joint(position, model, Static(block), restarts=restarts))
    values = place.run(lambda: _values_at(model, Static(block), best.parameters[None]))
    mode = Mode({name: to_numpy(x)[0] for name, x in values.items()})
    mode.log_prob, mode.converged = -best.loss, best.converged
    return mode
