"""Operations that make, reduce, rearrange and index arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from probabstract import ops
from probabstract_conformance.rows import Row, Tolerance

inf, nan = np.inf, np.nan
CUBE = {"x": np.cos(np.arange(24.0) ** 2).reshape(2, 3, 4) + 1.5}
WITH_NAN = {"x": [[1.0, nan, 3.0, nan], [2.0, 5.0, 5.0, -inf], [inf, 0.0, nan, -1.0]]}


def row(name: str, inputs: dict[str, Any], call: Callable[..., Any], theirs: Any = np, **more: Any) -> Row:
    """A row for `call(xp, **inputs)`, which is written once for our namespace and for NumPy's."""
    options = {"tolerance": Tolerance(scale=0.1), "quick": True, **more}
    return Row(
        f"ops.{name}", lambda **arrays: call(ops, **arrays), inputs, lambda **arrays: call(theirs, **arrays), **options
    )


def reduction(name: str, theirs: Any = np) -> Row:
    def call(xp: Any, x: Any) -> dict[str, Any]:
        function = getattr(xp, name)
        return {"all": function(x), "one": function(x, axis=-2), "two": function(x, axis=(0, 2), keepdims=True)}

    return row(name, CUBE, call, theirs, gradients=["x"], quick=name in ("sum", "prod", "max", "logsumexp"))


def long_sums(xp: Any, x: Any) -> dict[str, Any]:
    column = xp.broadcast_to(x, (2**18, 2))
    return {
        "sum": xp.sum(column, axis=0),
        "cumulative": xp.take(xp.cumulative_sum(column, axis=0), [2**18 - 1], axis=0),
    }


def made(xp: Any, x: Any) -> dict[str, Any]:
    like = {"like": x} if xp is ops else {}
    return {
        "full": xp.full((2, 1), 0.1, **like),
        "scalar": xp.zeros((), **like),
        "empty": xp.ones((0, 2), **like),
        "arange": xp.arange(4, **like),
        "steps": xp.arange(0.5, 2.0, 0.5, **like),
        "linspace": xp.linspace(1.0, 2.0, 5, **like),
        "eye": xp.eye(2, 3, k=1, **like),
        "asarray": xp.asarray([0.1, 2.0], **like),
        "booleans": xp.asarray([True, False], **like),
        "ones_like": xp.ones_like(x),
    }


