"""The plugin. Every program that uses probabstract imports this module, so it does not import the framework."""

from pkgutil import resolve_name

from probabstract.plugin import BackendSpec, Rig, hookimpl


@hookimpl
def probabstract_backend() -> BackendSpec:
    return BackendSpec(
        name="strict",
        api_version=1,
        load=lambda: resolve_name("probabstract_strict.backend:StrictBackend")(),
        array_modules=("array_api_strict",),
        requires=("array-api-strict",),
        install="pip install array-api-strict",
    )


@hookimpl
def probabstract_conformance_rig(backend: str) -> Rig | None:
    return Rig(spare_device=lambda: "cpu:1") if backend == "strict" else None
