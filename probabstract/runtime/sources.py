"""Reading and checking settings, wherever they are written."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from probabstract.plugin.discovery import registry, suggest
from probabstract.runtime.dtypes import WORKING_FLOATS, dtype_name

NAMES = ("backend", "device", "dtype")
PREFIX = "PROBABSTRACT_"


class Setting(NamedTuple):
    value: str | None
    source: str


Layer = dict[str, Setting]
DEFAULTS = {
    "backend": Setting("numpy", "default"),
    "device": Setting("cpu:0", "default"),
    "dtype": Setting(None, "default"),
}


def checked(values: Mapping[str, Any], source: str) -> Layer:
    """The settings in their canonical spelling. None leaves a setting out."""
    layer = {}
    for written, value in values.items():
        name = written.lower()
        try:
            if name not in NAMES:
                raise ValueError(
                    f"unknown setting {written!r}.{suggest(name, NAMES)} The settings are {', '.join(NAMES)}."
                )
            if name in layer:
                raise ValueError(f"{name} is set twice")
            if value is not None:
                layer[name] = Setting(_CANONICAL[name](value), source)
        except ValueError as error:
            raise ValueError(f"{source}: {error}") from None
    return layer


def from_environment() -> Layer:
    layer: Layer = {}
    for variable, value in os.environ.items():
        name = variable.upper().removeprefix(PREFIX).lower()
        # Other variables with our prefix may be somebody's own; one that is nearly a setting is a slip.
        if variable.upper().startswith(PREFIX) and value.strip() and suggest(name, NAMES):
            layer |= checked({name: value}, variable)
    return layer


def from_nearest_file() -> Layer:
    for folder in (Path.cwd(), *Path.cwd().parents):
        own, project = folder / "probabstract.toml", folder / "pyproject.toml"
        if own.is_file():
            table = _read(own)
            return checked(table["tool"].get("probabstract", table) if list(table) == ["tool"] else table, str(own))
        if project.is_file() and (table := _read(project).get("tool", {}).get("probabstract")) is not None:
            return checked(table, str(project))
    return {}


def _read(path: Path) -> Any:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise ValueError(f"{path} is not valid UTF-8 TOML: {error}") from None


def canonical_device(device: object) -> str:
    match = re.fullmatch(r"([a-z]+)(?::(\d+))?", str(device).strip().lower())
    if match is None:
        raise ValueError(f"cannot read the device {device!r}. Devices are spelt cpu, cpu:1, gpu, gpu:1.")
    kind, index = match.groups()
    return f"{'gpu' if kind == 'cuda' else kind}:{int(index or 0)}"


def _canonical_dtype(dtype: object) -> str:
    name = dtype.strip().lower() if isinstance(dtype, str) else dtype_name(dtype)
    if name not in WORKING_FLOATS:
        raise ValueError(f"dtype must be float32 or float64, not {dtype!r}")
    return name


_CANONICAL = {
    "backend": lambda name: registry().find(str(name)).name,
    "device": canonical_device,
    "dtype": _canonical_dtype,
}
