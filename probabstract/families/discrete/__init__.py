"""Families of whole numbers."""

from probabstract.families.discrete.bernoulli import Bernoulli
from probabstract.families.discrete.binomial import Binomial
from probabstract.families.discrete.categorical import Categorical
from probabstract.families.discrete.poisson import Poisson
