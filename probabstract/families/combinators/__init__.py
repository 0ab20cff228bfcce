"""Distributions made from other distributions."""

from probabstract.families.combinators.independent import Independent
from probabstract.families.combinators.mixture_same_family import MixtureSameFamily
from probabstract.families.combinators.transformed import TransformedDistribution
