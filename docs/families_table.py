"""Rewrites the table in `distributions.md`, by calling each method of one instance of each family."""

import inspect
from pathlib import Path

import numpy as np

from probabstract import distributions
from probabstract_conformance.rows import Draws, Instance, all_rows

PAGE, HEADING = Path(__file__).with_name("distributions.md"), "## Families by method\n"
METHODS = ("cdf", "quantile", "mean", "variance", "covariance", "mode", "entropy", "sample")
COMMON = ("validate_args", "allow_nan_stats", "name", "options")


def _mark(instance: distributions.Distribution, method: str) -> str:
    try:
        result = getattr(instance, method)(*[0.5] * (method in ("cdf", "quantile")))
    except NotImplementedError:
        return ""
    return "–" if np.isnan(result).all() else "✓"


def table() -> str:
    instances = {}
    for row in (row for rows in all_rows().values() for row in rows):
        build = row.function if isinstance(row, Instance) else row.build if isinstance(row, Draws) else None
        instance = build(**row.arrays()) if build else None
        if isinstance(instance, distributions.Distribution) and ".families." in type(instance).__module__:
            instances.setdefault(type(instance).__name__, instance)
    lines = [f"| Family | Arguments | {' | '.join(METHODS)} |", "|---|---|" + ":-:|" * len(METHODS)]
    for name, instance in sorted(instances.items()):
        arguments = ", ".join(one for one in inspect.signature(type(instance)).parameters if one not in COMMON)
        lines.append(f"| `{name}` | {arguments} | {' | '.join(_mark(instance, method) for method in METHODS)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    text = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(text[: text.index("| Family |", text.index(HEADING))] + table(), encoding="utf-8")
