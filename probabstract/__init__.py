"""Probability, written once, on NumPy, TensorFlow, JAX and PyTorch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from probabstract import ops as ops
from probabstract.ops import grad as grad, jit as jit, value_and_grad as value_and_grad
from probabstract.runtime.arrays import backend_of as backend_of, device_of as device_of, to_numpy as to_numpy
from probabstract.runtime.settings import configure as configure, using as using

# The rest is imported at first use.
_MODULES = ("bijectors", "distributions", "gp", "hmm", "infer", "kernels", "kl", "layers", "plot", "random", "special")
_HOMES = {
    "constraints": "parameters",
    "TransformedVariable": "bijectors.variable",
    **dict.fromkeys(("kl_divergence", "register_kl"), "distributions"),
    **dict.fromkeys(("Model", "deterministic", "factor", "rv"), "infer"),
    **dict.fromkeys(("from_native", "to_native"), "native"),
    **dict.fromkeys(("load", "save"), "storage"),
}

if TYPE_CHECKING:
    from probabstract import (
        bijectors as bijectors,
        distributions as distributions,
        gp as gp,
        hmm as hmm,
        infer as infer,
        kernels as kernels,
        kl as kl,
        layers as layers,
        plot as plot,
        random as random,
        special as special,
    )
    from probabstract.bijectors.variable import TransformedVariable as TransformedVariable
    from probabstract.distributions import kl_divergence as kl_divergence, register_kl as register_kl
    from probabstract.infer import Model as Model, deterministic as deterministic, factor as factor, rv as rv
    from probabstract.native import from_native as from_native, to_native as to_native
    from probabstract.parameters import constraints as constraints
    from probabstract.storage import load as load, save as save
else:

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_MODULES, *_HOMES} - {"layers"})  # tools fetch all that is listed, and that needs Keras
