"""The suite's pytest options, and the choice of which runs to make."""

import zlib
from collections.abc import Iterator
from typing import Any

import pytest

from probabstract.plugin.contract import OPERATIONS
from probabstract_conformance.report import Report
from probabstract_conformance.rows import Row, all_rows
from probabstract_conformance.running import Target

TARGET = pytest.StashKey[Target]()
LAYERS = ("ops", "special", "random")
MODES = ("eager", "gradient", "compiled", "placement")
QUICK_COMPILED_SHARE = 20


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("probabstract")
    group.addoption("--backend", required=True, help="the backend to test")
    group.addoption("--device", default="cpu", help="the device to test it on, such as gpu")
    group.addoption("--quick", action="store_true", help="only the contract's operations and a few classes")
    group.addoption("--spread", action="store_true", help="every row, each in just one of its modes and dtypes")
    group.addoption("--shard", default="1/1", metavar="I/N", help="only the I-th of N shares of the rows")
    group.addoption("--report", metavar="FILE", help="write the results here as JSON")


def pytest_configure(config: pytest.Config) -> None:
    try:
        target = config.stash[TARGET] = Target.prepare(config.getoption("backend"), config.getoption("device"))
    except (ImportError, ValueError) as error:
        raise pytest.UsageError(str(error)) from error
    config.pluginmanager.register(Report(target, config.getoption("report")))


@pytest.fixture
def target(request: pytest.FixtureRequest) -> Target:
    return request.config.stash[TARGET]


def _is_of_the_contract(row: Row) -> bool:
    return row.name.removeprefix("ops.").replace(",", " ").split()[0] in OPERATIONS


def _ways(row: Row, target: Target, options: Any) -> list[tuple[str, str]]:
    """The modes and dtypes to run a row in."""
    modes = [mode for mode in MODES if (mode != "gradient" or row.varied) and (mode != "compiled" or row.compiles)]
    if not (row.compiles or target.rig.spare_has_values):
        modes.remove("placement")
    ways = [(mode, dtype) for mode in modes for dtype in row.dtypes]
    lot = zlib.crc32(f"{row.name} {target.backend.name}".encode())
    if options.quick:
        wanted = [("gradient" if row.varied else "eager", "float64")]
        if _is_of_the_contract(row):
            wanted += [("eager", "float32"), ("placement", "float32")]
            wanted += [("compiled", "float64")] * (lot % QUICK_COMPILED_SHARE == 0)
        return [way for way in ways if way in wanted and row.quick]
    if options.spread:
        possible = [way for way in ways if not target.reason_to_skip(way[0])]
        return [possible[lot % len(possible)]]
    return ways


def _depth(area: str, row: Row) -> int:
    """Rows run after those they rest on, so that the first failure is the cause of the others."""
    if _is_of_the_contract(row):
        return 0
    return 1 + next((depth for depth, layer in enumerate(LAYERS) if area.startswith(layer)), len(LAYERS))


def _cases(target: Target, options: Any) -> Iterator[Any]:
    shard, shards = map(int, options.shard.split("/"))
    if not 1 <= shard <= shards:
        raise pytest.UsageError(f"--shard {options.shard} names no share: they count from 1/{shards}")
    entries = [(area, row) for area, rows in all_rows().items() for row in rows][shard - 1 :: shards]
    for area, row in sorted(entries, key=lambda entry: _depth(*entry)):
        for mode, dtype in _ways(row, target, options):
            yield pytest.param(area, row, mode, dtype, id=f"{area}/{row.name}-{mode}-{dtype}")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "row" in metafunc.fixturenames:
        metafunc.parametrize(
            "area, row, mode, dtype", list(_cases(metafunc.config.stash[TARGET], metafunc.config.option))
        )
