"""Distributions made from other distributions."""

from probabstract.families.combinators.censored import Censored
from probabstract.families.combinators.folded import Folded
from probabstract.families.combinators.independent import Independent
from probabstract.families.combinators.mixture_same_family import MixtureSameFamily
from probabstract.families.combinators.transformed import TransformedDistribution
from probabstract.families.combinators.truncated import Truncated, TruncatedCauchy, TruncatedNormal
