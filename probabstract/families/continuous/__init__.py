"""Families of real scalars."""

from probabstract.families.continuous.asymmetric_laplace import AsymmetricLaplace as AsymmetricLaplace
from probabstract.families.continuous.cauchy import Cauchy as Cauchy
from probabstract.families.continuous.continuous_bernoulli import ContinuousBernoulli as ContinuousBernoulli
from probabstract.families.continuous.exponential import Exponential as Exponential
from probabstract.families.continuous.exponentially_modified_gaussian import (
    ExponentiallyModifiedGaussian as ExponentiallyModifiedGaussian,
)
from probabstract.families.continuous.generalized_extreme_value import (
    GeneralizedExtremeValue as GeneralizedExtremeValue,
)
from probabstract.families.continuous.generalized_pareto import GeneralizedPareto as GeneralizedPareto
from probabstract.families.continuous.gompertz import Gompertz as Gompertz
from probabstract.families.continuous.gumbel import Gumbel as Gumbel
from probabstract.families.continuous.half_cauchy import HalfCauchy as HalfCauchy
from probabstract.families.continuous.half_normal import HalfNormal as HalfNormal
from probabstract.families.continuous.improper_uniform import ImproperUniform as ImproperUniform
from probabstract.families.continuous.inverse_gaussian import InverseGaussian as InverseGaussian
from probabstract.families.continuous.johnson_su import JohnsonSU as JohnsonSU
from probabstract.families.continuous.kumaraswamy import Kumaraswamy as Kumaraswamy
from probabstract.families.continuous.laplace import Laplace as Laplace
from probabstract.families.continuous.levy import Levy as Levy
from probabstract.families.continuous.log_logistic import LogLogistic as LogLogistic
from probabstract.families.continuous.log_normal import LogNormal as LogNormal
from probabstract.families.continuous.log_uniform import LogUniform as LogUniform
from probabstract.families.continuous.logistic import Logistic as Logistic
from probabstract.families.continuous.logit_normal import LogitNormal as LogitNormal
from probabstract.families.continuous.moyal import Moyal as Moyal
from probabstract.families.continuous.normal import Normal as Normal
from probabstract.families.continuous.pareto import Pareto as Pareto
from probabstract.families.continuous.relaxed_bernoulli import RelaxedBernoulli as RelaxedBernoulli
from probabstract.families.continuous.sinh_arcsinh import SinhArcsinh as SinhArcsinh
from probabstract.families.continuous.soft_laplace import SoftLaplace as SoftLaplace
from probabstract.families.continuous.triangular import Triangular as Triangular
from probabstract.families.continuous.two_piece_normal import TwoPieceNormal as TwoPieceNormal
from probabstract.families.continuous.uniform import Uniform as Uniform
from probabstract.families.continuous.weibull import Weibull as Weibull
