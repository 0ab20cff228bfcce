"""Loaded by every pytest run, so it stays out of the way unless the run is of this suite."""

from typing import Any


def pytest_load_initial_conftests(early_config: Any, args: list[str]) -> None:
    if any("probabstract_conformance" in argument for argument in args):
        early_config.pluginmanager.import_plugin("probabstract_conformance.session")
