"""Distributions conditioned on an interval."""

from probabstract.families.combinators.truncated.families import (
    Truncated as Truncated,
    TruncatedCauchy as TruncatedCauchy,
    TruncatedNormal as TruncatedNormal,
)
