"""Families of vectors and matrices."""

from probabstract.families.multivariate.circulant import CirculantNormal
from probabstract.families.multivariate.dirichlet import Dirichlet
from probabstract.families.multivariate.lkj import LKJ, CholeskyLKJ
from probabstract.families.multivariate.logistic_normal import LogisticNormal
from probabstract.families.multivariate.low_rank import (
    MultivariateNormalDiagPlusLowRank,
    MultivariateNormalDiagPlusLowRankCovariance,
)
from probabstract.families.multivariate.matrix_normal import MatrixNormal
from probabstract.families.multivariate.normal import (
    MultivariateNormal,
    MultivariateNormalDiag,
    MultivariateNormalFullCovariance,
    MultivariateNormalTriL,
)
from probabstract.families.multivariate.random_walk import GaussianRandomWalk
from probabstract.families.multivariate.relaxed import ExpRelaxedOneHotCategorical, RelaxedOneHotCategorical
from probabstract.families.multivariate.spherical import PowerSpherical, SphericalUniform
from probabstract.families.multivariate.student_t import MultivariateStudentT
from probabstract.families.multivariate.von_mises_fisher import VonMisesFisher
from probabstract.families.multivariate.wishart import InverseWishart, WishartTriL
from probabstract.families.multivariate.zero_sum import ZeroSumNormal
