"""The table and the chart in the docs, from the results that are kept beside them."""

import os
import platform
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

import pandas

from benchmarks.harness import Result

DOCS = Path(__file__).parents[1] / "docs"
PACKAGES = "numpy scipy numba torch jax numpyro distrax tensorflow tfp-nightly dynamax hmmlearn gpytorch tinygp zuko"


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.0f} µs" if seconds < 1e-3 else f"{seconds * 1e3:.{1 if seconds < 0.1 else 0}f} ms"


def line(result: Result) -> str:
    times = f"{duration(result.seconds):>9} {duration(result.peer_seconds):>9} {result.peer}"
    return f"{result.speed_up:6.2f}  {result.backend:5} {result.group:15} {result.job:56} {times}"


def _grouped(results: Sequence[Result]) -> dict[tuple[str, str], list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[result.group, result.backend].append(result)
    return dict(sorted(groups.items()))


def summary(results: Sequence[Result]) -> str:
    lines = [
        "| Jobs | Backend | Rows | Speed-up | Rows lost | Worst row | First call | Peak memory |",
        "|---|---|--:|--:|--:|---|--:|--:|",
    ]
    for (group, backend), rows in _grouped(results).items():
        worst = min(rows, key=lambda row: row.speed_up)
        first = statistics.geometric_mean([row.peer_first_seconds / row.first_seconds for row in rows])
        # A megabyte is added to each side, since less is below what the measure resolves.
        memory = [(row.megabytes + 1) / (row.peer_megabytes + 1) for row in rows if row.megabytes >= 0]
        cells = [
            *(group, backend, len(rows)),
            f"**{statistics.geometric_mean([row.speed_up for row in rows]):.2f}**",
            sum(row.speed_up < 1 for row in rows),
            f"{worst.speed_up:.2f}: {worst.job} ({worst.peer})",
            f"{first:.2f}",
            f"{statistics.geometric_mean(memory):.2f}" if memory else "",
        ]
        lines.append(f"| {' | '.join(map(str, cells))} |")
    return "\n".join(lines)


def _chart(results: Sequence[Result]) -> None:
    from matplotlib import pyplot

    groups = _grouped(results)
    figure, axes = pyplot.subplots(figsize=(8, 1 + 0.24 * len(groups)), layout="constrained")
    for height, rows in enumerate(groups.values()):
        ratios = [row.speed_up for row in rows]
        colours = ["tab:blue" if ratio >= 1 else "tab:red" for ratio in ratios]
        axes.scatter(ratios, [height] * len(rows), 14, colours, alpha=0.45, linewidths=0)
        axes.scatter(statistics.geometric_mean(ratios), height, 150, "black", "|")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set(xscale="log", xlabel="the fastest peer's time over ours", ylim=(len(groups) - 0.5, -0.5))
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.set_yticks(range(len(groups)), [f"{group}, {backend}" for group, backend in groups])
    figure.savefig(DOCS / "pictures" / "benchmarks.png", dpi=100)


def _machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES.split())
    return f"{len(os.sched_getaffinity(0))} cores of {processor}, Python {platform.python_version()}, {packages}."


def write(new: Sequence[Result]) -> None:
    """Replace the stored results of these groups and backends, and redraw the page from all of them."""
    store, page = DOCS / "benchmarks.csv", DOCS / "benchmarks.md"
    old = [Result(*row) for row in pandas.read_csv(store).itertuples(index=False)] if store.exists() else []
    results = [*[row for row in old if (row.group, row.backend) not in _grouped(new)], *new]
    results.sort(key=lambda row: (row.group, row.backend, row.speed_up))
    pandas.DataFrame(results).to_csv(store, index=False, float_format="%.3g")
    _chart(results)
    before, _, after = page.read_text(encoding="utf-8").split("<!-- results -->")
    table = f"\n{summary(results)}\n\n{_machine()}\n"
    page.write_text("<!-- results -->".join([before, table, after]), encoding="utf-8")
