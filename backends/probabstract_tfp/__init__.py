"""The TensorFlow backend. Importing this module does not import its framework."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from probabstract.plugin import BackendSpec, Rig, hookimpl


@hookimpl
def probabstract_backend() -> BackendSpec:
    return BackendSpec(
        name="tfp",
        api_version=1,
        load=lambda: resolve_name("probabstract_tfp.backend:TensorFlowBackend")(),
        array_modules=("tensorflow",),
        requires=("tensorflow", "tensorflow-probability"),
        install='pip install "probabstract[tfp]"',
        aliases=("tensorflow",),
    )


@hookimpl
def probabstract_fast_paths(backend: str) -> Mapping[str, Callable[..., Any]] | None:
    return resolve_name("probabstract_tfp.fast_paths:FAST_PATHS") if backend == "tfp" else None


@hookimpl
def probabstract_conformance_rig(backend: str) -> Rig | None:
    return resolve_name("probabstract_tfp.rig:RIG") if backend == "tfp" else None


@hookimpl
def probabstract_to_native(backend: str, distribution: Any) -> Any:
    return resolve_name("probabstract_tfp.native:to_native")(distribution) if backend == "tfp" else None


@hookimpl
def probabstract_from_native(native: Any) -> Any:
    is_ours = any(
        cls.__name__ == "Distribution" and cls.__module__.split(".")[0] == "tensorflow_probability"
        for cls in type(native).__mro__
    )
    return resolve_name("probabstract_tfp.native:from_native")(native) if is_ours else None
