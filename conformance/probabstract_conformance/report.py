"""The summary of a run, for the terminal and as JSON."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import pytest

from probabstract_conformance.running import Target

OUTCOMES = ("passed", "failed", "skipped")


class Report:
    def __init__(self, target: Target, path: str | None) -> None:
        self.target, self.path = target, path
        self.areas: dict[str, dict[str, float]] = defaultdict(lambda: dict.fromkeys((*OUTCOMES, "worst_error"), 0))
        self.skips: Counter[str] = Counter()
        self.failures: list[dict[str, str]] = []

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when != "call" and report.passed:
            return
        recorded: dict[str, Any] = dict(report.user_properties)
        area = self.areas[recorded.get("area", "behaviour")]
        area[report.outcome] += 1
        area["worst_error"] = max(area["worst_error"], recorded.get("error", 0))
        if isinstance(report.longrepr, tuple):
            self.skips[report.longrepr[2].removeprefix("Skipped: ")] += 1
        elif report.failed:
            message = getattr(getattr(report.longrepr, "reprcrash", None), "message", str(report.longrepr))
            self.failures.append({"test": report.nodeid.partition("::")[2], "message": message.splitlines()[0]})

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        write = terminalreporter.write_line
        terminalreporter.section(f"conformance of {self.target.backend.name} on {self.target.device}")
        write(f"{'area':<24}{'passed':>8}{'failed':>8}{'skipped':>9}   worst error, as a share of its limit")
        for name, area in self.areas.items():
            write(f"{name:<24}{area['passed']:>8}{area['failed']:>8}{area['skipped']:>9}   {area['worst_error']:.2g}")
        for reason, count in self.skips.items():
            write(f"{count} skipped: {reason}")
        if self.failures:
            write(f"First failure, which later ones may follow from: {self.failures[0]['test']}", red=True)
            write(f"  {self.failures[0]['message']}", red=True)
        if self.path:
            heading = {"backend": self.target.backend.name, "device": self.target.device}
            content = {**heading, "areas": self.areas, "skips": self.skips, "failures": self.failures}
            Path(self.path).write_text(json.dumps(content, indent=2) + "\n")