ROWS = [
    row("full, arange and asarray", {"x": [1.0]}, made),
    row("astype", {"x": [-1.7, 0.0, 2.9]}, lambda xp, x: {kind: xp.astype(x, kind) for kind in ("int32", "bool")}),
    *[reduction(name) for name in ("sum", "prod", "max", "min", "mean", "var", "std")],
    reduction("logsumexp", special),
    row(
        "sum over no axis and an empty one",
        {"x": [[1.0, 2.0]]},
        lambda xp, x: {"none": xp.sum(x, axis=()), "empty": xp.sum(xp.take(x, np.zeros(0, int), axis=0), axis=0)},
    ),
    row(
        "sum and mean of integers",
        {"x": [1, 2, 4], "b": [True, True]},
        lambda xp, x, b: {"sum": xp.sum(x), "mean": xp.mean(x), "count": xp.sum(b)},
    ),
    row("sum and cumulative_sum of many", {"x": [0.1, 0.3]}, long_sums),
    row("prod with a zero", {"x": [2.0, 0.0, 3.0]}, lambda xp, x: xp.prod(x), slopes={"x": [0, 6, 0]}),
    row("max at a tie", {"x": [2.0, 1.0, 2.0]}, lambda xp, x: xp.max(x), slopes={"x": [0.5, 0, 0.5]}),
    row("max with NaN", WITH_NAN, lambda xp, x: xp.max(x, axis=1)),
    row("argmax", WITH_NAN, lambda xp, x: {"rows": xp.argmax(x, axis=1), "columns": xp.argmin(x, axis=0)}),
    row(
        "any", {"x": [[True, False], [True, False]]}, lambda xp, x: {"any": xp.any(x, axis=0), "all": xp.all(x, axis=1)}
    ),
    row("cumulative_sum", CUBE, lambda xp, x: xp.cumulative_sum(x, axis=1, include_initial=True), gradients=["x"]),
    row(
        "logsumexp at the extremes",
        {"x": [[-inf, -inf], [0.0, -40.0], [500.0, 500.0], [-inf, 1.0]]},
        lambda xp, x: xp.logsumexp(x, axis=-1),
        special,
        slopes={"x": [[0, 0], [1, np.exp(-40)], [0.5, 0.5], [0, 1]]},
    ),
    row(
        "softmax",
        CUBE,
        lambda xp, x: {"plain": xp.softmax(x, axis=1), "log": xp.log_softmax(x, axis=-1)},
        special,
        gradients=["x"],
        quick=False,
    ),
    Row(
        "ops.softmax of a dominant term",
        lambda x: ops.take(ops.log_softmax(x), 0, -1),
        {"x": [[40.0, 0.0, -inf], [3.0, -9.0, -9.0], [1.0, 1.0, 0.0]]},
        lambda x: -np.log1p(np.exp(x[:, 1:] - x[:, :1]).sum(-1)),
        slopes={"x": [[np.sum(p[1:]), *-p[1:]] for p in special.softmax([[40, 0, -inf], [3, -9, -9], [1, 1, 0]], -1)]},
    ),
    Row("ops.argsort", lambda x: ops.argsort(x), WITH_NAN, lambda x: np.argsort(x, stable=True), quick=True),
    row("sort", CUBE, lambda xp, x: xp.sort(x, axis=1), gradients=["x"]),
    row(
        "searchsorted",
        {"a": [1.0, 2.0, 2.0, 4.0], "x": [[0.0, 2.0], [3.0, 5.0]]},
        lambda xp, a, x: {side: xp.searchsorted(a, x, side=side) for side in ("left", "right")},
    ),
    row("reshape", CUBE, lambda xp, x: xp.reshape(x, (4, -1)), gradients=["x"]),
    row("broadcast_to", {"x": [[1.0], [2.0]]}, lambda xp, x: xp.broadcast_to(x, (3, 2, 4)), gradients=["x"]),
    row("permute_dims", CUBE, lambda xp, x: xp.permute_dims(x, (2, 0, 1)), gradients=["x"]),
    row("flip", CUBE, lambda xp, x: xp.flip(x, axis=1), gradients=["x"]),
    row(
        "expand_dims and squeeze",
        CUBE,
        lambda xp, x: xp.squeeze(xp.expand_dims(x, axis=(0, -1)), axis=0),
        gradients=["x"],
    ),
    row(
        "concat",
        {"a": [[1.0, 2.0]], "b": [[3.0]]},
        lambda xp, a, b: xp.concat([a, b, a], axis=-1),
        gradients=["a", "b"],
    ),
    row(
        "stack", {"a": [1.0, 2.0], "b": [3.0, 4.0]}, lambda xp, a, b: xp.stack([a, b, a], axis=-1), gradients=["a", "b"]
    ),
    row("unstack", CUBE, lambda xp, x: xp.unstack(x, axis=1)[2], gradients=["x"]),
    row("take", {**CUBE, "i": [[2, 0], [2, 2]]}, lambda xp, x, i: xp.take(x, i, axis=1), gradients=["x"]),
    row(
        "take_along_axis",
        {**CUBE, "i": [[[2], [2]], [[0], [1]]]},
        lambda xp, x, i: xp.take_along_axis(x, i, axis=1),
        gradients=["x"],
    ),
    Row(
        "ops.pick_last",
        lambda x, i: ops.pick_last(x, i),
        {"x": [[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], "i": [[2], [0], [2]]},
        lambda x, i: x[[0, 1], i],
        gradients=["x"],
    ),
]
