"""Hidden Markov and linear Gaussian state-space models: classes over functions of arrays."""

from probabstract.hmm.hidden_markov import HiddenMarkovModel
from probabstract.hmm.stationary import stationary_probs
