"""Making the usual rows from one line of a table."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from probabstract.ops import Array, jit
from probabstract.ops.routines import ROUTINES
from probabstract.runtime.placement import decide
from probabstract_conformance.rows import Draws, Instance, Row, Tolerance

ORDINARY = Tolerance(floor=0.1)
"""Log densities and moments are sums of terms near 1 that may cancel."""
LEVELS = (0.02, 0.25, 0.55, 0.9, 0.995)

TAILS = {"cdf": "cdf", "log_cdf": "logcdf", "survival_function": "sf", "log_survival_function": "logsf"}
MOMENTS = {"mean": "mean", "variance": "var", "entropy": "entropy"}


def with_portable(routine: str, row: Row, *, as_one_program: bool = False) -> list[Row]:
    """A row whose function takes the named routine first, once as backends run it and once as the core defines it.

    `as_one_program` compiles the latter whole, which for a long routine is far quicker than operation by operation.
    """
    fast = ROUTINES[routine]

    def portable(*arguments: Array, **options: Any) -> Any:
        return decide(arguments).run(lambda: fast.portable(*arguments, **options))

    return [
        replace(row, function=partial(row.function, fast)),
        replace(
            row,
            name=f"{routine} (portable)",
            function=partial(row.function, jit(portable) if as_one_program else portable),
            gradients=(),
            slopes={},
            compiles=False,
        ),
    ]


def family(
    build: Callable[..., Any],
    parameters: Mapping[str, Sequence[Any]],
    oracle: Callable[..., Any],
    *,
    at: Sequence[float],
    mode: Callable[..., Any] | None = None,
    name: str | None = None,
    lacks: Sequence[str] = (),
    fixed: Sequence[str] = (),
    discrete: bool = False,
    tolerance: Tolerance = ORDINARY,
    quick: bool = False,
) -> list[Row]:
    """The rows of a scalar family: density, tails, moments, draws, and the object itself.

    `parameters` hold a batch. `oracle(**parameters)` is a frozen SciPy distribution or something with its methods, and
    `mode(**parameters)` the mode. The points `at` should reach outside the support. `lacks` names methods to leave
    out, such as slow shared ones that other rows cover, and `fixed` parameters that have no gradient.
    """
    name = name or build.__name__
    varied = [parameter for parameter in parameters if parameter not in fixed]
    inputs = {parameter: np.asarray(values, float) for parameter, values in parameters.items()}
    points, levels = np.asarray(at, float)[:, None], np.asarray(LEVELS)[:, None]
    tails = {ours: theirs for ours, theirs in TAILS.items() if ours not in lacks}
    moments = {ours: theirs for ours, theirs in MOMENTS.items() if ours not in lacks}
    has_quantile = "quantile" not in lacks

    def our_tails(x: Array, p: Array, **given: Array) -> dict[str, Array]:
        instance = build(**given)
        return {method: getattr(instance, method)(x) for method in tails} | (
            {"quantile": instance.quantile(p)} if has_quantile else {}
        )

    def their_tails(x: Any, p: Any, **given: Any) -> dict[str, Any]:
        frozen = oracle(**given)
        return {ours: getattr(frozen, theirs)(x) for ours, theirs in tails.items()} | (
            {"quantile": frozen.ppf(p)} if has_quantile else {}
        )

    def our_moments(**given: Array) -> dict[str, Array]:
        instance = build(**given)
        return {method: getattr(instance, method)() for method in [*moments, *["mode"] * bool(mode)]}

    def their_moments(**given: Any) -> dict[str, Any]:
        frozen = oracle(**given)
        return {ours: getattr(frozen, theirs)() for ours, theirs in moments.items()} | (
            {"mode": mode(**given)} if mode else {}
        )

    def their_log_prob(x: Any, **given: Any) -> Any:
        return getattr(oracle(**given), "logpmf" if discrete else "logpdf")(x)

    def their_shares(**given: Any) -> dict[str, Any]:
        edges = oracle(**given).ppf(levels)
        return {"edges": edges, "cdf": oracle(**given).cdf(edges)}

    shared: dict[str, Any] = {"tolerance": tolerance, "quick": quick}
    rows = [
        Row(
            f"{name}.log_prob",
            lambda x, **given: build(**given).log_prob(x),
            {"x": points, **inputs},
            their_log_prob,
            gradients=varied,
            **shared,
        ),
        Row(
            f"{name}.tails",
            our_tails,
            {"x": points, "p": levels, **inputs},
            their_tails,
            gradients=varied,
            tolerance=tolerance,
        ),
        Row(f"{name}.moments", our_moments, inputs, their_moments, gradients=varied, tolerance=tolerance),
        Draws(
            f"{name}.sample",
            lambda key, count, **given: build(**given).sample(count, seed=key),
            inputs,
            their_shares,
            gradients=() if discrete else varied,
            **shared,
        ),
        Instance(
            name, build, inputs, lambda instance: instance.log_prob(points), tolerance=tolerance, reference=oracle
        ),
    ]
    return [
        row
        for row in rows
        if (row.name != f"{name}.tails" or tails) and (row.name != f"{name}.moments" or moments or mode)
    ]
