"""Families of whole numbers, and others with separate outcomes."""

from probabstract.families.discrete.bernoulli import Bernoulli as Bernoulli
from probabstract.families.discrete.beta_binomial import BetaBinomial as BetaBinomial
from probabstract.families.discrete.beta_negative_binomial import BetaNegativeBinomial as BetaNegativeBinomial
from probabstract.families.discrete.binomial import Binomial as Binomial
from probabstract.families.discrete.categorical import Categorical as Categorical
from probabstract.families.discrete.deterministic import (
    Deterministic as Deterministic,
    VectorDeterministic as VectorDeterministic,
)
from probabstract.families.discrete.dirichlet_multinomial import DirichletMultinomial as DirichletMultinomial
from probabstract.families.discrete.discrete_uniform import DiscreteUniform as DiscreteUniform
from probabstract.families.discrete.empirical import Empirical as Empirical
from probabstract.families.discrete.finite_discrete import FiniteDiscrete as FiniteDiscrete
from probabstract.families.discrete.geometric import Geometric as Geometric
from probabstract.families.discrete.multinomial import Multinomial as Multinomial
from probabstract.families.discrete.negative_binomial import NegativeBinomial as NegativeBinomial
from probabstract.families.discrete.one_hot_categorical import OneHotCategorical as OneHotCategorical
from probabstract.families.discrete.ordinal import (
    OrderedLogistic as OrderedLogistic,
    StoppingRatioLogistic as StoppingRatioLogistic,
)
from probabstract.families.discrete.poisson import Poisson as Poisson
from probabstract.families.discrete.probit_bernoulli import ProbitBernoulli as ProbitBernoulli
from probabstract.families.discrete.skellam import Skellam as Skellam
from probabstract.families.discrete.zipf import Zipf as Zipf
