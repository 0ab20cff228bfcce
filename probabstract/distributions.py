"""Every distribution, under its public name."""

from probabstract.families.combinators import *
from probabstract.families.continuous import *
from probabstract.families.discrete import *
from probabstract.families.distribution import Distribution as Distribution
from probabstract.families.divergence import kl_divergence as kl_divergence, register_kl as register_kl
from probabstract.families.gamma_beta import *
from probabstract.families.multivariate import *
from probabstract.gp.processes import *
from probabstract.hmm import (
    HiddenMarkovModel as HiddenMarkovModel,
    LinearGaussianStateSpaceModel as LinearGaussianStateSpaceModel,
)
