"""Loops, and derivative rules to second order."""

from functools import partial
from typing import Any

import numpy as np
from scipy import signal, special

import probabstract as pa
from probabstract import ops
from probabstract.ops import Array
from probabstract_conformance.rows import Row

row = partial(Row, quick=True)


def decay(rate: Array, x: Array, reverse: bool = False) -> dict[str, Array]:
    def step(state: Array, value: Array) -> tuple[Array, Array]:
        return rate * state + value, rate * state + value

    last, states = ops.scan(step, ops.zeros(2, like=x), x, reverse=reverse)
    return {"last": last, "states": states}


def filtered(rate: Any, x: Any, reverse: bool = False) -> dict[str, Any]:
    order = slice(None, None, -1 if reverse else 1)
    states = signal.lfilter([1], [1, -rate], x[order], axis=0)
    return {"last": states[-1], "states": states[order]}


@ops.routine(fused=True)
def conformance_halvings(x: Array) -> Array:
    return ops.while_loop(lambda state: ops.any(state > 1), lambda state: ops.where(state > 1, state / 2, state), x)


@ops.routine(fused=True)
def conformance_choice(x: Array) -> Array:
    return ops.cond(ops.sum(x) > 0, lambda: [x * x], lambda: [ops.sin(x)])[0]


@ops.routine(fused=True)
def conformance_decay(rate: Array, x: Array) -> Array:
    return decay(rate, x)["states"]


@ops.routine(fused=True)
def conformance_norm(x: Array) -> Array:
    """Without a gradient of its own, so that only the rule below can give one."""
    return ops.stop_gradient(ops.sqrt(ops.vecdot(x, x)))


conformance_norm.gradient(
    lambda x: (conformance_norm.portable(x), ops.vecdot(x, x)),
    lambda wanted, outputs, x: [x / ops.sqrt(outputs[1])[..., None]],
)

SERIES = {"rate": 0.5, "x": np.cos(np.arange(10.0)).reshape(5, 2) + 2}
VECTORS = {"x": [[3.0, 4.0], [1.0, -2.0]]}
ROWS = [
    row("ops.scan", decay, SERIES, filtered, gradients=["rate", "x"]),
    row(
        "ops.scan in reverse",
        partial(decay, reverse=True),
        SERIES,
        partial(filtered, reverse=True),
        gradients=["rate", "x"],
    ),
    row(
        "ops.scan in a fused routine",
        lambda rate, x: conformance_decay(rate, x),
        SERIES,
        lambda **s: filtered(**s)["states"],
        gradients=["rate", "x"],
    ),
    row(
        "ops.cond",
        lambda x: ops.add(conformance_choice(x), conformance_choice(ops.negative(x))),
        {"x": [0.5, 3.0]},
        lambda x: x * x - np.sin(x),
        gradients=["x"],
    ),
    row(
        "ops.while_loop",
        lambda x: conformance_halvings(x),
        {"x": [0.3, 5.0, 100.0]},
        lambda x: x / 2 ** np.ceil(np.log2(x)).clip(0),
    ),
    row(
        "with_derivative", lambda x: conformance_norm(x), VECTORS, lambda x: np.linalg.norm(x, axis=-1), gradients=["x"]
    ),
    row(
        "with_derivative, twice, reusing the forward pass",
        lambda x: pa.grad(lambda x: ops.sum(conformance_norm(x)))(x),
        VECTORS,
        lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True),
        gradients=["x"],
        compiles=False,
        needs_gradients=True,
    ),
    row(
        "with_derivative, twice, elementwise",
        lambda x: pa.grad(lambda x: ops.sum(ops.sigmoid(x)))(x),
        VECTORS,
        lambda x: special.expit(x) * special.expit(-x),
        gradients=["x"],
        compiles=False,
        needs_gradients=True,
    ),
]
