"""One call that checks a distribution, bijector or kernel of your own."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

import probabstract as pa
from probabstract.plugin import discovery
from probabstract_conformance import laws
from probabstract_conformance.builders import ORDINARY
from probabstract_conformance.checks import check_row
from probabstract_conformance.make_references import reference
from probabstract_conformance.rows import Row, Tolerance
from probabstract_conformance.running import Run, Target
from probabstract_conformance.subjects import subject_of


def check(
    instance: Any, at: Any = None, *, backends: Sequence[str] | None = None, tolerance: Tolerance = ORDINARY
) -> list[str]:
    """Raise AssertionError unless `instance` obeys the laws of its kind, and gives one answer on every backend.

    `at` holds values of a distribution, inputs of a bijector or points for a kernel, along its first axis. By default
    they are drawn. `backends` defaults to all that are installed, and the names of those checked are returned.
    """
    with pa.using(backend="numpy", device="cpu", dtype="float64"), np.errstate(all="ignore"):
        subject = subject_of(instance, at)
        laws.assert_hold(subject.name, subject.laws())
        rows = [(row, reference(row)) for row in subject.rows(tolerance)]
    targets = [Target.as_it_is(name) for name in backends or _installed()]
    if problems := [problem for target in targets if (problem := _first_problem(target, rows))]:
        raise AssertionError("\n".join(problems))
    return [target.backend.name for target in targets]


def _installed() -> list[str]:
    names = []
    for name in sorted(discovery.registry().specs):
        with suppress(discovery.BackendUnavailableError):
            names.append(discovery.load(name).name)
    return names


def _first_problem(target: Target, rows: list[tuple[Row, dict[str, Any]]]) -> str | None:
    plain = "gradient" if target.backend.has_gradients else "eager"
    for mode, dtype in [(plain, "float64"), (plain, "float32"), ("compiled", "float64")]:
        for row, expected in rows:
            if target.reason_to_skip(mode) or dtype not in row.dtypes or (mode == "compiled" and not row.compiles):
                continue
            try:
                check_row(row, expected, Run(target, mode, dtype))
            except Exception as error:
                kind = "" if isinstance(error, AssertionError) else f"{row.name} raises {type(error).__name__}: "
                return f"On {target.backend.name} ({mode}, {dtype}), {kind}{error}"
    return None
