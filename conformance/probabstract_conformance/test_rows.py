"""Every row of the tables, in each mode and dtype."""

from collections.abc import Callable

import pytest

from probabstract.ops.transforms import IS_PURE, TRAITS, WHOLE_FUNCTION
from probabstract.parameters.methods import WHOLE_METHOD
from probabstract_conformance.cases import Case
from probabstract_conformance.checks import check_row, stored
from probabstract_conformance.rows import all_rows
from probabstract_conformance.running import Run, Target


def test_row(target: Target, case: Case, record_property: Callable[[str, object], None]) -> None:
    area, row, mode, dtype = case
    if reason := target.reason_to_skip(mode) or (row.needs_gradients and target.reason_to_skip("gradient")):
        pytest.skip(reason)
    run = Run(target, mode, dtype)
    with run.settings():
        if dtype not in target.backend.dtypes(run.device):
            pytest.skip(f"the device declares no {dtype}")
    record_property("error", check_row(row, stored(area).get(row.name, {}), run))


def test_every_fast_path_is_held_to_its_portable_routine(target: Target) -> None:
    names = {row.name for rows in all_rows().values() for row in rows}
    routines = set(target.backend.fast_paths) - {WHOLE_METHOD, WHOLE_FUNCTION, TRAITS, IS_PURE}  # which are no routines
    assert [name for name in routines if f"{name} (portable)" not in names] == []
