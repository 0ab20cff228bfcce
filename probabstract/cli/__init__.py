"""The `probabstract` command."""

import argparse
import os
import subprocess
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from probabstract.cli import backends, compare


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="probabstract", description="Probability, written once, on any backend.")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("backends", help="list the plugins, their devices and the settings in force")
    comparing = commands.add_parser("compare", help="run a function on every installed backend and compare the results")
    comparing.add_argument(
        "target", metavar="FILE[:FUNCTION]", help="the function, by default main, returns a dict of arrays"
    )
    comparing.add_argument("--tolerance", type=float, help="the relative difference that counts as disagreement")
    testing = commands.add_parser("conformance", help="test a backend; further options go to pytest")
    testing.add_argument("--backend", required=True)
    testing.add_argument("--device", default="cpu")
    testing.add_argument("--quick", action="store_true", help="only the contract's operations and a few classes")
    testing.add_argument("--spread", action="store_true", help="every row, each in just one of its modes and dtypes")
    testing.add_argument("--known-failures", metavar="FILE", help="a list of the cases that are expected to fail")
    testing.add_argument("--report", metavar="FILE", help="write the results here as JSON")
    return parser


def _conformance(options: argparse.Namespace, further: Sequence[str]) -> int:
    if find_spec("pytest") is None:
        raise ImportError('the conformance suite needs pytest. Run: pip install "probabstract[conformance]"')
    arguments = [f"--backend={options.backend}", f"--device={options.device}", "-q", "-p", "no:cacheprovider"]
    arguments += [f"--{flag}" for flag in ("quick", "spread") if getattr(options, flag)]
    arguments += [f"--known-failures={options.known_failures}"] if options.known_failures else []
    arguments += [f"--report={options.report}"] if options.report else []
    # A process of its own, since second devices can be set up only before a framework's first computation.
    return subprocess.call(
        [sys.executable, "-m", "pytest", "--pyargs", "probabstract_conformance", *arguments, *further]
    )


def main(arguments: Sequence[str] | None = None) -> int:
    """Exits with 0 for success, 1 for a disagreement or a failed test, and 2 if the command could not be run."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")  # its start-up notices would bury our tables
    parser = _parser()
    options, further = parser.parse_known_args(arguments)
    if further and options.command != "conformance":
        parser.error(f"unrecognized arguments: {' '.join(further)}")
    try:
        if options.command == "conformance":
            return _conformance(options, further)
        return compare.run(options.target, options.tolerance) if options.command == "compare" else backends.run()
    except (ImportError, OSError, ValueError) as error:
        print(f"probabstract: {error}", file=sys.stderr)
        return 2
