"""Probability, written once, on NumPy, TensorFlow, JAX and PyTorch."""

from probabstract import bijectors, distributions, gp, hmm, infer, kernels, kl, ops, plot, random, special
from probabstract.families.divergence import kl_divergence, register_kl
from probabstract.infer import Model, deterministic, factor, rv
from probabstract.ops import grad, jit, value_and_grad
from probabstract.parameters import constraints
from probabstract.runtime.arrays import backend_of, device_of, to_numpy
from probabstract.runtime.settings import configure, using
