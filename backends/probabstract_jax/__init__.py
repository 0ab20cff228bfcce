"""The JAX backend. Importing this module does not import its framework."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from probabstract.plugin import BackendSpec, Rig, hookimpl


@hookimpl
def probabstract_backend() -> BackendSpec:
    return BackendSpec(
        name="jax",
        api_version=1,
        load=lambda: resolve_name("probabstract_jax.backend:JaxBackend")(),
        array_modules=("jax", "jaxlib"),
        requires=("jax",),
        install='pip install "probabstract[jax]"',
    )


@hookimpl
def probabstract_fast_paths(backend: str) -> Mapping[str, Callable[..., Any]] | None:
    return resolve_name("probabstract_jax.fast_paths:FAST_PATHS") if backend == "jax" else None


@hookimpl
def probabstract_conformance_rig(backend: str) -> Rig | None:
    return resolve_name("probabstract_jax.rig:RIG") if backend == "jax" else None


@hookimpl
def probabstract_to_native(backend: str, distribution: Any) -> Any:
    return resolve_name("probabstract_jax.native:to_native")(distribution) if backend == "jax" else None


@hookimpl
def probabstract_from_native(native: Any) -> Any:
    is_ours = any(
        cls.__name__ == "Distribution" and cls.__module__.split(".")[0] == "numpyro" for cls in type(native).__mro__
    )
    return resolve_name("probabstract_jax.native:from_native")(native) if is_ours else None
