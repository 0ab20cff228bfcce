"""Flows steered by the built-in network."""

from typing import Any

import numpy as np

from probabstract import bijectors
from probabstract.bijectors.conditioners import Linear
from probabstract.ops import Array
from probabstract_conformance.builders import ORDINARY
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


ROWS = [Row("Conditioner", ours, INPUTS, theirs, gradients=list(INPUTS), tolerance=ORDINARY)]
