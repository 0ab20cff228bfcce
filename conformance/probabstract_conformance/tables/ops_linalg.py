"""Linear algebra, on stacks of matrices that broadcast."""

from functools import partial
from typing import Any

import numpy as np

from probabstract import ops
from probabstract_conformance.builders import with_portable
from probabstract_conformance.rows import Row, Tolerance

row = partial(Row, tolerance=Tolerance(floor=0.1), quick=True)
WAVES = np.cos(np.arange(36.0) ** 2)
SQUARES = WAVES[:18].reshape(2, 3, 3) + 3 * np.eye(3)
COLUMNS = WAVES[18:].reshape(3, 1, 3, 2)
INDEFINITE = [
    [[4.0, 99.0], [2.0, 5.0]],
    [[1.0, 2.0], [2.0, 1.0]],
    [[1.0, 1.0], [1.0, 1.0]],
    [[1.0, 0.0], [0.0, np.nan]],
]


def our_solves(a: Any, b: Any, v: Any) -> dict[str, Any]:
    first = ops.unstack(a)[0]
    return {
        "stacks": ops.solve_triangular(a, b),
        "transposed": ops.solve_triangular(a, b, transpose=True),
        "one matrix": ops.solve_triangular(first, b),
        "vector": ops.solve_triangular(first, v),
    }


def their_solves(a: Any, b: Any, v: Any) -> dict[str, Any]:
    lower, solve = np.tril(a), np.linalg.solve
    return {
        "stacks": solve(lower, b),
        "transposed": solve(lower.mT, b),
        "one matrix": solve(lower[0], b),
        "vector": solve(lower[0], v),
    }


def symmetric(x: Any) -> Any:
    return (x + x.mT) / 2


ROWS = [
    row(
        "ops.matmul",
        lambda a, b, v: {"stacks": ops.matmul(a, b), "vector": ops.matmul(a, v), "matvec": ops.matvec(a, v)},
        {"a": SQUARES, "b": COLUMNS, "v": WAVES[:3]},
        lambda a, b, v: {"stacks": a @ b, "vector": a @ v, "matvec": a @ v},
        gradients=["a", "b", "v"],
    ),
    Row(
        "ops.matmul keeps every bit",  # TF32 and bfloat16 round these to 1
        lambda a: ops.matmul(a, a),
        {"a": np.full((32, 32), 1 + 2.0**-12)},
        lambda a: a @ a,
        tolerance=Tolerance(scale=0.1),
        quick=True,
    ),
    row(
        "ops.diagonal",
        lambda a: {"diagonal": ops.diagonal(a), "tril": ops.tril(a), "triu": ops.triu(a, k=1)},
        {"a": SQUARES},
        lambda a: {"diagonal": np.linalg.diagonal(a), "tril": np.tril(a), "triu": np.triu(a, k=1)},
        gradients=["a"],
    ),
    row(
        "ops.cholesky",
        lambda a: ops.cholesky(a),
        {"a": symmetric(SQUARES)},
        lambda a: np.linalg.cholesky(symmetric(a)),
        gradients=["a"],
    ),
    row(
        "ops.cholesky that fails",
        lambda a: ops.tril(ops.cholesky_or_nan(a)),
        {"a": INDEFINITE},
        lambda a: [[[2, 0], [1, 2]], *[[[np.nan, 0], [np.nan, np.nan]]] * 3],
    ),
    row(
        "ops.solve_triangular",
        our_solves,
        {"a": SQUARES, "b": COLUMNS, "v": WAVES[:3]},
        their_solves,
        gradients=["a", "b", "v"],
    ),
    row(
        "ops.solve",
        lambda a, b: ops.solve(a, b),
        {"a": SQUARES, "b": COLUMNS},
        lambda a, b: np.linalg.solve(a, b),
        gradients=["a", "b"],
    ),
    row(
        "ops.solve of a singular matrix",
        lambda a, b: ops.all(ops.isfinite(ops.solve(a, b)), -1),
        {"a": [[[1.0, 2.0], [2.0, 4.0]], [[1.0, 0.0], [0.0, 1e-20]]], "b": [1.0, 1.0]},
        lambda a, b: [False, True],
    ),
    *with_portable(
        "cholesky_inverse",
        row(
            "ops.cholesky_inverse",
            lambda inverse, a: inverse(ops.tril(a)),
            {"a": SQUARES},
            lambda a: np.linalg.inv(np.tril(a) @ np.tril(a).mT),
            gradients=["a"],
        ),
    ),
]
