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


@dataclass(frozen=True)
class Rig:
    """How the conformance suite can try a backend harder than its defaults allow."""

    spare_device: Callable[[], str] | None = None
    """Sets up and names a second device that needs no accelerator. It is called before any computation."""
    spare_has_values: bool = True
    compile: Callable[[Callable[..., Any]], Callable[..., Any]] | None = None
    """The framework's compiler, if `pa.jit` does not use it."""


@hookspec
def probabstract_backend() -> BackendSpec | None:
    """Describe the backend that this plugin provides."""


@hookspec
def probabstract_fast_paths(backend: str) -> Mapping[str, Callable[..., Any]] | None:
    """Replacements, by name, for core routines on `backend`. Asked once, when that backend loads.

    A fast path takes the routine's arguments, and may return `NotImplemented` to leave a call to the core.
    """


@hookspec(firstresult=True)
def probabstract_conformance_rig(backend: str) -> Rig | None:
    """The test rig for `backend`."""


@hookspec(firstresult=True)
def probabstract_to_native(backend: str, distribution: Any) -> Any:
    """One of our distributions, with its parameters on `backend`, as an object of that backend's own library."""


@hookspec(firstresult=True)
def probabstract_from_native(native: Any) -> Any:
    """One of our distributions for an object of the plugin's own library, and None for any other object."""
