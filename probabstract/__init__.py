"""Probability, written once, on NumPy, TensorFlow, JAX and PyTorch."""

from importlib import import_module
from types import ModuleType

from probabstract import bijectors, distributions, gp, hmm, infer, kernels, kl, ops, plot, random, special
from probabstract.bijectors.variable import TransformedVariable
from probabstract.families.divergence import kl_divergence, register_kl
from probabstract.infer import Model, deterministic, factor, rv
from probabstract.native import from_native, to_native
from probabstract.ops import grad, jit, value_and_grad
from probabstract.parameters import constraints
from probabstract.runtime.arrays import backend_of, device_of, to_numpy
from probabstract.runtime.settings import configure, using
from probabstract.storage import load, save


def __getattr__(name: str) -> ModuleType:
    if name == "layers":  # it imports Keras
        return import_module("probabstract.layers")
    raise AttributeError(f"module 'probabstract' has no attribute {name!r}")
