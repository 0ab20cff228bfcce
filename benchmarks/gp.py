"""Gaussian processes: the exact likelihood with its gradient, fitting and predicting, and a million points."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import gpytorch
import jax
import numpy as np
import tinygp
import torch
from sklearn.gaussian_process import GaussianProcessRegressor, kernels as sklearn_kernels

import probabstract as pa
from benchmarks.harness import Call, Job
from probabstract import distributions, kernels, ops

jax.config.update("jax_enable_x64", True)
BACKENDS = ("numpy", "jax", "torch", "tfp")
FEATURES = 4
START = np.log([1.0, 0.1, 1.0, 1.5, 2.0, 2.5])
"""The logs of the variance, the noise variance and a length scale for each input."""


def _data(count: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(count, FEATURES))
    return x, np.sin(x @ [1.5, 1.0, 0.5, 0.25]) + 0.3 * rng.normal(size=count)


def _our_process(logs: Any, x: Any) -> Any:
    values = ops.exp(logs)
    kernel = kernels.FeatureScaled(kernels.ExponentiatedQuadratic(ops.sqrt(values[0])), values[2:])
    return distributions.GaussianProcess(kernel, x, observation_noise_variance=values[1])


def _on_each_backend(function: Callable[..., Any], *arrays: np.ndarray) -> dict[str, Call]:
    calls = {}
    for backend in BACKENDS:
        with pa.using(backend=backend):
            natives = [ops.asarray(x) for x in arrays]
        calls[backend] = partial(pa.jit(function), *natives)
    return calls


def _scikit_learn(**options: Any) -> GaussianProcessRegressor:
    values = np.exp(START)
    kernel = values[0] * sklearn_kernels.RBF(values[2:]) + sklearn_kernels.WhiteKernel(values[1])
    return GaussianProcessRegressor(kernel, alpha=0, **options)


class _GPyTorch(gpytorch.models.ExactGP):
    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        logs = {"transform": torch.exp, "inv_transform": torch.log}
        positive = gpytorch.constraints.Positive
        likelihood = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=positive(**logs))
        super().__init__(torch.tensor(x), torch.tensor(y), likelihood)
        radial = gpytorch.kernels.RBFKernel(ard_num_dims=FEATURES, lengthscale_constraint=positive(**logs))
        self.kernel = gpytorch.kernels.ScaleKernel(radial, outputscale_constraint=positive(**logs))
        self.double()
        self.logs = [self.kernel.raw_outputscale, likelihood.raw_noise, radial.raw_lengthscale]
        torch.nn.utils.vector_to_parameters(torch.tensor(START), self.logs)

    def forward(self, x: torch.Tensor) -> Any:
        return gpytorch.distributions.MultivariateNormal(x.new_zeros(len(x)), self.kernel(x))

    def log_likelihood(self) -> torch.Tensor:
        with gpytorch.settings.max_cholesky_size(10**6):  # its default is an approximation
            return self.likelihood(self(*self.train_inputs)).log_prob(self.train_targets)


def _likelihood_job(count: int) -> Job:
    x, y = _data(count)
    regressor, model = _scikit_learn(optimizer=None).fit(x, y), _GPyTorch(x, y)

    def with_scikit_learn() -> Any:
        value, gradient = regressor.log_marginal_likelihood(START[[0, 2, 3, 4, 5, 1]], True, clone_kernel=False)
        return value, gradient[[0, 5, 1, 2, 3, 4]]

    def with_gpytorch() -> Any:
        value = model.log_likelihood()
        return value.detach(), torch.autograd.grad(value, model.logs)

    @jax.jit
    @jax.value_and_grad
    def with_tinygp(logs: Any, x: Any, y: Any) -> Any:
        values = jax.numpy.exp(logs)
        kernel = values[0] * tinygp.transforms.Linear(1 / values[2:], tinygp.kernels.ExpSquared())
        return tinygp.GaussianProcess(kernel, x, diag=values[1]).log_probability(y)

    on_jax = jax.device_put((START, x, y))
    peers = {"GPyTorch": with_gpytorch, "tinygp": lambda: with_tinygp(*on_jax)}
    if count < 4000:  # there it is no faster than the others, and would add most of a minute
        peers["scikit-learn"] = with_scikit_learn
    ours = pa.value_and_grad(lambda logs, x, y: _our_process(logs, x).log_prob(y))
    return Job(
        f"exact log likelihood and gradient, n = {count:,}",
        _on_each_backend(ours, START, x, y),
        peers,
        group="GP likelihood" if count >= 1000 else "GP likelihood, n = 100",
    )


def _fit_job(count: int) -> Job:
    (x, y), (new, _) = _data(count), _data(500, seed=1)

    def ours() -> Any:
        values = np.exp(START)
        kernel = kernels.FeatureScaled(kernels.ExponentiatedQuadratic(np.sqrt(values[0])), values[2:])
        start = distributions.GaussianProcess(kernel, x, observation_noise_variance=values[1])
        posterior = pa.infer.fit(start, y, fixed="length_scale").distribution.posterior_predictive(y, new)
        return posterior.mean(), posterior.stddev()

    def with_scikit_learn() -> Any:
        with warnings.catch_warnings(action="ignore"):
            return _scikit_learn().fit(x, y).predict(new, return_std=True)

    def with_gpytorch() -> Any:
        model = _GPyTorch(x, y)
        optimizer = torch.optim.LBFGS(model.logs, max_iter=200, tolerance_change=1e-6, line_search_fn="strong_wolfe")

        def closure() -> torch.Tensor:
            optimizer.zero_grad()
            loss = -model.log_likelihood()
            loss.backward()
            return loss

        optimizer.step(closure)
        with torch.no_grad(), gpytorch.settings.max_cholesky_size(10**6):
            predictive = model.likelihood(model.eval()(torch.tensor(new)))
            return predictive.mean, predictive.stddev

    peers = {"scikit-learn": with_scikit_learn, "GPyTorch": with_gpytorch}
    return Job(f"fit and predict, n = {count:,}", dict.fromkeys(BACKENDS, ours), peers, tolerance=1e-3, group="GP fit")


def _seasonal_job(count: int) -> Job:
    rng = np.random.default_rng(0)
    times = np.sort(rng.uniform(0, 40, count))
    y, logs = np.sin(times) + 0.3 * rng.normal(size=count), np.log([2, 20, 1, 30, 1.3, 6, 0.1])

    def ours(logs: Any, times: Any, y: Any) -> Any:
        trend, reach, season, decay, length, period, noise = ops.unstack(ops.exp(logs))
        wave = kernels.MaternThreeHalves(season, decay) * kernels.ExpSinSquared(1.0, length, period)
        kernel = kernels.ExponentiatedQuadratic(trend, reach) + wave
        return distributions.GaussianProcess(kernel, times, observation_noise_variance=noise).log_prob(y)

    def theirs(logs: Any, times: Any, y: Any) -> Any:
        trend, reach, season, decay, length, period, noise = jax.numpy.exp(logs)
        wave = season**2 * tinygp.kernels.Matern32(decay) * tinygp.kernels.ExpSineSquared(period, gamma=2 / length**2)
        kernel = trend**2 * tinygp.kernels.ExpSquared(reach) + wave
        return tinygp.GaussianProcess(kernel, times, diag=noise).log_probability(y)

    return Job(
        f"trend and season, log likelihood and gradient, n = {count:,}",
        _on_each_backend(pa.value_and_grad(ours), logs, times, y),
        {"tinygp": partial(jax.jit(jax.value_and_grad(theirs)), *jax.device_put((logs, times, y)))},
        group="GP likelihood",
    )


def _long_series_jobs(count: int) -> Iterator[Job]:
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.exponential(0.1, count))
    y, logs = np.sin(times) + 0.3 * rng.normal(size=count), np.log([1.0, 2.0, 0.1])
    new = np.linspace(0, times[-1], 1000)

    def ours(logs: Any, times: Any) -> Any:
        values = ops.exp(logs)
        kernel = kernels.MaternThreeHalves(values[0], values[1])
        return distributions.GaussianProcess(kernel, times, observation_noise_variance=values[2])

    def theirs(logs: Any, times: Any) -> Any:
        values = jax.numpy.exp(logs)
        kernel = tinygp.kernels.quasisep.Matern32(scale=values[1], sigma=values[0])
        return tinygp.GaussianProcess(kernel, times, diag=values[2], assume_sorted=True)

    scores = (lambda *at: ours(*at[:2]).log_prob(at[2]), lambda *at: theirs(*at[:2]).log_probability(at[2]))
    tasks = {
        "log likelihood": scores,
        "log likelihood and gradient": (pa.value_and_grad(scores[0]), jax.value_and_grad(scores[1])),
        "1,000 predictive means": (
            lambda *at: ours(*at[:2]).posterior_predictive(at[2], new).mean(),
            lambda *at: theirs(*at[:2]).predict(at[2], new),
        ),
    }
    for task, (our_call, their_call) in tasks.items():
        yield Job(
            f"Matérn 3/2 {task}, n = {count:,}",
            _on_each_backend(our_call, logs, times, y),
            {"tinygp quasiseparable": partial(jax.jit(their_call), *jax.device_put((logs, times, y)))},
            group="GP, a million points",
        )


def jobs() -> Iterator[Job]:
    for count in (100, 1000, 2000, 4000):
        yield _likelihood_job(count)
    yield _seasonal_job(1000)
    yield _fit_job(1000)
    yield from _long_series_jobs(10**6)
