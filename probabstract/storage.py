"""Saving objects and traces as one safetensors file, whose header describes the object in JSON.

Loading runs nothing from the file: it names classes, and only ones that this program has already defined.
"""

import json
import os
import uuid
from pathlib import Path
from typing import Any

import numpy as np

from probabstract import distributions, kernels  # noqa: F401 (a file may name any of their classes)
from probabstract.bijectors import variable  # noqa: F401
from probabstract.infer.trace import Trace
from probabstract.parameters import Parameterized, constraints
from probabstract.parameters.constraints import Constraint, Each, Interval
from probabstract.runtime import trees
from probabstract.runtime.arrays import is_array, to_numpy

VERSION = 1
_CONSTRAINTS = {name: value for name, value in vars(constraints).items() if isinstance(value, Constraint)}


def _class_name(cls: type) -> str:
    """Ours are named by their subpackage, so that moving one between files breaks no stored object."""
    root, _, rest = cls.__module__.partition(".")
    return (
        f"{rest.partition('.')[0]}:{cls.__name__}" if root == "probabstract" else f"{cls.__module__}:{cls.__qualname__}"
    )


def encoded(value: Any, path: str, arrays: dict[str, np.ndarray]) -> Any:
    def each(named: dict[Any, Any]) -> dict[str, Any]:
        return {str(name): encoded(item, f"{path}.{name}", arrays) for name, item in named.items()}

    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, Parameterized):
        fields = each({name: vars(value)[name] for name in value._fields() if name not in value._transient})
        return {"object": _class_name(type(value)), "fields": fields, "literals": list(vars(value)["_literals"])}
    if isinstance(value, Trace):
        return {
            "trace": each(
                {
                    "draws": {name: value.by_chain(name) for name in value},
                    "stats": value.stats,
                    "observed": value.observed,
                }
            )
        }
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        return {"dict": each(value)}
    if isinstance(value, (tuple, list)):
        return {"list" if isinstance(value, list) else "tuple": list(each(dict(enumerate(value))).values())}
    if is_array(value):
        arrays[key := str(len(arrays))] = np.array(to_numpy(value), order="C")
        return {"array": key}
    for name, constraint in _CONSTRAINTS.items():
        if value is constraint:
            return {"constraint": name}
    if isinstance(value, Interval):
        ends = {"low": value.low, "high": value.high, "ends": value.ends}
        return {"interval": each({**ends, "whole": value.is_discrete, "extended": value.extended})}
    if isinstance(value, Each):
        return {"each": each({"base": value.base, "ndims": value.ndims})}
    kind = "a function" if callable(value) else f"a {type(value).__name__}"
    raise TypeError(f"cannot save {path}: it is {kind}, and a file holds only numbers and probabstract objects")


def decoded(entry: Any, arrays: dict[str, np.ndarray]) -> Any:
    def each(named: dict[str, Any]) -> dict[str, Any]:
        return {name: decoded(item, arrays) for name, item in named.items()}

    match entry:
        case {"object": name, "fields": fields, "literals": literals}:
            return _rebuilt(name, each(fields), tuple(literals))
        case {"array": key}:
            return arrays[key]
        case {"dict": named}:
            return each(named)
        case {"list": items}:
            return [decoded(item, arrays) for item in items]
        case {"tuple": items}:
            return tuple(decoded(item, arrays) for item in items)
        case {"trace": parts}:
            return Trace(**each(parts))
        case {"constraint": name}:
            return _CONSTRAINTS[name]
        case {"interval": parts}:
            return Interval(**each(parts))
        case {"each": parts}:
            return Each(**each(parts))
        case dict() | list():
            raise ValueError(f"{entry!r:.60} describes nothing")
    return entry


def _rebuilt(name: str, fields: dict[str, Any], literals: tuple[str, ...]) -> Parameterized:
    known = {_class_name(cls): cls for cls in trees.node_classes() if issubclass(cls, Parameterized)}
    if name not in known:
        raise ValueError(f"it holds a {name}, a class that this program has not defined or imported")
    return known[name]._assembled({**fields, "_literals": literals}).copy()  # which checks it


def save(value: Any, path: str | os.PathLike[str]) -> None:
    """Store a distribution, bijector, kernel or trace, or a dict or list of them. A failure leaves `path` as it was."""
    from safetensors.numpy import save as serialize

    arrays: dict[str, np.ndarray] = {}
    description = json.dumps(encoded(value, type(value).__name__, arrays))
    content = serialize(arrays, {"format": "probabstract", "version": str(VERSION), "object": description})
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            if target.exists():
                draft.chmod(target.stat().st_mode)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """What `save` stored, with NumPy arrays as its parameters, so that it follows any backend."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            header = file.metadata() or {}
            if header.get("format") != "probabstract":
                raise ValueError("it is a safetensors file that pa.save did not write")
            if int(header["version"]) > VERSION:
                raise ValueError(
                    f"it has format version {header['version']}, and this release reads up to {VERSION}: upgrade"
                )
            return decoded(json.loads(header["object"]), {key: file.get_tensor(key) for key in file.keys()})  # noqa: SIM118
    except SafetensorError as error:
        raise ValueError(f"cannot load {path}: it is truncated, or not a safetensors file ({error})") from error
    except ValueError as error:
        raise ValueError(f"cannot load {path}: {error}") from error
    except (AttributeError, KeyError, RecursionError, TypeError) as error:
        raise ValueError(f"cannot load {path}: its description is damaged ({error!r})") from error
