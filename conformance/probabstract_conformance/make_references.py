"""Store the oracles' answers: `python -m probabstract_conformance.make_references TABLE [PART OF A ROW'S NAME]`."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from probabstract_conformance.rows import Instance, Row, named, weights

FOLDER = Path(__file__).parent / "references"
STEP = 1e-4
STENCIL = {-2: 1 / 12, -1: -2 / 3, 1: 2 / 3, 2: -1 / 12}


def direction(x: np.ndarray) -> np.ndarray:
    """The way that an input is moved for its reference derivative. Zeros and infinities stay where they are."""
    return np.where(np.isfinite(x), x, 0) * weights(x.shape, 5)


def _answers(row: Row, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    with np.errstate(all="ignore"):
        answers = {name: np.asarray(value) for name, value in named(row.oracle(**arrays)).items()}
    return {name: x.astype(float) if x.dtype == object else x for name, x in answers.items()}  # mpmath's numbers


def reference(row: Row) -> dict[str, Any]:
    if isinstance(row, Instance):
        return {}
    arrays = row.arrays()
    values = _answers(row, arrays)

    def folded(name: str, distance: float) -> float:
        moved = _answers(row, {**arrays, name: arrays[name] + distance * direction(arrays[name])})
        terms = [(np.where(np.isfinite(x), moved[key], 0), x) for key, x in values.items() if x.dtype.kind == "f"]
        return sum(float(np.sum(term * weights(x.shape, offset))) for offset, (term, x) in enumerate(terms))

    varied = row.gradients if type(row) is Row else ()
    return {
        "values": {
            name: {"dtype": x.dtype.kind, "shape": x.shape, "data": x.ravel().tolist()} for name, x in values.items()
        },
        "derivatives": {name: sum(c * folded(name, k * STEP) for k, c in STENCIL.items()) / STEP for name in varied},
    }


def main(table: str, only: str = "") -> None:
    path = FOLDER / f"{table}.json"
    kept = json.loads(path.read_text()) if only else {}
    rows = [
        row
        for row in importlib.import_module(f"probabstract_conformance.tables.{table}").ROWS
        if not isinstance(row, Instance)
    ]
    entries = {row.name: reference(row) if only in row.name else kept[row.name] for row in rows}
    lines = [f"{json.dumps(name)}: {json.dumps(entry, separators=(',', ':'))}" for name, entry in entries.items()]
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
