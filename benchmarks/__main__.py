"""Time our code beside its peers, and write the results into the docs."""

import argparse
import importlib
import itertools
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from benchmarks import report
from benchmarks.harness import Result, run

PARTS = ("catalogue", "usage", "losses", "hmm", "gp", "flows", "layers", "nuts")


def results(part: str, options: argparse.Namespace) -> Iterator[Result]:
    module = importlib.import_module(f"benchmarks.{part}")
    if part == "catalogue":
        for lot in module.lots(options.only, options.seed):
            yield from itertools.islice((result for job in lot for result in run(job)), options.sample)
    elif part == "nuts":
        yield from module.results(options.posteriors, options.only)
    else:
        yield from (result for job in module.jobs() if re.search(options.only, job.name) for result in run(job))


def run_all(options: argparse.Namespace) -> None:
    """Each part in a process of its own, and the layers once for each framework, since Keras takes only one."""
    for part in PARTS if options.posteriors else PARTS[:-1]:
        for backend in ("tfp", "jax", "torch") if part == "layers" else ("numpy",):
            command = [sys.executable, "-m", "benchmarks", part, *sys.argv[1:]]
            subprocess.run(command, env=os.environ | {"PROBABSTRACT_BACKEND": backend}, check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=(*PARTS, "hmm_passes"), help="by default, all that have peers")
    parser.add_argument("--only", default="", help="a pattern that the jobs' names must contain")
    parser.add_argument("--sample", type=int, default=16, help="catalogue jobs for each backend, mode and size")
    parser.add_argument("--seed", type=int, default=0, help="which sample")
    parser.add_argument("--posteriors", type=Path, help="a folder of posteriors for the nuts part")
    parser.add_argument("--write", action="store_true", help="put the results in the docs, in place of their like")
    options = parser.parse_args()
    if options.part is None:
        return run_all(options)
    if options.part == "nuts" and not options.posteriors:
        parser.error("the nuts part needs --posteriors")
    warnings.simplefilter("ignore")
    found = []
    for result in results(options.part, options):
        print(report.line(result), flush=True)
        found.append(result)
    print(report.summary(found))
    if options.write:
        report.write(found)


if __name__ == "__main__":
    main()
