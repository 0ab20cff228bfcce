"""Distributions made from other distributions."""

from probabstract.families.combinators.batch_broadcast import BatchBroadcast as BatchBroadcast
from probabstract.families.combinators.blockwise import Blockwise as Blockwise
from probabstract.families.combinators.censored import Censored as Censored
from probabstract.families.combinators.folded import Folded as Folded
from probabstract.families.combinators.hurdle import Hurdle as Hurdle
from probabstract.families.combinators.independent import Independent as Independent
from probabstract.families.combinators.inflated import (
    Inflated as Inflated,
    ZeroInflatedNegativeBinomial as ZeroInflatedNegativeBinomial,
    ZeroInflatedPoisson as ZeroInflatedPoisson,
)
from probabstract.families.combinators.masked import Masked as Masked
from probabstract.families.combinators.mixture import Mixture as Mixture, MixtureSameFamily as MixtureSameFamily
from probabstract.families.combinators.quantized import QuantizedDistribution as QuantizedDistribution
from probabstract.families.combinators.sample import Sample as Sample
from probabstract.families.combinators.transformed import TransformedDistribution as TransformedDistribution
from probabstract.families.combinators.truncated import (
    Truncated as Truncated,
    TruncatedCauchy as TruncatedCauchy,
    TruncatedNormal as TruncatedNormal,
)
