"""Hidden Markov and linear Gaussian state-space models: classes over functions of arrays."""

from probabstract.hmm.em import EMResult as EMResult
from probabstract.hmm.hidden_markov import HiddenMarkovModel as HiddenMarkovModel
from probabstract.hmm.linear_gaussian import (
    LinearGaussianSystem as LinearGaussianSystem,
    kalman_filter as kalman_filter,
    kalman_log_likelihood as kalman_log_likelihood,
    kalman_smoother as kalman_smoother,
)
from probabstract.hmm.semidefinite import SemidefiniteNormal as SemidefiniteNormal
from probabstract.hmm.state_space import LinearGaussianStateSpaceModel as LinearGaussianStateSpaceModel
from probabstract.hmm.stationary import stationary_probs as stationary_probs
