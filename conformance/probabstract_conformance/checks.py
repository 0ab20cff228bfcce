"""Holding a backend to a row. Each check returns its worst error, as a share of what is allowed."""

import copy
import json
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from scipy import special

import probabstract as pa
from probabstract.ops import Array
from probabstract_conformance.closeness import AGREEMENT, DIFFERENCES, TRUTH, assert_close, errors
from probabstract_conformance.make_references import FOLDER, direction
from probabstract_conformance.rows import Draws, Instance, Row, Tolerance, named, weights
from probabstract_conformance.running import Run

DRAW_COUNT = 20_000
FALSE_ALARM_RATE = 1e-6
"""The chance that a correct sampler fails one row's test of fit, over the choice of seed."""
EQUAL_DRAWS = 0.9999


@cache
def stored(area: str) -> dict[str, Any]:
    return json.loads((FOLDER / f"{area}.json").read_text())


def check_row(row: Row, reference: dict[str, Any], run: Run) -> float:
    if isinstance(row, Instance):
        return _check_instance(row, run)
    if not reference:
        raise AssertionError(f"{row.name} has no stored reference: run probabstract_conformance.make_references")
    kinds = {"f": float, "b": bool}
    values = {
        name: np.array(x["data"], kinds.get(x["dtype"], int)).reshape(x["shape"])
        for name, x in reference["values"].items()
    }
    return (
        _check_draws(row, run, **values)
        if isinstance(row, Draws)
        else _check_values(row, run, values, reference["derivatives"])
    )


def _check_values(row: Row, run: Run, expected: dict[str, np.ndarray], derivatives: dict[str, float]) -> float:
    arrays, floats = row.arrays(), [(name, x) for name, x in expected.items() if x.dtype.kind == "f"]
    folds = {
        name: np.ones(x.shape) if row.slopes else weights(x.shape, i) * np.isfinite(x)
        for i, (name, x) in enumerate(floats)
    }

    def evaluate(how: Run) -> tuple[dict[str, Array], dict[str, Array]]:
        return how.evaluate(lambda **inputs: named(row.function(**inputs)), arrays, folds, row.varied)

    if run.target.replaces_methods and run.mode in ("eager", "gradient") and row.compiles and "ops." not in row.name:
        evaluate(run)  # a call is recorded when its shapes come again
    outputs, gradients = evaluate(run)
    if outputs.keys() != expected.keys():
        raise AssertionError(f"{row.name} gives {list(outputs)}, and its reference has {list(expected)}")
    worst = [0.0]
    for name, output in outputs.items():
        what = row.name if name == "value" else f"{row.name}: {name}"
        run.assert_placed(what, output, expected[name].dtype.kind)
        found = pa.to_numpy(output) if run.has_values else np.broadcast_to(expected[name], output.shape)
        worst.append(assert_close(what, found, expected[name], run.dtype, TRUTH, row.tolerance))
    for name, gradient in gradients.items():
        what = f"{row.name}: the gradient in {name}"
        run.assert_placed(what, gradient, "f")
        worst.append(_check_gradient(what, row, run, name, pa.to_numpy(gradient), derivatives.get(name)))
    if run.has_values and (default := run.on_default_backend()):
        theirs, their_gradients = evaluate(default)
        for name, output in outputs.items():
            what = f"{row.name}: {name}, against the default backend,"
            worst.append(
                assert_close(what, pa.to_numpy(output), pa.to_numpy(theirs[name]), run.dtype, AGREEMENT, row.tolerance)
            )
        worst.append(_check_equal_gradients(row, run, gradients, their_gradients))
    return max(worst)


def _check_gradient(what: str, row: Row, run: Run, name: str, gradient: np.ndarray, derivative: float | None) -> float:
    x = row.arrays()[name]
    if derivative is None:
        return assert_close(what, gradient, np.asarray(row.slopes[name], float), run.dtype, TRUTH, row.tolerance)
    if gradient.shape != x.shape or not np.isfinite(gradient[np.isfinite(x)]).all():
        raise AssertionError(f"{what} is {gradient}, which is not finite or not of the shape {x.shape}")
    terms = np.where(np.isfinite(x), gradient, 0) * direction(x)
    tolerance = Tolerance(
        max(row.tolerance.scale, 1), row.tolerance.floor + np.abs(terms).sum() + 1e-4, row.tolerance.why
    )
    return assert_close(what, np.asarray(terms.sum()), np.asarray(derivative), run.dtype, DIFFERENCES, tolerance)


def _check_equal_gradients(row: Row, run: Run, ours: dict[str, Array], theirs: dict[str, Array]) -> float:
    worst = [0.0]
    for name, gradient in ours.items():
        expected = pa.to_numpy(theirs[name])
        # A gradient sums terms of both signs, so its entries are measured against the largest of them.
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        tolerance = replace(row.tolerance, floor=row.tolerance.floor + largest)
        what = f"{row.name}: the gradient in {name}, against the default backend,"
        worst.append(assert_close(what, pa.to_numpy(gradient), expected, run.dtype, AGREEMENT, tolerance))
    return max(worst)


