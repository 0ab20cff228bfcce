"""Distributions made from other distributions."""

from probabstract.families.combinators.batch_broadcast import BatchBroadcast
from probabstract.families.combinators.blockwise import Blockwise
from probabstract.families.combinators.censored import Censored
from probabstract.families.combinators.folded import Folded
from probabstract.families.combinators.hurdle import Hurdle
from probabstract.families.combinators.independent import Independent
from probabstract.families.combinators.inflated import Inflated, ZeroInflatedNegativeBinomial, ZeroInflatedPoisson
from probabstract.families.combinators.masked import Masked
from probabstract.families.combinators.mixture import Mixture, MixtureSameFamily
from probabstract.families.combinators.quantized import QuantizedDistribution
from probabstract.families.combinators.sample import Sample
from probabstract.families.combinators.transformed import TransformedDistribution
from probabstract.families.combinators.truncated import Truncated, TruncatedCauchy, TruncatedNormal
