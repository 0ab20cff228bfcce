"""Finding plugins, loading their backends at first use, and telling which backend owns a type."""

import sys
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from types import SimpleNamespace

import numpy as np
import pluggy

from probabstract.plugin import hooks
from probabstract.plugin.bytecode import is_interpreted, run_for_real
from probabstract.plugin.contract import OPERATIONS, Backend
from probabstract.plugin.hooks import API_VERSION, BackendSpec


class BackendUnavailableError(ImportError):
    """A known backend is not installed, or its plugin is broken."""


class Registry:
    """The installed plugins. One that fails is recorded in `broken` and leaves the others working."""

    def __init__(self) -> None:
        from importlib.metadata import entry_points  # a tenth of our import time

        self.manager = pluggy.PluginManager("probabstract")
        self.manager.add_hookspecs(hooks)
        self.specs: dict[str, BackendSpec] = {}
        self.broken: dict[str, str] = {}
        for entry in entry_points(group="probabstract"):
            try:
                self.add(entry.load())
            except Exception as error:
                self.broken[entry.name] = f"{type(error).__name__}: {error}"

    def add(self, plugin: object) -> None:
        """Register a module or object that implements the hooks."""
        others = self.manager.get_plugins()
        try:
            self.manager.register(plugin)
            for spec in self.manager.subset_hook_caller("probabstract_backend", others)():
                if spec.api_version != API_VERSION:
                    raise ValueError(f"it is written for plugin API {spec.api_version}, and this is API {API_VERSION}")
                if spec.name in self.specs:
                    raise ValueError(f"another plugin already provides the backend {spec.name!r}")
                self.specs[spec.name] = spec
                _owners.clear()
        except Exception:
            if plugin not in others:
                self.manager.unregister(plugin)
            raise

    def find(self, name: str) -> BackendSpec:
        """The backend with this name or alias, in any letter case."""
        known = {alias.lower(): spec for spec in self.specs.values() for alias in (spec.name, *spec.aliases)}
        wanted = name.strip().lower()
        if wanted in known:
            return known[wanted]
        if wanted in self.broken:
            raise BackendUnavailableError(f"the plugin {wanted!r} is broken: {self.broken[wanted]}")
        raise ValueError(f"unknown backend {name!r}.{suggest(wanted, known)} The backends are {', '.join(self.specs)}.")


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest spelling, if one is near."""
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(word, list(known), n=1))


registry = cache(Registry)
on_load: list[Callable[[Backend], None]] = []
loaded = (
    SimpleNamespace()
)  # attributes, which a bytecode compiler reads late enough to see a backend that it just loaded
_loading = threading.RLock()


def load(name: str) -> Backend:
    """The backend with this name or alias, importing its framework if need be."""
    return getattr(loaded, _load(name))


@run_for_real
def _load(name: str) -> str:
    if hasattr(loaded, name):
        return name
    with _loading:
        spec = registry().find(name)
        if not hasattr(loaded, spec.name):
            backend = _build(spec)
            for callback in on_load:
                callback(backend)
            setattr(loaded, spec.name, backend)
    return spec.name


def _build(spec: BackendSpec) -> Backend:
    try:
        backend = spec.load()
        offers = registry().manager.hook.probabstract_fast_paths(backend=spec.name)
    except ImportError as error:
        needs = " and ".join(spec.requires)
        raise BackendUnavailableError(
            f"the {spec.name} backend needs {needs} ({error}). Run: {spec.install}"
        ) from error
    except Exception as error:
        raise BackendUnavailableError(f"the {spec.name} backend failed to load: {error!r}") from error
    if missing := [operation for operation in OPERATIONS if not hasattr(backend, operation)]:
        raise BackendUnavailableError(f"the {spec.name} backend lacks the operations {', '.join(missing)}")
    backend.name = spec.name
    backend.fast_paths = {name: path for offer in reversed(offers) for name, path in offer.items()}
    return backend


_owners: dict[type, tuple[Backend, ...]] = {}
selection = SimpleNamespace(name=lambda: "")
"""The settings put here a way to ask which backend they name."""


def owner_of(kind: type) -> Backend | None:
    """The backend whose native array type this is. NumPy's own arrays are neutral and have none.

    Where one plugin extends another and both own the type, the selected one has it, and else the original.
    """
    if kind is np.ndarray or kind is float:
        return None
    owners = None if is_interpreted() else _owners.get(kind)
    if owners is None:
        owners = tuple([getattr(loaded, name) for name in _find_owners(kind)])
    if len(owners) == 1:
        return owners[0]
    if owners:
        return next((owner for owner in owners if owner.name == selection.name()), owners[0])
    return None


@run_for_real
def _find_owners(kind: type) -> tuple[str, ...]:
    modules = {base.__module__.partition(".")[0] for base in kind.__mro__} - {"numpy"}
    candidates = _loadable(spec for spec in registry().specs.values() if modules.intersection(spec.array_modules))
    owners = [backend for backend in candidates if issubclass(kind, backend.array_types + backend.variable_types)]
    _owners[kind] = tuple(sorted(owners, key=lambda backend: len(type(backend).__mro__)))
    return tuple(backend.name for backend in _owners[kind])


def _loadable(specs: Iterable[BackendSpec]) -> list[Backend]:
    backends = []
    for spec in list(specs):
        with suppress(BackendUnavailableError):  # it is reported to whoever asks for that backend by name
            backends.append(load(spec.name))
    return backends


_imported = SimpleNamespace(module_count=0, names=())


def imported_backends() -> list[Backend]:
    """The backends whose frameworks the program has imported. Any of them may be tracing, or be handed our objects."""
    return [getattr(loaded, name) for name in load_imported()]


@run_for_real
def load_imported() -> tuple[str, ...]:
    """Load those backends, so that each framework can take our objects as trees, and give their names."""
    if _imported.module_count != len(sys.modules):
        backends = _loadable(spec for spec in registry().specs.values() if sys.modules.get(spec.array_modules[0]))
        _imported.module_count, _imported.names = len(sys.modules), tuple(backend.name for backend in backends)
    return _imported.names


def interpreter() -> Backend:
    """The backend whose compiler is at work, when `is_interpreted()`."""
    return next(backend for backend in imported_backends() if backend.reads_bytecode)
