"""The summary of a run, for the terminal and as JSON."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from probabstract_conformance.cases import LAYERS
from probabstract_conformance.known_failures import KnownFailures
from probabstract_conformance.running import Target

OUTCOMES = ("passed", "failed", "known", "skipped")
SHOWN = 10


class Report:
    def __init__(self, target: Target, known: KnownFailures, path: str | None) -> None:
        self.target, self.known, self.path = target, known, path
        self.areas: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys((*OUTCOMES, "worst_error"), 0))
        self.skips: Counter[str] = Counter()
        self.failures: list[dict[str, str]] = []
        self.not_failing: set[str] = set()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when != "call" and report.passed:
            return
        facts: dict[str, Any] = dict(report.user_properties)
        name = facts.get("case", report.nodeid.partition("::")[2])
        outcome = "known" if report.skipped and hasattr(report, "wasxfail") else report.outcome
        area = self.areas[facts.get("area", "behaviour")]
        area[outcome] += 1
        area["worst_error"] = max(area["worst_error"], facts.get("error", 0))
        if outcome in ("passed", "skipped"):
            self.not_failing.add(name)
        if isinstance(report.longrepr, tuple):
            self.skips[report.longrepr[2].removeprefix("Skipped: ")] += 1
        elif report.failed:
            message = getattr(getattr(report.longrepr, "reprcrash", None), "message", str(report.longrepr))
            self.failures.append(
                {
                    "case": name,
                    "row": facts.get("row", name),
                    "layer": LAYERS[facts.get("layer", -1)],
                    "message": message.splitlines()[0].removeprefix("AssertionError: "),
                }
            )

    def causes(self) -> list[dict[str, str]]:
        """The first failure of each row in the lowest layer that has any."""
        lowest = min((failure["layer"] for failure in self.failures), key=LAYERS.index, default=None)
        by_row: dict[str, dict[str, str]] = {}
        for failure in self.failures:
            if failure["layer"] == lowest:
                by_row.setdefault(failure["row"], failure)
        return list(by_row.values())

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        stale = self.known.stale(self.not_failing)
        if stale and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        if self.path:
            content = {
                "backend": self.target.backend.name,
                "device": self.target.device,
                "causes": self.causes(),
                "stale": stale,
                "areas": self.areas,
                "skips": self.skips,
                "failures": self.failures,
            }
            Path(self.path).write_text(json.dumps(content, indent=2) + "\n")

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        write = terminalreporter.write_line
        terminalreporter.section(f"conformance of {self.target.backend.name} on {self.target.device}")
        if self.failures:
            self._write_causes(write)
        for pattern, why in self.known.stale(self.not_failing).items():
            write(f"Stale known failure: {pattern}: {why}", red=True)
        write(f"{'area':<24}{''.join(f'{outcome:>9}' for outcome in OUTCOMES)}   worst pass, as a share of its limit")
        for name, area in self.areas.items():
            write(f"{name:<24}{''.join(f'{area[outcome]:>9}' for outcome in OUTCOMES)}   {area['worst_error']:.2g}")
        for reason, count in self.skips.items():
            write(f"{count} skipped: {reason}")

    def _write_causes(self, write: Any) -> None:
        causes = self.causes()
        write(f"Fix these first, among {causes[0]['layer']}:", red=True, bold=True)
        for cause in causes[:SHOWN]:
            write(f"  {cause['case']}", red=True)
            write(f"    {cause['message']}")
        if len(causes) > SHOWN:
            write(f"  and {len(causes) - SHOWN} more rows")
        later = Counter(failure["layer"] for failure in self.failures if failure["layer"] != causes[0]["layer"])
        for layer, count in later.items():
            write(f"{count} more may follow from them, among {layer}")
        write("--report FILE lists every failure, and -k NAME --tb=short shows a traceback.\n")
