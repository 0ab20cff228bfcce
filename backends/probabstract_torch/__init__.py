"""The PyTorch backend. Importing this module does not import its framework."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from probabstract.plugin import BackendSpec, Rig, hookimpl


@hookimpl
def probabstract_backend() -> BackendSpec:
    return BackendSpec(
        name="torch",
        api_version=1,
        load=lambda: resolve_name("probabstract_torch.backend:TorchBackend")(),
        array_modules=("torch",),
        requires=("torch",),
        install='pip install "probabstract[torch]"',
        aliases=("pytorch",),
    )


@hookimpl
def probabstract_fast_paths(backend: str) -> Mapping[str, Callable[..., Any]] | None:
    return resolve_name("probabstract_torch.fast_paths:FAST_PATHS") if backend == "torch" else None


@hookimpl
def probabstract_conformance_rig(backend: str) -> Rig | None:
    return resolve_name("probabstract_torch.rig:RIG") if backend == "torch" else None


@hookimpl
def probabstract_to_native(backend: str, distribution: Any) -> Any:
    return resolve_name("probabstract_torch.native:to_native")(distribution) if backend == "torch" else None


@hookimpl
def probabstract_from_native(native: Any) -> Any:
    is_ours = any(
        cls.__name__ == "Distribution" and cls.__module__.split(".")[0] == "torch" for cls in type(native).__mro__
    )
    return resolve_name("probabstract_torch.native:from_native")(native) if is_ours else None
