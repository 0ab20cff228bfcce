"""Keys, and samplers that give the same draws on every backend and device."""

from probabstract.random.continuous import exponential, gamma, log_gamma, normal, uniform
from probabstract.random.discrete import binomial, categorical, poisson
from probabstract.random.keys import Key, Seed, as_key, fold_in, key, set_seed, split
