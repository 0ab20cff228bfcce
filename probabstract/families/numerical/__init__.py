"""What a scalar distribution gets where it has no closed form.

Each method first searches, with loops and without gradients, for the points that matter: a root, a peak, the nodes of
a sum. It then evaluates the distribution there once more, and that evaluation carries the gradients.
"""

from probabstract.families.numerical.integrals import (
    both_tails,
    entropy,
    expectation,
    log_tail,
    log_tails,
    mean,
    variance,
)
from probabstract.families.numerical.peaks import mode
from probabstract.families.numerical.roots import quantile
from probabstract.families.numerical.searches import carrying, implicit, leading, scalar_support
