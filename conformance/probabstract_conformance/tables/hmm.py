"""Hidden Markov models, against the enumeration of all paths."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from probabstract import distributions, ops, random
from probabstract.ops import Array
from probabstract_conformance.builders import ORDINARY, with_portable
from probabstract_conformance.enumeration import Paths
from probabstract_conformance.rows import Draws, Instance, Row

DENSE = {"initial": [0.5, 0.25, 0.25], "transition": [[0.625, 0.25, 0.125], [0.375, 0.5, 0.125], [0.25, 0.25, 0.5]]}
ONWARD = {"initial": [1.0, 0.0, 0.0], "transition": [[0.75, 0.25, 0.0], [0.0, 0.5, 0.5], [0.0, 0.0, 1.0]]}
MODEL = {**DENSE, "loc": [-1.0, 0.5, 2.0]}
X = [0.3, -1.2, 1.9, 2.4, 0.1]
MASK = np.array([False, True, False, False, False])


def gaussian(initial: Array, transition: Array, loc: Array, **options: Any) -> Any:
    first, moves = (distributions.Categorical(probs=probs) for probs in (initial, transition))
    return distributions.HiddenMarkovModel(first, moves, distributions.Normal(loc, 1.0), **options)


def paths(initial: Any, transition: Any, loc: Any, x: Any, mask: Any = False) -> Paths:
    scores = stats.norm(loc).logpdf(np.asarray(x)[:, None])
    return Paths(initial, transition, np.where(np.reshape(mask, (-1, 1)), 0, scores))


def our_posterior(x: Array, mask: Array, lengths: Array, parallel: bool | None = None, **given: Array) -> Any:
    model = gaussian(**given, parallel=parallel)
    return {
        "marginals": model.posterior_marginals(x, mask).probs,
        "mode": model.posterior_mode(x, mask, lengths=lengths),
    }


def their_posterior(x: Any, mask: Any, lengths: Any, **given: Any) -> Any:
    best = paths(**given, x=x[:lengths], mask=mask[:lengths]).best()
    return {"marginals": paths(**given, x=x, mask=mask).marginals(), "mode": np.append(best, [-1] * (len(x) - lengths))}


def our_outlook(x: Array, **given: Array) -> Any:
    model = gaussian(**given)
    return {"mean": model.forecast(x, 2).mean(), "stationary": model.stationary_distribution().probs}


def their_outlook(x: Any, **given: Any) -> Any:
    ahead = paths(**given, x=[*x, 0, 0], mask=np.arange(len(x) + 2) >= len(x)).marginals()[-2:]
    matrix = given["transition"] / given["transition"].sum(-1, keepdims=True)
    return {"mean": ahead @ given["loc"], "stationary": np.linalg.solve(np.eye(3) - matrix.T + 1, np.ones(3))}


def our_em_step(x: Array, **given: Array) -> Any:
    fitted = gaussian(**given).fit_em(x, max_iterations=1).distribution
    return {"transition": fitted.transition_distribution.probs, "scale": fitted.observation_distribution.scale}


def their_em_step(x: Any, **given: Any) -> Any:
    truth = paths(**given, x=x)
    moves, weights = truth.moves(), truth.marginals()
    scales = [np.sqrt(np.cov(x, aweights=column, ddof=0)) for column in weights.T]
    return {"transition": moves / moves.sum(-1, keepdims=True), "scale": np.array(scales)}


def prior_shares(**given: Any) -> Any:
    edges = np.array([-1.5, 0.0, 1.5])[:, None] + np.zeros(3)
    marginals = paths(**given, x=np.zeros(3), mask=True).marginals()
    return {"edges": edges, "cdf": (marginals * stats.norm(given["loc"]).cdf(edges[..., None])).sum(-1)}


def posterior_paths(key: random.Key, count: int, x: Array, **given: Array) -> Array:
    """Each path as one number, so that the joint distribution is tested."""
    states = gaussian(**given).sample_posterior(x, count, key)
    return ops.sum(ops.multiply(states, [1, 3, 9]), -1, keepdims=True)


def recursion(name: str, oracle: Callable[..., Any], chain: Any, *, ragged: bool = False, **options: Any) -> list[Row]:
    """The rows of a routine in `probabstract.hmm.chain`."""

    def function(routine: Any, initial: Array, transition: Array, scores: Array) -> Any:
        arrays = [
            initial,
            ops.expand_dims(transition),
            ops.matrix_transpose(scores),
            *[ops.full((), 5.0, like=scores)] * ragged,
        ]
        results = routine(*arrays, logs=(False, False, True), parallel=False, **options)
        return dict(zip("abcd", results, strict=True)) if isinstance(results, tuple) else results

    inputs = {**chain, "scores": stats.norm(MODEL["loc"]).logpdf(np.array(X)[:, None])}
    row = Row(name, function, inputs, lambda **given: oracle(*given.values()), tolerance=ORDINARY)
    return with_portable(name, row, as_one_program=True)


def counts(*chain: Any) -> Any:
    truth = Paths(*chain)
    return {"a": truth.log_likelihood, "b": truth.marginals()[0], "c": truth.moves()[None], "d": truth.marginals().T}


def filtered(initial: Any, transition: Any, scores: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.log([Paths(initial, transition, scores[: t + 1]).marginals()[-1] for t in range(len(scores))])


ROWS = [
    Row(
        "HiddenMarkovModel.log_prob",
        lambda x, **given: gaussian(**given).log_prob(x),
        {**MODEL, "x": X},
        lambda **given: paths(**given).log_likelihood,
        gradients=[*MODEL, "x"],
        tolerance=ORDINARY,
        quick=True,
    ),
    Row(
        "HiddenMarkovModel.log_prob with zeros and a state that fades",
        lambda x, **given: gaussian(**given).log_prob(x),
        {**ONWARD, "loc": [0.0, 50.0, -50.0], "x": [-50.0, 0.0, 45.0, 0.0, 1.0, 0.5]},
        lambda **given: paths(**given).log_likelihood,
        gradients=["loc"],
        tolerance=ORDINARY,
    ),
    Row(
        "HiddenMarkovModel.posterior",
        our_posterior,
        {**MODEL, "x": X, "mask": MASK, "lengths": 4},
        their_posterior,
        gradients=["loc"],
        tolerance=ORDINARY,
    ),
    Row(
        "HiddenMarkovModel.log_prob parallel in time",
        lambda x, **given: gaussian(**given, parallel=True).log_prob(x),
        {**MODEL, "x": X},
        lambda **given: paths(**given).log_likelihood,
        tolerance=ORDINARY,
    ),
    Row("HiddenMarkovModel.forecast", our_outlook, {**MODEL, "x": X}, their_outlook, tolerance=ORDINARY),
    Row("HiddenMarkovModel.fit_em", our_em_step, {**MODEL, "x": X}, their_em_step, tolerance=ORDINARY, compiles=False),
    Draws(
        "HiddenMarkovModel.sample",
        lambda key, count, **given: gaussian(**given, num_steps=3).sample(count, key),
        MODEL,
        prior_shares,
        gradients=["loc"],
    ),
    Draws(
        "HiddenMarkovModel.sample_posterior",
        posterior_paths,
        {**MODEL, "x": X[:3]},
        lambda **given: {"edges": np.arange(26)[:, None], "cdf": np.cumsum(paths(**given).probs())[:-1, None]},
    ),
    Instance(
        "HiddenMarkovModel",
        gaussian,
        {**DENSE, "loc": [[-1.0, 0.5, 2.0], [0.0, 1.0, 3.0]]},
        lambda model: model.log_prob(X),
    ),
    *recursion("hmm_forward", lambda *chain: Paths(*chain).log_likelihood, DENSE),
    *recursion("hmm_filter", filtered, ONWARD),
    *recursion("hmm_marginals", lambda *chain: Paths(*chain).marginals(), DENSE),
    *recursion("hmm_smooth", counts, ONWARD, ragged=True, slopes=(False, False, False)),
    *recursion("hmm_viterbi", lambda *chain: Paths(*chain).best(), ONWARD, ragged=True),
    *with_portable(
        "hmm_draw",
        Row(
            "hmm_draw",
            lambda draw, moves, u: draw(ops.expand_dims(ops.log(moves)), ops.zeros((4, 3), like=u), u, parallel=False),
            {"moves": ONWARD["transition"], "u": [0.3, 0.8, 0.4, 0.6]},
            # 0.3 is in the first third; 0.8 is past 0.75; 0.4 is short of 0.5; and 0.6 is past it.
            lambda **_: np.array([0, 1, 1, 2]),
        ),
        as_one_program=True,
    ),
]
