"""KL divergences. Importing this registers the closed forms."""

from probabstract.kl import (
    across as across,
    combinators as combinators,
    continuous as continuous,
    discrete as discrete,
    gamma_beta as gamma_beta,
    gaussian as gaussian,
    spherical as spherical,
)
from probabstract.kl.estimators import Estimate as Estimate, monte_carlo as monte_carlo
