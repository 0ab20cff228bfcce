"""Moving data to a backend, device or dtype on request."""

from typing import Any

from probabstract.plugin import Array
from probabstract.plugin.discovery import owner_of
from probabstract.runtime import settings, sources
from probabstract.runtime.arrays import backend_of, is_native, to_numpy
from probabstract.runtime.placement import Placement, decide


def destination(values: list[Any], like: Array = None, **choices: Any) -> Placement:
    """Where `values` go: what `choices` name, then what `like` has, and for the rest where they would compute now."""
    layer = sources.checked(choices, "to")
    asked: dict[str, Any] = {name: setting.value for name, setting in layer.items()}
    anchors = values if like is None else [like]
    if not any(is_native(value) for value in anchors):
        if like is not None:
            asked = {"backend": backend_of(like), "device": "cpu:0"} | asked
        with settings.using(**asked):
            return decide(anchors)
    now = decide(anchors)
    backend = asked.get("backend", now.backend.name)
    device = asked.get("device", now.device if backend == now.backend.name else settings.current().device)
    dtype = asked.get("dtype", now.dtype)
    if "backend" not in asked and "device" not in asked and dtype in now.backend.dtypes(device):
        return Placement(now.backend, device, dtype)
    return Placement(settings.activate(settings.Settings(backend, device or "cpu:0", dtype)), device, dtype)


def move(value: Array, place: Placement) -> Array:
    """`value` at `place`. Gradients survive unless it changes frameworks."""
    owner = owner_of(type(value))
    if owner is not None and owner is not place.backend:
        value = to_numpy(value).copy()
    return place.convert(value)
