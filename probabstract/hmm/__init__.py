"""Hidden Markov and linear Gaussian state-space models: classes over functions of arrays."""

from probabstract.hmm.em import EMResult
from probabstract.hmm.hidden_markov import HiddenMarkovModel
from probabstract.hmm.linear_gaussian import LinearGaussianSystem, kalman_filter, kalman_log_likelihood, kalman_smoother
from probabstract.hmm.semidefinite import SemidefiniteNormal
from probabstract.hmm.state_space import LinearGaussianStateSpaceModel
from probabstract.hmm.stationary import stationary_probs
