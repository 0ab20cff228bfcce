"""The suite's pytest options."""

import pytest

from probabstract_conformance.cases import cases, layer_of
from probabstract_conformance.known_failures import KnownFailures
from probabstract_conformance.report import Report
from probabstract_conformance.running import Target

REPORT = pytest.StashKey[Report]()


def share(text: str) -> tuple[int, int]:
    shard, shards = map(int, text.split("/"))
    if not 1 <= shard <= shards:
        raise pytest.UsageError(f"--shard {text} names no share: they count from 1/{shards}")
    return shard, shards


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("probabstract")
    group.addoption("--backend", required=True, help="the backend to test")
    group.addoption("--device", default="cpu", help="the device to test it on, such as gpu")
    group.addoption("--quick", action="store_true", help="only the contract's operations and a few classes")
    group.addoption("--spread", action="store_true", help="every row, each in just one of its modes and dtypes")
    group.addoption("--shard", default="1/1", type=share, metavar="I/N", help="only the I-th of N shares of the rows")
    group.addoption("--known-failures", metavar="FILE", help="a list of the cases that are expected to fail")
    group.addoption("--report", metavar="FILE", help="write the results here as JSON")


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    options = config.option
    if options.tbstyle == "auto":  # one broken operation would print hundreds of tracebacks
        options.tbstyle, options.reportchars = "no", "N"
    try:
        target = Target.prepare(options.backend, options.device)
        known = KnownFailures(options.known_failures, [case.name for case in cases(target)])
    except (ImportError, OSError, ValueError) as error:
        raise pytest.UsageError(str(error)) from error
    config.stash[REPORT] = Report(target, known, options.report)
    config.pluginmanager.register(config.stash[REPORT])


@pytest.fixture
def target(request: pytest.FixtureRequest) -> Target:
    return request.config.stash[REPORT].target


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "case" in metafunc.fixturenames:
        options = metafunc.config.option
        extent = "quick" if options.quick else "spread" if options.spread else "all"
        chosen = cases(metafunc.config.stash[REPORT].target, extent, *options.shard)
        metafunc.parametrize("case", chosen, ids=[case.name for case in chosen])


def pytest_itemcollected(item: pytest.Item) -> None:
    """Tell the report what each test is."""
    if case := hasattr(item, "callspec") and item.callspec.params.get("case"):
        facts = {"case": case.name, "area": case.area, "row": case.row.name, "layer": layer_of(case.area, case.row)}
        item.user_properties.extend(facts.items())
        if reason := item.config.stash[REPORT].known.reasons.get(case.name):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=False))
