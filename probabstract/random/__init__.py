"""Keys, and samplers that give the same draws on every backend and device."""

from probabstract.random.continuous import (
    exponential as exponential,
    gamma as gamma,
    log_gamma as log_gamma,
    normal as normal,
    uniform as uniform,
)
from probabstract.random.discrete import binomial as binomial, categorical as categorical, poisson as poisson
from probabstract.random.keys import (
    Key as Key,
    Seed as Seed,
    as_key as as_key,
    fold_in as fold_in,
    key as key,
    set_seed as set_seed,
    split as split,
)
