"""`pa.infer.sample`."""

import warnings
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from numbers import Integral

import numpy as np

from probabstract import random
from probabstract.infer.hosting import twin_on_host
from probabstract.infer.mcmc import scheduling
from probabstract.infer.mcmc.chain import Chain
from probabstract.infer.mcmc.metropolis import Metropolis
from probabstract.infer.mcmc.nuts import NUTS
from probabstract.infer.mcmc.step import Step
from probabstract.infer.mcmc.sweep import Job, Plan
from probabstract.infer.model import Model
from probabstract.infer.sites import ModelError
from probabstract.infer.starting import Outline, generator_for, outline
from probabstract.infer.trace import Trace
from probabstract.infer.unconstrained import size_of
from probabstract.ops import Array
from probabstract.plugin.discovery import suggest
from probabstract.random import Seed
from probabstract.runtime import trees
from probabstract.runtime.arrays import is_native, to_numpy
from probabstract.runtime.settings import Settings, using

SMALL = 2500
"""Up to this many numbers in its sites, a model is compiled in haste."""


class SamplingWarning(UserWarning):
    """A reason not to trust a trace."""


def sample(
    model: Model,
    draws: int = 1000,
    *,
    tune: int = 1000,
    chains: int = 4,
    step: Step | Sequence[Step] | None = None,
    target_accept: float = 0.8,
    init: Mapping[str, Array] | None = None,
    seed: Seed = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> Trace:
    """Draw from the posterior: `draws` in each chain, after `tune` transitions that are thrown away.

    Variables that no `step` takes go to NUTS at `target_accept` if they are continuous, or else to Metropolis. `init`
    gives starting values for any continuous ones. Chains use this machine's cores, or the `executor`. The progress bar
    shows by default in a terminal. Ctrl-C returns the draws made so far.
    """
    if not all(isinstance(count, Integral) for count in (draws, tune, chains)):
        raise TypeError(f"draws, tune and chains must be integers, got {draws!r}, {tune!r} and {chains!r}")
    if draws < 1 or tune < 0 or chains < 1:
        raise ValueError(f"draws and chains must be positive and tune not negative, got {draws}, {chains} and {tune}")
    steps = list(step) if isinstance(step, Sequence) else [] if step is None else [step]
    if not all(isinstance(one, Step) for one in steps):
        raise TypeError(f"step must be a step such as pa.infer.Metropolis(), or a list of them, got {step!r:.60}")
    sites, observed = outline(model)
    place, key = model.placement(), random.as_key(seed)
    plan = _assigned(sites, [*steps, NUTS(target_accept=target_accept), Metropolis()])
    numbers = size_of(sites.variables) + sum(values.size for values in observed.values())
    init = init and {name: to_numpy(x) if is_native(x) else x for name, x in init.items()}
    twin = twin_on_host(model, plan.blocks, init)
    where = Settings("numpy" if twin else place.backend.name, place.device or "cpu:0", place.dtype)
    job = Job(twin or model, plan, where, numbers <= SMALL)
    with using(**where._asdict()) if twin else nullcontext():
        runners = [Chain(job, generator_for(key, number), tune, draws, init) for number in range(chains)]
        notes = _run(job, runners, executor, progress)
    trace = _collected(runners, observed)
    for note in notes + trace.problems():
        warnings.warn(note, SamplingWarning, stacklevel=2)
    return trace


def _run(job: Job, chains: Sequence[Chain], executor: Executor | None, progress: bool | None) -> list[str]:
    """Returns what the user should be warned of."""
    from tqdm.auto import tqdm

    total = sum(chain.length for chain in chains)
    with tqdm(total=total, desc="Sampling", disable=None if progress is None else not progress) as bar:
        try:
            for count in scheduling.advance(job, chains, executor):
                bar.update(count)
        except KeyboardInterrupt:
            return ["Sampling was interrupted, and the trace has the draws that every chain had made."]
    return []


def _assigned(sites: Outline, steps: Sequence[Step]) -> Plan:
    """Steps that name variables take those. The others, in order, take all that is left and that they can move."""
    kinds, owners = dict(sites.kinds), {}
    for position, step in enumerate(steps):
        for name in step.vars or ():
            if not isinstance(name, str) or name not in kinds:
                raise ModelError(
                    f"{type(step).__name__} was given {name!r}, which names no site.{suggest(str(name), kinds)}"
                )
            if kinds[name] != "latent":
                raise ModelError(
                    f"{type(step).__name__} was given the {kinds[name]} site {name!r}, but moves only latent ones"
                )
            if name in owners:
                raise ModelError(f"two steps were given the site {name!r}")
            owners[name] = position
    for variable in sites.variables:
        able = (
            i
            for i, step in enumerate(steps)
            if step.vars is None and not (step.uses_gradients and variable.discrete_dtype)
        )
        owners.setdefault(variable.name, next(able))
    blocks = [tuple(variable for variable in sites.variables if owners[variable.name] == i) for i in range(len(steps))]
    kernels = [kernel for step, block in zip(steps, blocks, strict=True) if block for kernel in step.kernels(block)]
    return Plan(tuple(step for step, _ in kernels), tuple(block for _, block in kernels))


def _collected(chains: Sequence[Chain], observed: Mapping[str, np.ndarray]) -> Trace:
    made = [chain.draws() for chain in chains if chain.kept]
    if not made:
        return Trace({}, observed=observed)
    count = min(len(stats["lp"]) for _, stats in made)
    values, stats = trees.map_leaves(lambda *each: np.stack([x[:count] for x in each]), *made)
    return Trace(values, stats, observed)
