"""Inference: from data to parameters."""

from probabstract.infer.fitting import Fit, fit
from probabstract.optimize import Minimum, minimize
