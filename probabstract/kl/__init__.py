"""KL divergences. Importing this registers the closed forms."""

from probabstract.kl import across, combinators, continuous, discrete, gamma_beta, gaussian, spherical
from probabstract.kl.estimators import Estimate, monte_carlo
