"""Families of whole numbers, and others with separate outcomes."""

from probabstract.families.discrete.bernoulli import Bernoulli
from probabstract.families.discrete.beta_binomial import BetaBinomial
from probabstract.families.discrete.beta_negative_binomial import BetaNegativeBinomial
from probabstract.families.discrete.binomial import Binomial
from probabstract.families.discrete.categorical import Categorical
from probabstract.families.discrete.deterministic import Deterministic, VectorDeterministic
from probabstract.families.discrete.dirichlet_multinomial import DirichletMultinomial
from probabstract.families.discrete.discrete_uniform import DiscreteUniform
from probabstract.families.discrete.empirical import Empirical
from probabstract.families.discrete.finite_discrete import FiniteDiscrete
from probabstract.families.discrete.geometric import Geometric
from probabstract.families.discrete.multinomial import Multinomial
from probabstract.families.discrete.negative_binomial import NegativeBinomial
from probabstract.families.discrete.one_hot_categorical import OneHotCategorical
from probabstract.families.discrete.ordinal import OrderedLogistic, StoppingRatioLogistic
from probabstract.families.discrete.poisson import Poisson
from probabstract.families.discrete.probit_bernoulli import ProbitBernoulli
from probabstract.families.discrete.skellam import Skellam
from probabstract.families.discrete.zipf import Zipf
