"""`probabstract compare`: one function on every installed backend, side by side."""

import runpy
import sys
import time
import traceback
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.text import Text

from probabstract.cli import display
from probabstract.plugin import MissingCapabilityError, discovery
from probabstract.runtime import settings
from probabstract.runtime.arrays import device_of, to_numpy
from probabstract.runtime.sources import DEFAULTS

TOLERANCE = {"float64": 1e-7, "float32": 2e-4}
"""Wider than for one operation, since a whole model amplifies rounding by its condition number."""
FLOOR = 1e-3
"""An entry that cancels to near zero is measured against this share of its array's largest entry."""
SHOWN = 3


class Outcome(NamedTuple):
    arrays: dict[str, np.ndarray]
    excused: dict[str, MissingCapabilityError]
    """The results that need what the backend does not have."""
    devices: str
    seconds: float


def _parse(target: str) -> tuple[Path, str]:
    file, _, function = target.rpartition(":")
    path, function = (Path(file), function) if file and function.isidentifier() else (Path(target), "main")
    if not path.is_file():
        raise FileNotFoundError(f"there is no file {path}")
    return path, function


def _outcome(path: Path, name: str) -> Outcome:
    # The file is run anew for each backend, since arrays that it makes at its top level belong to one.
    namespace = runpy.run_path(str(path))
    if not callable(namespace.get(name)):
        raise ValueError(f"{path} has no function {name}")
    start = time.perf_counter()
    results = namespace[name]()
    if not isinstance(results, Mapping) or not results:
        raise ValueError(f"{name} must return a dict of arrays, not {results!r:.60}")
    excused = {str(key): value for key, value in results.items() if isinstance(value, MissingCapabilityError)}
    natives = {str(key): value for key, value in results.items() if str(key) not in excused}
    arrays = {key: to_numpy(value) for key, value in natives.items()}
    devices = sorted({str(device_of(value)) for value in natives.values()})
    return Outcome(arrays, excused, ", ".join(devices), time.perf_counter() - start)


def disagreement(a: np.ndarray, b: np.ndarray) -> float:
    """The largest relative difference. It is infinite if the shapes, integers, infinities or NaNs differ."""
    if a.shape != b.shape:
        return np.inf
    differ = (a != b) & ~(np.isnan(a) & np.isnan(b))
    if not differ.any():
        return 0.0
    if "f" not in (a.dtype.kind, b.dtype.kind) or not np.isfinite([a[differ], b[differ]]).all():
        return np.inf
    sizes = np.maximum(np.abs(a), np.abs(b)).astype(float)
    floor = FLOOR * sizes[np.isfinite(sizes)].max()
    return float((np.abs(a[differ] - b[differ]) / np.maximum(sizes[differ], floor)).max())


def _cell(outcome: Outcome, name: str) -> str:
    if name in outcome.excused:
        return f"has no {outcome.excused[name].args[1]}"
    if (array := outcome.arrays.get(name)) is None:
        return "missing"
    lines = [f"{value:.9g}" if array.dtype == np.float64 else str(value) for value in array.ravel()[:SHOWN]]
    return "\n".join(lines + [f"… {'×'.join(map(str, array.shape))}"] * (array.size != len(lines) or not lines))


def _show(outcomes: dict[str, Outcome], tolerance: float | None) -> list[str]:
    """Print the table, and return the names of the results that disagree."""
    table, disagreeing = display.table("", *outcomes, "disagreement"), []
    for column in table.columns[1:]:
        column.justify = "right"
    for name in dict.fromkeys(name for outcome in outcomes.values() for name in (*outcome.arrays, *outcome.excused)):
        arrays = [outcome.arrays.get(name) for outcome in outcomes.values() if name not in outcome.excused]
        worst = max(
            (np.inf if a is None or b is None else disagreement(a, b) for a, b in combinations(arrays, 2)), default=0
        )
        is_single = any(array is not None and array.dtype == np.float32 for array in arrays)
        agrees = worst <= (TOLERANCE["float32" if is_single else "float64"] if tolerance is None else tolerance)
        verdict = Text(f"{worst:.0e} ✓" if worst else "0 ✓", "green") if agrees else Text(f"{worst:.0e} ✗", "bold red")
        cells = [_cell(outcome, name) for outcome in outcomes.values()]
        table.add_row(Text(name, "cyan"), *cells, verdict if len(arrays) > 1 else "")
        disagreeing += [name] * (not agrees)
    table.add_section()
    table.add_row("device", *[outcome.devices for outcome in outcomes.values()], style="dim")
    table.add_row("time, first call", *[f"{outcome.seconds:.2f} s" for outcome in outcomes.values()], style="dim")
    display.console().print(table, "")
    return disagreeing


def run(target: str, tolerance: float | None) -> int:
    path, function = _parse(target)
    sys.path.insert(0, str(path.resolve().parent))  # as `python FILE` would
    settings.current()  # a faulty setting is not any one backend's failure
    screen, outcomes, failed, absent = display.console(), {}, [], []
    for name in sorted(discovery.registry().specs, key=lambda name: (name != DEFAULTS["backend"].value, name)):
        try:
            discovery.load(name)
        except discovery.BackendUnavailableError:
            absent.append(name)
            continue
        try:
            with settings.using(backend=name):
                outcomes[name] = _outcome(path, function)
        except MissingCapabilityError as reason:
            screen.print(f"{name} is left out: {reason}.", style="yellow")
        except Exception as error:
            failed.append(name)
            own = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
            where = f" at {path}:{own[-1].lineno}" if own else ""
            screen.print(f"{name} failed{where}: {type(error).__name__}: {error}", style="red")
    disagreeing = _show(outcomes, tolerance) if outcomes else []
    if disagreeing:
        screen.print(f"The backends disagree on: {', '.join(disagreeing)}.", style="bold red")
    elif len(outcomes) > 1:
        screen.print(f"{len(outcomes)} backends agree.", style="bold green")
    if absent:
        screen.print(f"Not installed: {', '.join(absent)}. `probabstract backends` says what each needs.", style="dim")
    return 2 if not outcomes else 1 if disagreeing or failed else 0
