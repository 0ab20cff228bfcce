"""Families of vectors and matrices."""

from probabstract.families.multivariate.dirichlet import Dirichlet
from probabstract.families.multivariate.normal import (
    MultivariateNormal,
    MultivariateNormalDiag,
    MultivariateNormalFullCovariance,
    MultivariateNormalTriL,
)
