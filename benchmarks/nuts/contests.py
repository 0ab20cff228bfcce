"""Who runs against whom, and at what rate."""

import importlib
import json
import math
import re
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import loky

import probabstract as pa
from benchmarks.harness import Result
from benchmarks.nuts.shared import Size, example

LIMIT = 20
"""Seconds. A peer that is stopped then is credited with an effective draw for every draw that it was to make."""
FEW = ("eight_schools", "kidiq", "arK")
ALL = (*FEW, "earnings", "gp_pois_regr", "hmm_example", "low_dim_gauss_mix", "diamonds")


class Side(NamedTuple):
    title: str
    module: str
    options: dict[str, Any]
    is_rival: bool = True


class Contest(NamedTuple):
    posteriors: tuple[str, ...]
    size: Size
    peers: list[Side]


CONTESTS = {
    "jax": Contest(
        ALL,
        Size(chains=4, draws=1000),
        [
            Side("NumPyro", "with_numpyro", {}),
            Side("nutpie", "with_nutpie", {}),
            Side("NumPyro's dense metric", "with_numpyro", {"dense_mass": True}, is_rival=False),
        ],
    ),
    "tfp": Contest(FEW, Size(chains=4, draws=1000), [Side("TFP", "with_tfp", {})]),
    "torch": Contest(FEW, Size(chains=1, draws=300), [Side("Pyro", "with_pyro", {})]),
}


class Rate(NamedTuple):
    per_second: float
    note: str = ""


def prepare(side: Side) -> None:
    warnings.simplefilter("ignore")
    importlib.import_module(f"benchmarks.nuts.{side.module}").prepare(**side.options)


def measure(side: Side, posterior: dict[str, Any], size: Size) -> Rate:
    sample = importlib.import_module(f"benchmarks.nuts.{side.module}").sample
    start = time.perf_counter()
    draws = sample(posterior, size, **side.options)
    seconds = time.perf_counter() - start
    table = example["against_reference"](pa.infer.Trace(draws), posterior["reference"])
    # Five standard errors, with an allowance for the reference's own.
    is_right = (table["error"].abs() < 5 * (1 / table["ess_bulk"] + 1e-4) ** 0.5).all()
    return Rate(table["ess_bulk"].min() / seconds, "" if is_right else ", wrong")


def rates(side: Side, posteriors: list[dict[str, Any]], size: Size, limit: float | None) -> Iterator[Rate]:
    worker = None
    for posterior in posteriors:
        if worker is None:
            worker = loky.ProcessPoolExecutor(1)
            worker.submit(prepare, side).result()
        try:
            yield worker.submit(measure, side, posterior, size).result(limit)
        except TimeoutError:
            worker.shutdown(kill_workers=True)
            worker = None
            yield Rate(size.chains * size.draws / LIMIT, ", stopped")
    if worker is not None:
        worker.shutdown()


def compare(backend: str, folder: Path, only: str) -> Iterator[Result]:
    """A row's time is that for 1,000 effective draws."""
    names, size, peers = CONTESTS[backend]
    names = tuple(name for name in names if re.search(only, f"{backend} {name}"))
    posteriors = [json.loads(next(folder.glob(f"{name}-*.json")).read_text(encoding="utf-8-sig")) for name in names]
    twice = [posterior for posterior in posteriors for _ in range(2)]
    ours = list(rates(Side("Ours", "with_ours", {"backend": backend}), twice, size, None))
    theirs = [list(rates(peer, posteriors, size, LIMIT)) for peer in peers]
    for name, first, second, *others in zip(names, ours[::2], ours[1::2], *theirs, strict=True):
        if first.note or second.note:
            raise AssertionError(f"{name} on {backend} does not match its reference")
        sides = list(zip(others, peers, strict=True))
        best = max([side for side in sides if side[1].is_rival], key=lambda side: side[0].per_second)
        yield _result("NUTS", name, backend, first, *best)
        if backend == "jax":
            yield _result("NUTS, our second run", name, backend, second, *best)
        for rate, peer in sides:
            if not peer.is_rival:
                yield _result(f"NUTS beside {peer.title}", name, backend, first, rate, peer)


def _result(group: str, name: str, backend: str, ours: Rate, theirs: Rate, peer: Side) -> Result:
    times = [1000 / rate.per_second for rate in (ours, theirs)]
    return Result(group, name, backend, peer.title + theirs.note, *times, *times, math.nan, math.nan)
