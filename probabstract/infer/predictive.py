"""Running a model forward, once for each of many draws."""

from collections.abc import Mapping

import numpy as np

from probabstract import ops, random
from probabstract.families.distribution import Distribution
from probabstract.infer.model import Model, shaped
from probabstract.infer.sites import ModelError, Site
from probabstract.ops import Array, Shape
from probabstract.random import Key, Seed
from probabstract.runtime.arrays import to_numpy

Draws = Mapping[str, np.ndarray]


def _run_given(model: Model, given: Mapping[str, Array], key: Key, draws_observed: bool) -> dict[str, Site]:
    drawn = []

    def choose(name: str, distribution: Distribution, batch: Shape) -> Array:
        if name in given:
            return shaped(name, given[name], (*batch, *distribution.event_shape))
        if not draws_observed:
            raise ModelError(f"the trace has no draws of the site {name!r}")
        drawn.append(name)
        return distribution._draw(random.fold_in(key, len(drawn)), batch)

    return model.run(choose, draws_observed=draws_observed)


@ops.jit
def _predictions(model: Model, draws: Draws, keys: Key) -> dict[str, Array]:
    def predict(_: None, row: tuple[Draws, Key]) -> tuple[None, dict[str, Array]]:
        sites = _run_given(model, *row, draws_observed=True).values()
        known = {
            site.name for site in sites if site.kind == "factor" or (site.kind == "latent" and site.name in row[0])
        }
        return None, {site.name: site.value for site in sites if site.name not in known}

    return model.placement(draws, keys).run(ops.scan, predict, None, (draws, keys))[1]


@ops.jit
def _pointwise(model: Model, draws: Draws) -> dict[str, Array]:
    def score(_: None, given: Draws) -> tuple[None, dict[str, Array]]:
        sites = _run_given(model, given, random.key(0), draws_observed=False).values()
        return None, {site.name: site.log_prob() for site in sites if site.kind == "observed"}

    return model.placement(draws).run(ops.scan, score, None, draws)[1]


def _as_numpy(arrays: Mapping[str, Array]) -> dict[str, np.ndarray]:
    return {name: to_numpy(value) for name, value in arrays.items()}


def sample_prior_predictive(model: Model, samples: int = 1000, *, seed: Seed = None) -> dict[str, np.ndarray]:
    """Draws of every variable and deterministic, the observed ones included, with the data and any factor ignored."""
    return _as_numpy(_predictions(model, {}, random.split(seed, samples)))


def sample_posterior_predictive(
    model: Model, trace: Draws, samples: int | None = None, *, seed: Seed = None
) -> dict[str, np.ndarray]:
    """For each draw in the trace, or for `samples` of them evenly spaced, the sites that it does not fix.

    Those are the observed sites, the deterministics, and any variable that the trace lacks, such as the outcome of a
    model built on new inputs with `observed=None`.
    """
    total = len(next(iter(trace.values())))
    if samples is not None and not 0 < samples <= total:
        raise ValueError(f"samples must be from 1 to the trace's {total} draws, got {samples}")
    rows = np.linspace(0, total, samples or total, endpoint=False).astype(int)
    draws = {name: values[rows] for name, values in trace.items()}
    return _as_numpy(model.placement().run(_predictions, model, draws, random.split(seed, len(rows))))


def log_likelihood(model: Model, trace: Draws) -> dict[str, np.ndarray]:
    """For each observed site, the log density of each observation under each draw."""
    return _as_numpy(model.placement().run(_pointwise, model, dict(trace)))
