"""Smallest bulk ESS per second beside other libraries' NUTS, each at its defaults, with compilation included.

    python -m benchmarks.nuts FOLDER [BACKEND...] [--only POSTERIOR...]

The folder has posteriors as `examples/posteriors.py` reads them. Each side has a process of its own, which imports its
library before the clock starts, and each peer has the model written in its own terms.
"""

import argparse
import importlib
import json
import statistics
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import loky

import probabstract as pa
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
            Side("NumPyro, dense metric", "with_numpyro", {"dense_mass": True}, is_rival=False),
        ],
    ),
    "tfp": Contest(FEW, Size(chains=4, draws=1000), [Side("TFP", "with_tfp", {})]),
    "torch": Contest(FEW, Size(chains=1, draws=300), [Side("Pyro", "with_pyro", {})]),
}


class Rate(NamedTuple):
    per_second: float
    form: str = "{}"

    def __str__(self) -> str:
        return self.form.format(f"{self.per_second:,.0f}")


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
    return Rate(table["ess_bulk"].min() / seconds, "{}" if is_right else "{} (wrong)")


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
            yield Rate(size.chains * size.draws / LIMIT, "under {}")
    if worker is not None:
        worker.shutdown()


def compare(backend: str, folder: Path, only: list[str] | None) -> None:
    names, size, peers = CONTESTS[backend]
    names = tuple(name for name in names if only is None or name in only)
    posteriors = [json.loads(next(folder.glob(f"{name}-*.json")).read_text(encoding="utf-8-sig")) for name in names]
    twice = [posterior for posterior in posteriors for _ in range(2)]
    ours = list(rates(Side("Ours", "with_ours", {"backend": backend}), twice, size, None))
    theirs = [list(rates(peer, posteriors, size, LIMIT)) for peer in peers]
    print(f"\n{backend}: {size.chains} × {size.draws} draws\n")
    print(f"| Posterior | Ours | Ours, second run | {' | '.join(peer.title for peer in peers)} | Speed-up |")
    print(f"|---|{'--:|' * (len(peers) + 3)}")
    ratios = []
    for name, first, second, *others in zip(names, ours[::2], ours[1::2], *theirs, strict=True):
        best = max(rate.per_second for rate, peer in zip(others, peers, strict=True) if peer.is_rival)
        ratios.append(first.per_second / best)
        print(f"| {name} | {' | '.join(map(str, [first, second, *others]))} | {ratios[-1]:.1f} |")
    rivals = " and ".join(peer.title for peer in peers if peer.is_rival)
    print(f"\n- Against {rivals}: geometric mean {statistics.geometric_mean(ratios):.1f}, worst {min(ratios):.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("backends", nargs="*", default=list(CONTESTS))
    parser.add_argument("--only", nargs="+", choices=ALL)
    arguments = parser.parse_args()
    for backend in arguments.backends:
        compare(backend, arguments.folder, arguments.only)
