"""Inference: from data to parameters."""

from probabstract.infer.fitting import Fit as Fit, fit as fit
from probabstract.infer.mcmc import (
    HMC as HMC,
    NUTS as NUTS,
    Metropolis as Metropolis,
    SamplingWarning as SamplingWarning,
    sample as sample,
)
from probabstract.infer.model import Model as Model
from probabstract.infer.predictive import (
    log_likelihood as log_likelihood,
    sample_posterior_predictive as sample_posterior_predictive,
    sample_prior_predictive as sample_prior_predictive,
)
from probabstract.infer.projection import fit_kl as fit_kl
from probabstract.infer.sites import (
    ModelError as ModelError,
    deterministic as deterministic,
    factor as factor,
    rv as rv,
)
from probabstract.infer.trace import Trace as Trace
from probabstract.infer.variational import find_map as find_map, variational as variational
from probabstract.optimize import Minimum as Minimum, minimize as minimize
