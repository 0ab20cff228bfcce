"""A Gaussian hidden Markov model in float64, emissions included, beside hmmlearn, dynamax and TFP.

Every side starts from arrays of parameters that are already on its framework, and every peer is compiled.
"""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
from dynamax import hidden_markov_model as dynamax
from hmmlearn.hmm import GaussianHMM
from tensorflow_probability.python import distributions as tfd
from tensorflow_probability.substrates.jax import distributions as jfd

import probabstract as pa
from benchmarks.harness import Call, Job

jax.config.update("jax_enable_x64", True)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

BACKENDS = ("numpy", "jax", "torch", "tfp")
SHAPES = [
    (2, 1, 100_000),
    (4, 1, 100_000),
    (32, 1, 20_000),
    (2, 2000, 50),
    (8, 2000, 50),
    (64, 1000, 20),
]
"""States, sequences and steps."""
ITERATIONS = 5


def model(d: Any, parameters: Any, steps: int) -> Any:
    initial, transition, loc, scale = parameters
    return d.HiddenMarkovModel(
        d.Categorical(probs=initial), d.Categorical(probs=transition), d.Normal(loc, scale), steps
    )


def problem(states: int, count: int, steps: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    rng = np.random.default_rng(states)
    transition = 0.8 * np.eye(states) + 0.2 * rng.dirichlet(np.full(states, 5.0), states)
    parameters = (
        np.full(states, 1 / states),
        transition,
        np.linspace(-1, 1, states) * states**0.5,
        rng.uniform(0.7, 1.3, states),
    )
    return parameters, model(pa.distributions, parameters, steps).sample(count if count > 1 else (), seed=0)


def ours(task: str, backend: str, parameters: Any, x: np.ndarray) -> Call:
    def hmm(parameters: Any) -> Any:
        return model(pa.distributions, parameters, x.shape[-1])

    def fitted(parameters: Any, x: Any) -> Any:
        return (
            hmm(parameters).fit_em(x, max_iterations=ITERATIONS, tolerance=0).distribution.observation_distribution.loc
        )

    function: Callable[..., Any] = {
        "likelihood": lambda parameters, x: pa.ops.sum(hmm(parameters).log_prob(x)),
        "gradient": lambda *given: pa.grad(lambda parameters, x: pa.ops.sum(hmm(parameters).log_prob(x)))(*given)[1:],
        "smoothing": lambda parameters, x: hmm(parameters).posterior_marginals(x).probs,
        "Viterbi": lambda parameters, x: hmm(parameters).posterior_mode(x),
        "EM": fitted,
    }[task]
    with pa.using(backend=backend):
        arrays = tuple(pa.ops.asarray(one) for one in parameters), pa.ops.asarray(x)
    # The host loops run on eager TensorFlow tensors, and cannot be called from its XLA programs.
    return partial(pa.jit(function) if backend == "jax" and task != "EM" else function, *arrays)


def with_dynamax(task: str, parameters: Any, x: np.ndarray) -> Call:
    def each(recursion: Callable[..., Any], parameters: Any, x: Any) -> Any:
        initial, transition, loc, scale = parameters
        run = partial(recursion, initial, transition / transition.sum(-1, keepdims=True))
        return (run if x.ndim == 1 else jax.vmap(run))(jax.scipy.stats.norm.logpdf(x[..., None], loc, scale))

    def likelihood(parameters: Any, x: Any) -> Any:
        return each(dynamax.hmm_filter, parameters, x).marginal_loglik.sum()

    def iterate(parameters: Any, x: Any) -> Any:
        posterior, count = each(dynamax.hmm_smoother, parameters, x), len(parameters[0])
        weights, moves = (
            posterior.smoothed_probs.reshape(-1, count),
            posterior.trans_probs.reshape(-1, count, count).sum(0),
        )
        loc = x.ravel() @ weights / weights.sum(0)
        scale = jnp.sqrt((weights * (x.reshape(-1, 1) - loc) ** 2).sum(0) / weights.sum(0))
        return posterior.initial_probs.reshape(-1, count).mean(0), moves / moves.sum(-1, keepdims=True), loc, scale

    function = {
        "likelihood": likelihood,
        "gradient": lambda *given: jax.grad(likelihood)(*given)[1:],
        "smoothing": lambda *given: each(dynamax.hmm_smoother, *given).smoothed_probs,
        "Viterbi": partial(each, dynamax.hmm_posterior_mode),
        "EM": lambda start, x: jax.lax.fori_loop(0, ITERATIONS, lambda _, now: iterate(now, x), start)[2],
    }[task]
    return partial(jax.jit(function), *jax.device_put((parameters, x)))


def with_hmmlearn(task: str, parameters: Any, x: np.ndarray) -> Call:
    data = x.reshape(-1, 1), [x.shape[-1]] * (x.size // x.shape[-1])

    def hmm() -> Any:
        options = {"n_iter": ITERATIONS, "tol": 0, "init_params": "", "covars_prior": 0, "implementation": "scaling"}
        built = GaussianHMM(len(parameters[0]), **options)
        built.startprob_, built.transmat_, built.means_ = parameters[0], parameters[1], parameters[2][:, None]
        built.covars_ = parameters[3][:, None] ** 2
        return built

    return {
        "likelihood": lambda: np.asarray(hmm().score(*data)),
        "smoothing": lambda: hmm().predict_proba(*data),
        "Viterbi": lambda: hmm().predict(*data),
        "EM": lambda: hmm().fit(*data).means_,
    }[task]


def with_tfp(task: str, on_jax: bool, parameters: Any, x: np.ndarray) -> Call:
    def hmm(parameters: Any) -> Any:
        return model(jfd if on_jax else tfd, parameters, x.shape[-1])

    def likelihood(parameters: Any, x: Any) -> Any:
        return (jnp.sum if on_jax else tf.reduce_sum)(hmm(parameters).log_prob(x))

    function = {
        "likelihood": likelihood,
        "gradient": lambda *given: jax.grad(likelihood)(*given)[1:],
        "smoothing": lambda parameters, x: hmm(parameters).posterior_marginals(x).probs_parameter(),
        "Viterbi": lambda parameters, x: hmm(parameters).posterior_mode(x),
    }[task]
    if on_jax:
        return partial(jax.jit(function), *jax.device_put((parameters, x)))
    return partial(
        tf.function(function, jit_compile=True, autograph=False), *tf.nest.map_structure(tf.constant, (parameters, x))
    )


def jobs() -> Iterator[Job]:
    for states, count, steps in SHAPES:
        given = problem(states, count, steps)
        for task in ("likelihood", "gradient", "smoothing", "Viterbi", "EM"):
            peers = {"dynamax": with_dynamax(task, *given)}
            if task != "gradient":
                peers["hmmlearn"] = with_hmmlearn(task, *given)
            if task != "EM" and states < 64:  # where TFP is left out, it is far from the fastest peer
                peers["TFP on JAX"] = with_tfp(task, True, *given)
            if task == "Viterbi" and states < 64:
                peers["TFP"] = with_tfp(task, False, *given)
            title = f"{ITERATIONS} EM iterations" if task == "EM" else task
            calls = {backend: ours(task, backend, *given) for backend in BACKENDS}
            yield Job(
                f"{title}, {states} states, {count} × {steps} steps",
                calls,
                peers,
                group="HMM, gradient" if task == "gradient" else "HMM",
            )
