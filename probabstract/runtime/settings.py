"""The settings in force: `using`, over `configure`, over the environment, over the nearest file, over the defaults."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from types import SimpleNamespace
from typing import Any, NamedTuple

from probabstract.plugin import Backend, discovery
from probabstract.plugin.bytecode import is_interpreted, run_for_real
from probabstract.runtime import sources
from probabstract.runtime.sources import Layer


class Settings(NamedTuple):
    backend: str
    device: str
    dtype: str | None


class _Thread(threading.local):
    def __init__(self) -> None:
        # Instance attributes: a bytecode compiler would never look at a class-level default again.
        self.placement: Any = None  # that of the call in progress
        self.scoped: Layer = {}  # mirrors `_scoped`, which such a compiler cannot read
        self.step_by_step = False
        self.is_recording = False  # a user's function, on the host


thread = _Thread()
_UNSCOPED: Layer = {}
_scoped: ContextVar[Layer] = ContextVar("probabstract.using", default=_UNSCOPED)
_process = SimpleNamespace(configured={}, layer=None, last_read=(None, None, None))


@cache
def _outside_layer() -> Layer:
    return sources.DEFAULTS | sources.from_nearest_file() | sources.from_environment()


@run_for_real
def _read_outside() -> None:
    if _process.layer is None:
        _process.layer = _outside_layer() | _process.configured


def with_sources() -> Layer:
    """Each setting's value, and where it came from."""
    _read_outside()
    return {**_process.layer, **(thread.scoped if is_interpreted() else _scoped.get())}


def current() -> Settings:
    """The backend, device and dtype that neutral data goes to. A dtype of None leaves the choice to the data."""
    if is_interpreted():
        chosen = _values(with_sources())
        is_default = chosen.backend == sources.DEFAULTS["backend"].value
        return chosen._replace(backend=discovery.interpreter().name) if is_default else chosen  # it translates NumPy
    layer, scoped, chosen = _process.last_read
    if layer is not _process.layer or scoped is not _scoped.get():
        _read_outside()
        layer, scoped = _process.layer, _scoped.get()
        chosen = _values(layer | scoped)
        _process.last_read = layer, scoped, chosen
    return chosen


discovery.selection.name = lambda: current().backend


def _values(layer: Layer) -> Settings:
    values: list[Any] = [layer[name].value for name in sources.NAMES]
    return Settings(*values)


def activate(settings: Settings) -> Backend:
    """Load and select the backend, and make sure that it has the device."""
    backend = discovery.load(settings.backend)
    backend.select(settings.dtype)
    if settings.device != "cpu:0" and settings.device not in backend.devices():
        found = ", ".join(backend.devices())
        raise ValueError(f"the {backend.name} backend has no device {settings.device}; it has {found}")
    return backend


def configure(**settings: Any) -> None:
    """Set `backend`, `device` or `dtype` for the whole process. None undoes an earlier `configure` of that setting."""
    changes = sources.checked(settings, "pa.configure")
    configured = {name: kept for name, kept in _process.configured.items() if name not in settings} | changes
    layer = _outside_layer() | configured
    activate(_values(layer))
    _process.configured, _process.layer = configured, layer


@contextmanager
def using(**settings: Any) -> Iterator[None]:
    """Set `backend`, `device` or `dtype` for this thread or asyncio task, inside a `with` block."""
    changes = sources.checked(settings, "pa.using")
    chosen = _values(with_sources() | changes)
    backend = activate(chosen)
    scoped = _scoped.get() | changes
    token, call = _scoped.set(scoped), thread.placement
    thread.scoped, thread.placement = scoped, None
    try:
        # A framework's device scope steers the user's own operators too, but tasks would share their thread's.
        with backend.scope(chosen.device) if "device" in changes and not _in_event_loop() else nullcontext():
            yield
    finally:
        _scoped.reset(token)
        thread.scoped, thread.placement = _scoped.get(), call


@contextmanager
def step_by_step() -> Iterator[None]:
    """Run each formula on its backend's own operations, as on an accelerator, and replay none. For tests of plugins."""
    before, thread.step_by_step = thread.step_by_step, True
    try:
        yield
    finally:
        thread.step_by_step = before


def _in_event_loop() -> bool:
    return "asyncio" in sys.modules and sys.modules["asyncio"]._get_running_loop() is not None
