"""Distributions made from other distributions."""

from probabstract.families.combinators.independent import Independent
from probabstract.families.combinators.transformed import TransformedDistribution