def _check_draws(row: Draws, run: Run, edges: np.ndarray, cdf: np.ndarray) -> float:
    arrays = {**row.arrays(), "words": pa.random.key(2024).words}
    # Few draws carry weight, so that one rejection test tipped by rounding is unlikely to be among them.
    fold = np.zeros((DRAW_COUNT, *edges.shape[1:]))
    fold[:16] = weights(fold[:16].shape, 0)

    def function(words: Array, **inputs: Array) -> dict[str, Array]:
        return {"draws": row.function(pa.random.Key(words), DRAW_COUNT, **inputs)}

    outputs, gradients = run.evaluate(function, arrays, {"draws": fold}, row.varied)
    run.assert_placed(row.name, outputs["draws"], "f" if "float" in pa.ops.dtype_of(outputs["draws"]) else "i")
    if tuple(outputs["draws"].shape) != fold.shape:
        raise AssertionError(f"{row.name} has the shape {tuple(outputs['draws'].shape)}, not {fold.shape}")
    if not run.has_values:
        return 0.0
    draws = pa.to_numpy(outputs["draws"])
    assert_fit(row.name, draws, edges, cdf)
    for name, gradient in gradients.items():
        if not (np.isfinite(pa.to_numpy(gradient)).all() and pa.to_numpy(gradient).any()):
            raise AssertionError(f"{row.name}: the gradient in {name} is {gradient}")
    if (default := run.on_default_backend()) is None:
        return 0.0
    theirs, their_gradients = default.evaluate(function, arrays, {"draws": fold}, row.varied)
    typical = np.median(np.abs(theirs["draws"]), axis=0) + row.tolerance.floor
    equal = np.mean(errors(draws, theirs["draws"], run.dtype, typical) <= AGREEMENT[run.dtype] * row.tolerance.scale)
    if equal < EQUAL_DRAWS:
        raise AssertionError(f"{row.name}: only {equal:.3%} of draws are the default backend's")
    return _check_equal_gradients(row, run, gradients, their_gradients)


def assert_fit(name: str, draws: np.ndarray, edges: np.ndarray, cdf: np.ndarray) -> None:
    """An exact binomial test at each edge, with the false alarms shared out between them."""
    if np.isnan(draws).any():
        raise AssertionError(f"{name}: some draws are NaN")
    count, chance = len(draws), np.clip(cdf, 0, 1)
    below = np.stack([(draws <= edge).sum(axis=0) for edge in edges])
    tail = np.minimum(special.bdtr(below, count, chance), special.bdtr(count - below, count, 1 - chance))
    if not tail.min() >= FALSE_ALARM_RATE / (2 * tail.size):
        at = np.unravel_index(tail.argmin(), tail.shape)
        raise AssertionError(
            f"{name}: {below[at] / count:.4f} of draws are at most {edges[at]}, where {cdf[at]:.4f} should be"
        )


def _check_instance(row: Instance, run: Run) -> float:
    with (run.on_default_backend() or run).settings():
        neutral = row.function(**row.arrays())
        expected = pa.to_numpy(row.oracle(neutral))
    with run.settings():
        native = row.function(**run.natives(row.arrays()))
        if run.mode == "compiled":
            results = {"as an argument": run.target.compiled(row.oracle)(native)}
        else:
            moved = neutral.to(backend=run.target.backend.name, device=run.device, dtype=run.dtype)
            results = {"after .to": row.oracle(moved), "after a deep copy": row.oracle(copy.deepcopy(native))}
            if run.mode != "placement":
                results["after pickling"] = row.oracle(row.pickler.loads(row.pickler.dumps(native)))
        sliced = row.oracle(native[..., ::-1]) if native.batch_shape and run.mode in ("eager", "gradient") else None
    if not repr(native).startswith(type(native).__name__) or len(repr(native)) > 600:
        raise AssertionError(f"{row.name} has the repr {native!r}")
    worst = [0.0]
    for how, result in results.items():
        if row.inputs or run.mode != "placement":  # an object without parameters has no device
            run.assert_placed(f"{row.name} {how}", result, expected.dtype.kind)
        if run.has_values:
            worst.append(
                assert_close(f"{row.name} {how}", pa.to_numpy(result), expected, run.dtype, AGREEMENT, row.tolerance)
            )
    if sliced is not None:
        worst.append(
            assert_close(
                f"{row.name} sliced", pa.to_numpy(sliced), expected[..., ::-1], run.dtype, AGREEMENT, row.tolerance
            )
        )
    return max(worst)
