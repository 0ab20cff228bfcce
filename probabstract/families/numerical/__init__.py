"""What a scalar distribution gets where it has no closed form.

Each method first searches, with loops and without gradients, for the points that matter: a root, a peak, the nodes of
a sum. It then evaluates the distribution there once more, and that evaluation carries the gradients.
"""

from probabstract.families.numerical.integrals import (
    both_tails as both_tails,
    entropy as entropy,
    expectation as expectation,
    log_bends as log_bends,
    log_tail as log_tail,
    log_tails as log_tails,
    mean as mean,
    variance as variance,
)
from probabstract.families.numerical.peaks import mode as mode
from probabstract.families.numerical.roots import (
    by_newton as by_newton,
    count_quantile as count_quantile,
    quantile as quantile,
)
from probabstract.families.numerical.scores import draws_and_scores as draws_and_scores
from probabstract.families.numerical.searches import (
    carrying as carrying,
    implicit as implicit,
    leading as leading,
    scalar_support as scalar_support,
    with_parts as with_parts,
)
