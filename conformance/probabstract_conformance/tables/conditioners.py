"""Flows steered by the built-in network."""

from functools import partial
from typing import Any

import numpy as np
from scipy import optimize, special

from probabstract import bijectors, ops
from probabstract.bijectors.conditioners import Linear
from probabstract.ops import Array
from probabstract_conformance.builders import ORDINARY, with_portable
from probabstract_conformance.rows import Row

WAVES = np.cos(np.arange(30.0) ** 2)
INPUTS = {"x": WAVES[:6].reshape(2, 3), "first": WAVES[6:9].reshape(1, 3), "second": WAVES[9:21].reshape(3, 4)}


def ours(x: Array, first: Array, second: Array) -> dict[str, Array]:
    network = bijectors.Conditioner([Linear(first, [0.5] * 3), Linear(second, [0.25] * 4)])
    y, log_det = bijectors.RealNVP(1, shift_and_log_scale_fn=network).forward_and_log_det(x)
    return {"y": y, "log_det": log_det}


def theirs(x: Any, first: Any, second: Any) -> dict[str, Any]:
    outputs = np.tanh(x[:, :1] @ first + 0.5) @ second + 0.25
    shift, log_scale = outputs[:, ::2], 5 * np.tanh(outputs[:, 1::2] / 5)
    return {"y": np.column_stack([x[:, 0], x[:, 1:] * np.exp(log_scale) + shift]), "log_det": log_scale.sum(-1)}


STEERED = {"x": [[0.4, -0.7], [-1.0, 1.6], [0.2, -1.9], [0.9, 2.5], [-0.3, 0.1]], "weight": WAVES[21:29].reshape(1, 8)}


def our_spline(method: str, x: Array, weight: Array) -> dict[str, Array]:
    network = bijectors.Conditioner([Linear(weight, WAVES[:8])], bins=3, bound=2.0)
    y, log_det = getattr(bijectors.RealNVP(1, bijector_fn=network), method)(x)
    return {"y": y, "log_det": log_det}


def free_knots(numbers: Any) -> Any:
    """Their x, their y and their slopes."""
    xs, ys = (np.cumsum([-2, *4 * (0.001 / 3 + 0.999 * special.softmax(part))]) for part in (numbers[:3], numbers[3:6]))
    return xs, ys, [1, *(0.001 + 0.999 * np.log2(1 + np.exp(numbers[6:]))), 1]


def curve(knots: Any, x: float) -> tuple[float, float]:
    """The value and the slope, by equations 4 and 5 of Durkan and others, "Neural spline flows" (2019)."""
    xs, ys, slopes = knots
    if not xs[0] < x < xs[-1]:
        return x, 1.0
    k = np.searchsorted(xs, x) - 1
    d0, d1, width, height = slopes[k], slopes[k + 1], xs[k + 1] - xs[k], ys[k + 1] - ys[k]
    s, t = height / width, (x - xs[k]) / width
    below = s + (d0 + d1 - 2 * s) * t * (1 - t)
    slope = s**2 * (d1 * t**2 + 2 * s * t * (1 - t) + d0 * (1 - t) ** 2) / below**2
    return ys[k] + height * (s * t**2 + d0 * t * (1 - t)) / below, slope


def inverse_curve(knots: Any, y: float) -> tuple[float, float]:
    x = optimize.brentq(lambda x: curve(knots, x)[0] - y, -3, 3, xtol=1e-16, rtol=1e-15)
    return x, 1 / curve(knots, x)[1]


def their_spline(function: Any, x: Any, weight: Any) -> dict[str, Any]:
    moved, slopes = np.transpose([function(free_knots(kept * weight[0] + WAVES[:8]), moving) for kept, moving in x])
    return {"y": np.column_stack([x[:, 0], moved]), "log_det": np.log(slopes)}


FREE = {
    "value": [-2.5, -1.9, -1.2, -0.6, -0.1, 0.3, 0.8, 1.1, 1.7, 1.98, 2.2],
    "numbers": 2 * np.cos(np.arange(88.0) ** 2).reshape(11, 8),
}
GIVEN = {
    "value": FREE["value"],
    **{name: 1.3 + np.cos(k * np.arange(33.0) ** 2).reshape(11, 3) for k, name in enumerate(["widths", "heights"], 1)},
    "slopes": 1.2 + WAVES[:22].reshape(11, 2),
    "low": [-1.8],
}


def both_ways(spline: Any, *arrays: Array, **options: Any) -> dict[str, Array]:
    y, forward = spline(*arrays, inverts=False, with_log_det=True, **options)
    x, inverse = spline(*arrays, inverts=True, with_log_det=True, **options)
    return {"y": y, "forward": forward, "x": x, "inverse": inverse}


def their_both_ways(knots: Any, value: Any) -> dict[str, Any]:
    (y, forward), (x, inverse) = (np.transpose([*map(one, knots, value)]) for one in (curve, inverse_curve))
    return {"y": y, "forward": np.log(forward), "x": x, "inverse": np.log(inverse)}


def our_free_spline(free_spline: Any, value: Array, numbers: Array) -> dict[str, Array]:
    return both_ways(free_spline, value, numbers, bound=2.0)


def their_free_spline(value: Any, numbers: Any) -> dict[str, Any]:
    return their_both_ways([*map(free_knots, numbers)], value)


def our_given_spline(given_spline: Any, value: Array, widths: Array, heights: Array, **rest: Array) -> dict[str, Array]:
    sizes = [3.7 * one / ops.sum(one, -1, keepdims=True) for one in (widths, heights)]
    return both_ways(given_spline, value, *sizes, rest["slopes"], rest["low"])


def their_given_spline(value: Any, widths: Any, heights: Any, slopes: Any, low: Any) -> dict[str, Any]:
    xs, ys = ([low + np.cumsum([0, *3.7 * row / row.sum()]) for row in one] for one in (widths, heights))
    return their_both_ways([*zip(xs, ys, [[1, *row, 1] for row in slopes], strict=True)], value)


LAYER = {"a": WAVES[:6].reshape(2, 3), "b": WAVES[9:21].reshape(3, 4), "bias": WAVES[21:25]}
ROWS = [
    Row("Conditioner", ours, INPUTS, theirs, gradients=list(INPUTS), tolerance=ORDINARY),
    *[
        Row(
            f"Conditioner with bins, {method}",
            partial(our_spline, method),
            STEERED,
            partial(their_spline, function),
            gradients=list(STEERED),
            tolerance=ORDINARY,
        )
        for method, function in [("forward_and_log_det", curve), ("inverse_and_log_det", inverse_curve)]
    ],
    *with_portable(
        "free_spline",
        Row("free_spline", our_free_spline, FREE, their_free_spline, gradients=list(FREE), tolerance=ORDINARY),
    ),
    *with_portable(
        "given_spline",
        Row("given_spline", our_given_spline, GIVEN, their_given_spline, gradients=list(GIVEN), tolerance=ORDINARY),
    ),
    *with_portable(
        "dense",
        Row(
            "dense",
            lambda dense, a, b, bias: dense(a, b, bias, bends=True),
            LAYER,
            lambda a, b, bias: np.tanh(a @ b + bias),
            gradients=list(LAYER),
            tolerance=ORDINARY,
        ),
    ),
    *with_portable(
        "plain_softmax",
        Row(
            "plain_softmax",
            lambda softmax, x: softmax(x, axis=0),
            {"x": [[0.5, 300.0], [-1.0, 301.0], [2.0, 290.0]]},
            lambda x: special.softmax(x, 0),
        ),
    ),
]
