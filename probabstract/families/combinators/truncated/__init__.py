"""Distributions conditioned on an interval."""

from probabstract.families.combinators.truncated.families import Truncated, TruncatedCauchy, TruncatedNormal
