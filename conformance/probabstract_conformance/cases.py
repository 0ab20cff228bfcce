"""The runs that the tables call for, ordered from the contract upward."""

import re
import zlib
from typing import NamedTuple

from probabstract.plugin.contract import OPERATIONS
from probabstract_conformance.rows import Row, all_rows
from probabstract_conformance.running import Target

MODES = ("eager", "gradient", "stepwise", "compiled", "placement")
LAYERS = (
    "the operations that every check uses",
    "the contract's operations",
    "the core's array functions",
    "special functions",
    "random bits and samplers",
    "distributions, bijectors and kernels",
)
"""Each rests on those before it, so a fault shows first in its own layer and then in later ones."""
_USED_BY_CHECKS = ("full", "where", "sum")
_AREAS_BY_LAYER = {"ops": 2, "special": 3, "random": 4}
QUICK_COMPILED_SHARE = 20


class Case(NamedTuple):
    area: str
    row: Row
    mode: str
    dtype: str

    @property
    def name(self) -> str:
        return f"{self.area}/{self.row.name}-{self.mode}-{self.dtype}"


def _subject(row: Row) -> str:
    return re.split("[ ,]", row.name.removeprefix("ops."))[0]


def layer_of(area: str, row: Row) -> int:
    if _subject(row) in OPERATIONS:
        return 0 if _subject(row) in _USED_BY_CHECKS else 1
    return _AREAS_BY_LAYER.get(area.partition("_")[0], len(LAYERS) - 1)


def _ways(row: Row, target: Target) -> list[tuple[str, str]]:
    """The modes and dtypes that a row has."""
    modes = [mode for mode in MODES if (mode != "gradient" or row.varied) and (mode != "compiled" or row.compiles)]
    if not (row.compiles or target.rig.spare_has_values):
        modes.remove("placement")
    if not target.replaces_methods or row.name.startswith("ops.") or not row.compiles:
        modes.remove("stepwise")
    return [(mode, dtype) for mode in modes for dtype in row.dtypes]


def _chosen_ways(row: Row, target: Target, extent: str) -> list[tuple[str, str]]:
    ways, lot = _ways(row, target), zlib.crc32(f"{row.name} {target.backend.name}".encode())
    if extent == "quick":
        wanted = [("gradient" if row.varied and target.backend.has_gradients else "eager", "float64")]
        if _subject(row) in OPERATIONS:
            placement_has_values = target.spare_device is not None and target.rig.spare_has_values
            wanted += [("placement", "float32")] + [("eager", "float32")] * (not placement_has_values)
            wanted += [("compiled", "float64")] * (lot % QUICK_COMPILED_SHARE == 0)
        return [way for way in ways if way in wanted and row.quick]
    if extent == "spread":
        possible = [way for way in ways if not target.reason_to_skip(way[0])]
        return [possible[lot % len(possible)]]
    return ways


def cases(target: Target, extent: str = "all", shard: int = 1, shards: int = 1) -> list[Case]:
    """`extent` is "quick", "spread" or "all"."""
    entries = [(area, row) for area, rows in all_rows().items() for row in rows][shard - 1 :: shards]
    entries.sort(key=lambda entry: layer_of(*entry))
    return [Case(area, row, *way) for area, row in entries for way in _chosen_ways(row, target, extent)]
