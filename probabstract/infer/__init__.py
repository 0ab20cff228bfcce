"""Inference: from data to parameters."""

from probabstract.infer.fitting import Fit, fit
from probabstract.infer.mcmc import HMC, NUTS, Metropolis, SamplingWarning, sample
from probabstract.infer.model import Model
from probabstract.infer.predictive import log_likelihood, sample_posterior_predictive, sample_prior_predictive
from probabstract.infer.projection import fit_kl
from probabstract.infer.sites import ModelError, deterministic, factor, rv
from probabstract.infer.trace import Trace
from probabstract.infer.variational import find_map, variational
from probabstract.optimize import Minimum, minimize
