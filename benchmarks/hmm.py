"""Hidden Markov models in float64, emissions included, beside hmmlearn, dynamax and TFP.

Every side starts from arrays of parameters that are already on its framework, and every peer is compiled.
"""

import logging
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import tensorflow as tf
from dynamax import hidden_markov_model as dynamax
from tensorflow_probability.python import distributions as tfd
from tensorflow_probability.substrates.jax import distributions as jfd

import probabstract as pa
from benchmarks.emissions import EMISSIONS, Emission
from benchmarks.harness import Call, Job

jax.config.update("jax_enable_x64", True)
logging.getLogger("hmmlearn").setLevel(logging.ERROR)

BACKENDS = ("numpy", "jax", "torch", "tfp")
SHAPES = [(2, 1, 100_000), (4, 1, 100_000), (32, 1, 20_000), (2, 2000, 50), (8, 2000, 50), (64, 1000, 20)]
"""States, sequences and steps."""
OTHER_SHAPES = [(4, 1, 100_000), (2, 2000, 50)]
"""For emissions that are not Normal. With many states the emission hardly counts."""
ITERATIONS = 5


class Problem(NamedTuple):
    emission: Emission
    batch: tuple[int, ...]
    steps: int

    def model(self, d: Any, parameters: Any) -> Any:
        initial, transition, *others = parameters
        chain = d.Categorical(probs=initial), d.Categorical(probs=transition)
        return d.HiddenMarkovModel(*chain, self.emission.build(d, *others), self.steps)

    def arrays(self, states: int) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
        rng = np.random.default_rng(states)
        transition = 0.8 * np.eye(states) + 0.2 * rng.dirichlet(np.full(states, 5.0), states)
        parameters = np.full(states, 1 / states), transition, *self.emission.parameters(rng, states)
        return parameters, self.model(pa.distributions, parameters).sample(self.batch, seed=0)


def ours(task: str, backend: str, problem: Problem, parameters: Any, x: np.ndarray) -> Call:
    hmm = partial(problem.model, pa.distributions)

    def fitted(parameters: Any, x: Any) -> Any:
        result = hmm(parameters).fit_em(x, max_iterations=ITERATIONS, tolerance=0)
        return problem.emission.fitted(result.distribution.observation_distribution)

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


def with_dynamax(task: str, problem: Problem, parameters: Any, x: np.ndarray) -> Call:
    def each(recursion: Callable[..., Any], parameters: Any, x: Any) -> Any:
        initial, transition, *others = parameters
        run = partial(recursion, initial, transition / transition.sum(-1, keepdims=True))
        return (jax.vmap(run) if problem.batch else run)(problem.emission.scores(x, *others))

    def likelihood(parameters: Any, x: Any) -> Any:
        return each(dynamax.hmm_filter, parameters, x).marginal_loglik.sum()

    def iterate(parameters: Any, x: Any) -> Any:
        posterior, count = each(dynamax.hmm_smoother, parameters, x), len(parameters[0])
        weights = posterior.smoothed_probs.reshape(-1, count)
        moves = posterior.trans_probs.reshape(-1, count, count).sum(0)
        others = problem.emission.maximised(x.reshape(-1, *problem.emission.event), weights / weights.sum(0))
        return posterior.initial_probs.reshape(-1, count).mean(0), moves / moves.sum(-1, keepdims=True), *others

    function = {
        "likelihood": likelihood,
        "gradient": lambda *given: jax.grad(likelihood)(*given)[1:],
        "smoothing": lambda *given: each(dynamax.hmm_smoother, *given).smoothed_probs,
        "Viterbi": partial(each, dynamax.hmm_posterior_mode),
        "EM": lambda start, x: jax.lax.fori_loop(0, ITERATIONS, lambda _, now: iterate(now, x), start)[2],
    }[task]
    return partial(jax.jit(function), *jax.device_put((parameters, x)))


def with_hmmlearn(task: str, problem: Problem, parameters: Any, x: np.ndarray) -> Call:
    count, (kind, attributes) = math.prod(problem.batch), problem.emission.in_hmmlearn(*parameters[2:])
    data = x.reshape(count * problem.steps, -1), [problem.steps] * count

    def hmm() -> Any:
        built = kind(len(parameters[0]), n_iter=ITERATIONS, tol=0, init_params="", implementation="scaling")
        for name, value in {"startprob_": parameters[0], "transmat_": parameters[1], **attributes}.items():
            setattr(built, name, value)
        return built

    return {
        "likelihood": lambda: np.asarray(hmm().score(*data)),
        "smoothing": lambda: hmm().predict_proba(*data),
        "Viterbi": lambda: hmm().predict(*data),
        "EM": lambda: getattr(hmm().fit(*data), next(iter(attributes))),
    }[task]


def with_tfp(task: str, on_jax: bool, problem: Problem, parameters: Any, x: np.ndarray) -> Call:
    hmm = partial(problem.model, jfd if on_jax else tfd)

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
    for name, emission in EMISSIONS.items():
        for states, count, steps in SHAPES if name == "Normal" else OTHER_SHAPES:
            problem = Problem(emission, (count,) if count > 1 else (), steps)
            given = problem, *problem.arrays(states)
            for task in ("likelihood", "gradient", "smoothing", "Viterbi", "EM"):
                peers = {"dynamax": with_dynamax(task, *given)}
                if task != "gradient":
                    peers["hmmlearn"] = with_hmmlearn(task, *given)
                if task != "EM" and states < 64:  # where TFP is left out, it is far from the fastest peer
                    peers["TFP on JAX"] = with_tfp(task, True, *given)
                if task == "Viterbi" and states < 64:
                    peers["TFP"] = with_tfp(task, False, *given)
                title = f"{ITERATIONS} EM iterations" if task == "EM" else task
                yield Job(
                    f"{title}, {name}, {states} states, {count} × {steps} steps",
                    {backend: ours(task, backend, *given) for backend in BACKENDS},
                    peers,
                    group="HMM, gradient" if task == "gradient" else "HMM",
                )
