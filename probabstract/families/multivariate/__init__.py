"""Families of vectors and matrices."""

from probabstract.families.multivariate.circulant import CirculantNormal as CirculantNormal
from probabstract.families.multivariate.dirichlet import Dirichlet as Dirichlet
from probabstract.families.multivariate.lkj import LKJ as LKJ, CholeskyLKJ as CholeskyLKJ
from probabstract.families.multivariate.logistic_normal import LogisticNormal as LogisticNormal
from probabstract.families.multivariate.low_rank import (
    MultivariateNormalDiagPlusLowRank as MultivariateNormalDiagPlusLowRank,
    MultivariateNormalDiagPlusLowRankCovariance as MultivariateNormalDiagPlusLowRankCovariance,
)
from probabstract.families.multivariate.matrix_normal import MatrixNormal as MatrixNormal
from probabstract.families.multivariate.normal import (
    MultivariateNormal as MultivariateNormal,
    MultivariateNormalDiag as MultivariateNormalDiag,
    MultivariateNormalFullCovariance as MultivariateNormalFullCovariance,
    MultivariateNormalTriL as MultivariateNormalTriL,
)
from probabstract.families.multivariate.random_walk import GaussianRandomWalk as GaussianRandomWalk
from probabstract.families.multivariate.relaxed import (
    ExpRelaxedOneHotCategorical as ExpRelaxedOneHotCategorical,
    RelaxedOneHotCategorical as RelaxedOneHotCategorical,
)
from probabstract.families.multivariate.spherical import (
    PowerSpherical as PowerSpherical,
    SphericalUniform as SphericalUniform,
)
from probabstract.families.multivariate.student_t import MultivariateStudentT as MultivariateStudentT
from probabstract.families.multivariate.von_mises_fisher import VonMisesFisher as VonMisesFisher
from probabstract.families.multivariate.wishart import InverseWishart as InverseWishart, WishartTriL as WishartTriL
from probabstract.families.multivariate.zero_sum import ZeroSumNormal as ZeroSumNormal
