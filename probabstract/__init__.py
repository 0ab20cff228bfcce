"""Probability, written once, on NumPy, TensorFlow, JAX and PyTorch."""

from probabstract import ops
from probabstract.ops import grad, jit, value_and_grad
from probabstract.runtime.arrays import backend_of, device_of, to_numpy
from probabstract.runtime.settings import configure, using
