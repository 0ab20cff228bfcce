"""Operations on each element: values, broadcasting gradients, and the edges where frameworks differ."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from probabstract import ops
from probabstract_conformance.builders import with_portable
from probabstract_conformance.rows import Row, Tolerance

inf, nan = np.inf, np.nan
TIGHT = Tolerance(scale=0.1)


def row(name: str, inputs: dict[str, Any], oracle: Callable[..., Any], case: str = "", **more: Any) -> Row:
    """A row for `ops.<name>(*inputs)`."""
    function = getattr(ops, name)
    return Row(
        f"ops.{name}{case and f' {case}'}",
        lambda **arrays: function(*[arrays[key] for key in inputs]),
        inputs,
        lambda **arrays: oracle(*[arrays[key] for key in inputs]),
        **{"tolerance": TIGHT, "quick": True, **more},
    )


REALS, POSITIVES, FRACTIONS = (
    [-2.5, -0.3, 1e-9, 0.7, 3.0, 11.0],
    [1e-20, 0.02, 0.7, 1.5, 40.0, 1e20],
    [-0.9, -0.3, 1e-9, 0.2, 0.5, 0.8],
)
EDGES = [-inf, -1.0, 0.0, 1.0, inf, nan]
UNARY: dict[str, tuple[Callable[..., Any], list[float]]] = {
    "abs": (np.abs, REALS),
    "sqrt": (np.sqrt, POSITIVES),
    "exp": (np.exp, REALS),
    "expm1": (np.expm1, REALS),
    "log": (np.log, POSITIVES),
    "log1p": (np.log1p, POSITIVES),
    "sin": (np.sin, FRACTIONS),
    "cos": (np.cos, FRACTIONS),
    "tan": (np.tan, FRACTIONS),
    "asin": (np.arcsin, FRACTIONS),
    "acos": (np.arccos, FRACTIONS),
    "atan": (np.arctan, REALS),
    "sinh": (np.sinh, REALS),
    "cosh": (np.cosh, REALS),
    "tanh": (np.tanh, REALS),
    "asinh": (np.arcsinh, REALS),
    "acosh": (np.arccosh, [1.1, 1.5, 2.0, 9.0, 40.0, 1e10]),
    "atanh": (np.arctanh, FRACTIONS),
    "sigmoid": (special.expit, REALS),
    "softplus": (lambda x: np.logaddexp(x, 0), REALS),
}
PAIR = {"a": [[0.5], [2.0]], "b": [1.5, 0.25, 3.0]}
BINARY: dict[str, Callable[..., Any]] = {
    "pow": np.power,
    "atan2": np.arctan2,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "logaddexp": np.logaddexp,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "divide": np.divide,
}
WORDS = {"a": np.array([1, -1, 2**31 - 1, -(2**31), 123456789], np.int32), "b": np.array([[0], [7], [31]], np.int32)}
WITH_NAN = {"a": [1.0, nan, -inf, inf, nan, -inf], "b": [nan, 1.0, 2.0, inf, nan, -inf]}
HALVES = [-2.5, -0.2, 0.0, 0.5, 1.5, 2.7]

ROWS = [
    *[row(name, {"x": points}, oracle, gradients=["x"]) for name, (oracle, points) in UNARY.items()],
    *[row(name, {"x": EDGES}, oracle, "at the edges", quick=False) for name, (oracle, _) in UNARY.items()],
    *[row(name, PAIR, oracle, gradients=["a", "b"]) for name, oracle in BINARY.items()],
    *[row(name, WITH_NAN, BINARY[name], "with NaN") for name in ("maximum", "minimum", "logaddexp")],
    *[row(name, {"x": EDGES}, getattr(np, name)) for name in ("isnan", "isfinite", "isinf", "sign")],
    *[row(name, {"x": HALVES}, getattr(np, name), slopes={"x": [0] * 6}) for name in ("floor", "ceil", "round")],
    *[
        row(name, {"a": [1.0, 2.0], "b": [1.0, 2.0]}, BINARY[name], "at a tie", slopes={"a": [0.5] * 2, "b": [0.5] * 2})
        for name in ("maximum", "minimum")
    ],
    row("abs", {"x": [0.0, -2.0]}, np.abs, "at its kink", slopes={"x": [0, -1]}),
    row("exp", {"x": [0, 3]}, np.exp, "of integers"),
    row("maximum", {"a": [1, 5], "b": [3, 2]}, np.maximum, "of integers"),
    row("multiply", {"a": [1, 5], "b": [0.5, 2.5]}, np.multiply, "of mixed kinds"),
    row("expm1", {"x": [-20.0, -60.0]}, np.expm1, "in the tail", slopes={"x": np.exp([-20, -60])}),
    row("tanh", {"x": [-20.0, 0.0]}, np.tanh, "in the tail", slopes={"x": np.cosh([20, 0]) ** -2}),
    row(
        "sigmoid",
        {"x": [-60.0, 0.0, 30.0]},
        special.expit,
        "in the tails",
        slopes={"x": np.cosh([30, 0, 15]) ** -2 / 4},
    ),
    row(
        "softplus",
        {"x": [-60.0, 0.0, 200.0]},
        UNARY["softplus"][0],
        "in the tails",
        slopes={"x": special.expit([-60, 0, 200])},
    ),
    with_portable("softplus", Row("ops.softplus", lambda softplus, x: softplus(x), {"x": REALS}, UNARY["softplus"][0]))[
        1
    ],
    row("where", {"c": [True, False, True], "a": [[1.0], [2.0]], "b": 0.5}, np.where, gradients=["a", "b"]),
    row("clip", {"x": HALVES, "low": -1.0, "high": 1.0}, np.clip, gradients=["x", "low", "high"]),
    row("bitwise_left_shift", WORDS, np.left_shift),
    row("bitwise_right_shift", WORDS, np.right_shift),
    row("stop_gradient", {"x": REALS}, np.asarray, slopes={"x": [0] * 6}),
    Row(
        "ops.branch",
        lambda x: ops.branch(ops.greater(x, 0), ops.sqrt, ops.square, x),
        {"x": [-2.0, 0.0, 4.0]},
        lambda x: np.where(x > 0, np.sqrt(x), x**2),
        slopes={"x": [-4, 0, 0.25]},
        quick=True,
    ),
    Row(
        "ops.replace_where",
        lambda x, y: ops.replace_where(ops.greater(x, 0), ops.add, [x, y], x),
        {"x": [[-2.0, 1.0], [3.0, -4.0]], "y": [10.0, 20.0]},
        lambda x, y: np.where(x > 0, x + y, x),
        quick=True,
    ),
]
