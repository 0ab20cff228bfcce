"""Common training losses with their gradients on torch, between torch's own operations, as a training loop has them."""

from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch

import probabstract as pa
from benchmarks.harness import Job

Tensor = torch.Tensor


def _squashed_by_torch(normal: Any) -> tuple[Tensor, Tensor]:
    tanh = torch.distributions.TanhTransform(cache_size=1)
    policy = torch.distributions.Independent(torch.distributions.TransformedDistribution(normal, [tanh]), 1)
    return (action := policy.rsample()), policy.log_prob(action)


OURS = SimpleNamespace(
    **vars(pa.distributions),
    gaussian=pa.distributions.MultivariateNormalTriL,
    draw=lambda one: one.sample(),
    squashed=lambda normal: pa.distributions.Independent(pa.bijectors.Tanh()(normal), 1).sample_and_log_prob(),
)
THEIRS = SimpleNamespace(
    **vars(torch.distributions),
    gaussian=lambda loc, factor: torch.distributions.MultivariateNormal(loc, scale_tril=factor),
    draw=lambda one: one.rsample(),
    squashed=_squashed_by_torch,
)


def policy(d: Any, logits: Tensor, noise: Tensor) -> Tensor:
    choice = d.Categorical(logits=logits)
    return choice.log_prob(noise[:, 0].argsort() % logits.shape[1]) + 0.1 * choice.entropy()


def distillation(d: Any, logits: Tensor, teacher: Tensor) -> Tensor:
    return d.kl_divergence(d.Categorical(logits=teacher), d.Categorical(logits=logits))


def squashed_policy(d: Any, loc: Tensor, log_scale: Tensor) -> Tensor:
    action, log_prob = d.squashed(d.Normal(loc, log_scale.exp()))
    return action.sum(-1) + log_prob


def autoencoder(d: Any, logits: Tensor, pixels: Tensor) -> Tensor:
    code = d.Independent(d.Normal(logits[:, :20], logits[:, 20:40].exp()), 1)
    divergence = d.kl_divergence(code, d.Independent(d.Normal(torch.zeros(20), 1.0), 1))
    return (
        d.draw(code).sum(-1) + divergence - d.Independent(d.Bernoulli(logits=logits), 1).log_prob(pixels.sign().relu())
    )


def mixture(d: Any, outputs: Tensor, targets: Tensor) -> Tensor:
    logits, loc, log_scale = outputs.chunk(3, -1)
    return d.MixtureSameFamily(d.Categorical(logits=logits), d.Normal(loc, log_scale.exp())).log_prob(targets[:, 0])


def gaussian(d: Any, free: Tensor, points: Tensor) -> Tensor:
    square = free[: free.shape[1]]
    return d.gaussian(free[-1], 0.1 * square.tril(-1) + square.diag().exp().diag()).log_prob(points)


def counts(d: Any, logits: Tensor, noise: Tensor) -> Tensor:
    return d.NegativeBinomial(logits[0].exp(), logits=logits).log_prob((4 * noise).square().floor())


def proportions(d: Any, log_concentration: Tensor, noise: Tensor) -> Tensor:
    return (d.draw(d.Dirichlet(log_concentration.exp())) * noise).sum(-1)


LOSSES: dict[str, tuple[Callable[..., Tensor], list[tuple[int, int]]]] = {
    "a categorical policy with its entropy": (policy, [(64, 4), (256, 18), (512, 1000)]),
    "a KL between logits": (distillation, [(256, 18), (512, 1000)]),
    "a squashed Gaussian policy": (squashed_policy, [(256, 6), (4096, 17)]),
    "a variational autoencoder": (autoencoder, [(128, 784)]),
    "a mixture density": (mixture, [(256, 15), (4096, 30)]),
    "a full Gaussian": (gaussian, [(200, 8), (200, 50)]),
    "negative binomial counts": (counts, [(128, 784)]),
    "a Dirichlet draw": (proportions, [(64, 10)]),
}
WITH_DRAWS = (squashed_policy, autoencoder, proportions)


def with_gradient(loss: Callable[..., Tensor], library: Any, outputs: Tensor, data: Tensor) -> Tensor:
    return torch.autograd.grad(loss(library, outputs, data).sum(), outputs)[0]


def _spread(leaves: list[Any]) -> Any:
    """The generators differ, so of a gradient through draws only the shape and the typical size can agree."""
    return [len(leaves[0]) / 1e3, abs(leaves[0]).mean()]


def jobs() -> Iterator[Job]:
    torch.manual_seed(0)
    for title, (loss, shapes) in LOSSES.items():
        for rows, columns in shapes:
            arrays = 0.5 * torch.randn(rows, columns).requires_grad_(), 0.5 * torch.randn(rows, columns)
            ours, theirs = (partial(with_gradient, loss, library, *arrays) for library in (OURS, THEIRS))
            agreement: dict[str, Any] = (
                {"answer": _spread, "tolerance": 0.2} if loss in WITH_DRAWS else {"tolerance": 1e-3}
            )
            name = f"{title}, {rows} × {columns}"
            yield Job(
                name, {"torch": ours}, {"torch": theirs}, dtype="float32", group="Losses", seconds=1.5, **agreement
            )
