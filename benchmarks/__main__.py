"""Time our code beside its peers, and write the results into the docs."""

import argparse
import importlib
import itertools
import re
import warnings
from collections.abc import Iterator

from benchmarks import report
from benchmarks.harness import Result, run


def results(name: str, only: str, sample: int, seed: int) -> Iterator[Result]:
    module = importlib.import_module(f"benchmarks.{name}")
    if hasattr(module, "lots"):
        for lot in module.lots(only, seed):
            yield from itertools.islice((result for job in lot for result in run(job, name)), sample)
    else:
        yield from (result for job in module.jobs() if re.search(only, job.name) for result in run(job, name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module")
    parser.add_argument("--only", default="", help="a pattern that the jobs' names must contain")
    parser.add_argument("--sample", type=int, default=12, help="catalogue jobs for each backend, mode and size")
    parser.add_argument("--seed", type=int, default=0, help="which sample")
    parser.add_argument("--write", action="store_true", help="put the results in the docs, in place of their like")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    found = []
    for result in results(options.module, options.only, options.sample, options.seed):
        print(report.line(result), flush=True)
        found.append(result)
    print(report.summary(found))
    if options.write:
        report.write(found)


if __name__ == "__main__":
    main()
