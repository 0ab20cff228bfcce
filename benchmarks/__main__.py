"""Run a benchmark module and print its table as Markdown."""

import importlib
import statistics
import sys
from collections import defaultdict

from benchmarks.harness import run


def main(module: str, only: str = "") -> None:
    print("| Job | Backend | First call, ms | Ours, ms | Fastest peer | Peer, ms | Speed-up |")
    print("|---|---|--:|--:|---|--:|--:|")
    ratios = defaultdict(list)
    for job in importlib.import_module(f"benchmarks.{module}").jobs():
        for row in run(job) if only in job.name else ():
            ratio = row["theirs"] / row["ours"]
            ratios[row["backend"]].append(ratio)
            first, ours, theirs = (
                f"{row[key] * 1e3:.{0 if row[key] > 0.1 else 2}f}" for key in ("first", "ours", "theirs")
            )
            print(
                f"| {job.name} | {row['backend']} | {first} | {ours} | {row['peer']} | {theirs} | {ratio:.2f} |",
                flush=True,
            )
    print()
    for backend, values in ratios.items():
        print(f"- {backend}: geometric mean {statistics.geometric_mean(values):.2f}, worst {min(values):.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
