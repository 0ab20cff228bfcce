"""Families of whole numbers."""

from probabstract.families.discrete.categorical import Categorical
from probabstract.families.discrete.poisson import Poisson
