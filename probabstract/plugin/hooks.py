"""The pluggy hooks. They hand things over; no computation goes through them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import pluggy

from probabstract.plugin.contract import Backend

API_VERSION = 1

hookspec = pluggy.HookspecMarker("probabstract")
hookimpl = pluggy.HookimplMarker("probabstract")


@dataclass(frozen=True)
class BackendSpec:
    """A backend's description, cheap enough to read without importing its framework."""

    name: str
    api_version: int
    load: Callable[[], Backend]
    """Imports the framework and builds the backend."""
    array_modules: tuple[str, ...]
    """Top-level modules that define its array types. The first is the framework."""
    requires: tuple[str, ...]
    """Distributions that must be installed, as pip names them."""
    install: str
    """The command that installs them."""
    aliases: tuple[str, ...] = ()


@hookspec
def probabstract_backend() -> BackendSpec | None:
    """Describe the backend that this plugin provides."""


@hookspec
def probabstract_fast_paths(backend: str) -> Mapping[str, Callable[..., Any]] | None:
    """Replacements, by name, for core routines on `backend`. Asked once, when that backend loads.

    A fast path takes the routine's arguments, and may return `NotImplemented` to leave a call to the core.
    """
