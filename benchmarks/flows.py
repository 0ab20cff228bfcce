"""Flows of four layers on vectors of 8, beside zuko on torch and Distrax on JAX, with the same tanh networks.

Each library bounds a layer's scales and slopes in its own way. With small last weights those agree to second order.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import distrax
import jax
import numpy as np
import torch
import zuko

from benchmarks.harness import Job
from probabstract import bijectors, distributions
from probabstract.bijectors import Conditioner
from probabstract.runtime import trees

SIZE, HALF, DEPTH, HIDDEN, BINS, BOUND = 8, 4, 4, (64, 64), 8, 4.0
SLOPE_AT_ZERO = 0.5 / math.log(2)
"""Of the logarithm of our knot slopes, against the network's output."""
UNBOUNDED = {"slope": 1e-300}
OWN = " on your own network"
GIVEN = "RationalQuadraticSpline coupling"
KINDS = (
    "affine coupling",
    "spline coupling",
    "MAF",
    *[kind + OWN for kind in ("affine coupling", "spline coupling", GIVEN)],
)


def networks(kind: str) -> list[Conditioner]:
    def nudged(leaf: np.ndarray) -> np.ndarray:
        return (leaf + generator.normal(0, 0.01, leaf.shape)).astype("float32")

    generator = np.random.default_rng(0)
    make = partial(Conditioner.autoregressive, SIZE) if kind == "MAF" else partial(Conditioner.coupling, HALF, HALF)
    bins = BINS if "spline" in kind.lower() else None
    return trees.map_leaves(nudged, [make(HIDDEN, bins=bins, bound=BOUND, seed=seed) for seed in range(DEPTH)])


def ours(kind: str, nets: list[Conditioner], like: Any) -> distributions.Distribution:
    own_ops: Any = torch if isinstance(like, torch.Tensor) else jax.numpy
    softmax, unstack = (torch.softmax, torch.unbind) if own_ops is torch else (jax.nn.softmax, jax.numpy.unstack)

    def step(raw: Any) -> Any:
        if GIVEN not in kind:
            return bijectors.FreeSpline(raw, BOUND) if "spline" in kind else unstack(raw, axis=-1)
        *sizes, slopes = raw.split(BINS, -1) if own_ops is torch else own_ops.split(raw, [BINS, 2 * BINS], -1)
        widths, heights = (2 * BOUND * softmax(one, -1) for one in sizes)
        return bijectors.RationalQuadraticSpline(widths, heights, own_ops.exp(SLOPE_AT_ZERO * slopes), -BOUND)

    def own(net: Conditioner) -> Any:
        return lambda kept, _: step(outputs(net, own_ops.tanh, kept))

    role = "bijector_fn" if nets[0].bins else "shift_and_log_scale_fn"
    steps = [
        bijectors.MaskedAutoregressiveFlow(net)
        if kind == "MAF"
        else bijectors.Invert(bijectors.RealNVP(HALF * (-1) ** index, **{role: own(net) if OWN in kind else net}))
        for index, net in enumerate(nets)
    ]
    return bijectors.Chain(steps)(distributions.MultivariateNormalDiag(like * 0))


@cache
def mask(degrees: Any) -> torch.Tensor:
    return torch.tensor(np.less_equal.outer(*degrees))


def outputs(net: Conditioner, tanh: Any, x: Any) -> Any:
    """The network in the framework's own operations."""
    for index, layer in enumerate(net.layers):
        x = (tanh(x) if index else x) @ (
            layer.weight * mask(layer.degrees) if layer.degrees else layer.weight
        ) + layer.bias
    return x.reshape(len(x), -1, 2 if net.bins is None else 3 * BINS - 1)


