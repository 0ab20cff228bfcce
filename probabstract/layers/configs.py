"""Functions and distributions in a Keras config, which is JSON."""

import inspect
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any

import keras
import numpy as np

from probabstract import storage
from probabstract.families.distribution import Distribution


def of_object(value: Any) -> dict[str, Any]:
    arrays: dict[str, np.ndarray] = {}
    description = storage.encoded(value, type(value).__name__, arrays)
    return {
        "description": description,
        "arrays": {key: [x.dtype.name, x.shape, x.ravel().tolist()] for key, x in arrays.items()},
    }


def to_object(config: dict[str, Any]) -> Any:
    arrays = {key: np.array(values, dtype).reshape(shape) for key, (dtype, shape, values) in config["arrays"].items()}
    return storage.decoded(config["description"], arrays)


def of_function(function: Callable[..., Any] | None) -> Any:
    """Keras stores a registered function by name. It stores a lambda as code, but forgets the modules that it uses."""
    if function is None:
        return None
    name = getattr(function, "__name__", "")
    if getattr(Distribution, name, None) is function:
        return name
    used = inspect.getclosurevars(function).globals if name == "<lambda>" else {}
    modules = {alias: value.__name__ for alias, value in used.items() if inspect.ismodule(value)}
    members = {
        alias: [value.__module__, value.__name__] for alias, value in used.items() if hasattr(value, "__qualname__")
    }
    return {"function": keras.saving.serialize_keras_object(function), "modules": modules, "members": members}


def to_function(config: Any) -> Any:
    """Keras refuses a lambda unless it was told `safe_mode=False`."""
    if config is None or isinstance(config, str):
        return config and getattr(Distribution, config)
    stored = config["function"]
    function = stored if callable(stored) else keras.saving.deserialize_keras_object(stored)
    if getattr(function, "__name__", "") != "<lambda>":
        return function
    names = {alias: sys.modules.get(module) for alias, module in config["modules"].items()}
    names |= {
        alias: getattr(sys.modules.get(module), name, None) for alias, (module, name) in config["members"].items()
    }
    return FunctionType(function.__code__, names, closure=function.__closure__, argdefs=function.__defaults__)
