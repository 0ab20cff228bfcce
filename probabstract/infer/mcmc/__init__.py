"""Markov chain Monte Carlo: steps written once over `ops`, tuned from the host between runs of a few transitions."""

from probabstract.infer.mcmc.hamiltonian import HMC as HMC
from probabstract.infer.mcmc.metropolis import Metropolis as Metropolis
from probabstract.infer.mcmc.nuts import NUTS as NUTS
from probabstract.infer.mcmc.sampling import SamplingWarning as SamplingWarning, sample as sample