def by_zuko(kind: str, nets: list[Conditioner], like: Any) -> Any:
    t = zuko.transforms

    def step(net: Conditioner, x: Any) -> Any:
        raw = outputs(net, torch.tanh, x)
        if net.bins:
            widths, heights, slopes = raw.split(BINS, -1)
            each = t.MonotonicRQSTransform(widths, heights, SLOPE_AT_ZERO * slopes, BOUND, **UNBOUNDED)
        else:
            each = t.MonotonicAffineTransform(*(-raw if kind == "MAF" else raw).unbind(-1), **UNBOUNDED)
        return t.DependentTransform(each, 1)

    steps = [
        t.AutoregressiveTransform(partial(step, net), SIZE)
        if kind == "MAF"
        else t.CouplingTransform(partial(step, net), (torch.arange(SIZE) < HALF) ^ bool(index % 2))
        for index, net in enumerate(nets)
    ]
    return zuko.distributions.NormalizingFlow(
        t.ComposedTransform(*steps), zuko.distributions.DiagNormal(like * 0, like * 0 + 1)
    )


def by_distrax(kind: str, nets: list[Conditioner], like: Any) -> Any:
    def step(raw: Any) -> Any:
        if "affine" in kind:
            return distrax.ScalarAffine(raw[..., 0], log_scale=raw[..., 1])
        slopes = jax.numpy.pad(raw[..., 2 * BINS :], [(0, 0), (0, 0), (1, 1)]) * (SLOPE_AT_ZERO / (1 - 1 / math.e))
        return distrax.RationalQuadraticSpline(jax.numpy.concatenate([raw[..., : 2 * BINS], slopes], -1), -BOUND, BOUND)

    steps = [
        distrax.Inverse(distrax.SplitCoupling(HALF, 1, partial(outputs, net, jax.numpy.tanh), step, bool(index % 2)))
        for index, net in enumerate(nets)
    ]
    return distrax.Transformed(distrax.MultivariateNormalDiag(like * 0), distrax.Chain(steps))


def on_torch(build: Any, kind: str, x: np.ndarray) -> dict[str, Callable[[], Any]]:
    nets, points = [net.with_variables(backend="torch") for net in networks(kind)], torch.tensor(x)
    weights = [variable for net in nets for variable in net.trainable_variables]
    flow = build(kind, nets, points[0])
    from_noise = flow.bijector.forward if build is ours else flow.transform.inv

    def with_gradient() -> Any:
        log_prob = flow.log_prob(points)
        torch.autograd.grad(log_prob.mean(), weights)
        return log_prob.detach()

    return {"density and gradient": with_gradient, "noise to draws": torch.no_grad()(lambda: from_noise(points))}


def on_jax(build: Any, kind: str, x: np.ndarray) -> dict[str, Callable[[], Any]]:
    def mean_and_each(nets: list[Conditioner], points: Any) -> Any:
        log_prob = build(kind, nets, points[0]).log_prob(points)
        return log_prob.mean(), log_prob

    arguments = jax.device_put((networks(kind), x))
    gradient = jax.jit(jax.grad(mean_and_each, has_aux=True))
    from_noise = jax.jit(lambda nets, points: build(kind, nets, points[0]).bijector.forward(points))
    return {
        "density and gradient": lambda: jax.block_until_ready(gradient(*arguments))[1],
        "noise to draws": lambda: from_noise(*arguments),
    }


def jobs() -> Iterator[Job]:
    for count in (256, 1024, 8192):
        x = np.random.default_rng(1).normal(size=(count, SIZE)).astype("float32")
        for kind in KINDS:
            contests = [("torch", on_torch, "zuko", by_zuko), ("jax", on_jax, "Distrax", by_distrax)]
            for backend, calls, peer, theirs in contests[: 1 if kind == "MAF" else 2]:  # Distrax has no MAF
                for (task, call), other in zip(
                    calls(ours, kind, x).items(), calls(theirs, kind, x).values(), strict=True
                ):
                    title = f"{kind}, {task}, {count} points"
                    timing: dict[str, Any] = {"seconds": 0.6, "rounds": 7}
                    yield Job(
                        title, {backend: call}, {peer: other}, tolerance=2e-2, dtype="float32", group="Flows", **timing
                    )
