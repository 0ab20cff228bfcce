"""The NumPy backend. Importing this module does not import its framework."""

from collections.abc import Callable, Mapping
from pkgutil import resolve_name
from typing import Any

from probabstract.plugin import BackendSpec, hookimpl


@hookimpl
def probabstract_backend() -> BackendSpec:
    return BackendSpec(
        name="numpy",
        api_version=1,
        load=lambda: resolve_name("probabstract_numpy.backend:NumpyBackend")(),
        array_modules=("numpy", "autograd"),
        requires=("numpy", "scipy", "autograd", "numba"),
        install="pip install probabstract",
    )


@hookimpl
def probabstract_fast_paths(backend: str) -> Mapping[str, Callable[..., Any]] | None:
    return resolve_name("probabstract_numpy.fast_paths:FAST_PATHS") if backend == "numpy" else None
