"""KL divergences from draws."""

from numbers import Integral
from typing import NamedTuple

from probabstract import ops, random
from probabstract.families.distribution import Distribution
from probabstract.families.divergence import equal_events, joint_batch
from probabstract.kl.supports import are_singular
from probabstract.ops import Array
from probabstract.parameters import placed
from probabstract.random import Key, Seed


class Estimate(NamedTuple):
    estimate: Array
    standard_error: Array


def monte_carlo(p: Distribution, q: Distribution, samples: int = 10_000, seed: Seed = None) -> Estimate:
    """The mean of log p(X) − log q(X) over draws from p, and its standard error, for each member of the batch.

    The gradient passes through continuous draws. For a discrete p it is the score-function estimate.
    """
    if not (isinstance(p, Distribution) and isinstance(q, Distribution)):
        raise TypeError(f"KL needs two probabstract distributions, got {p!r:.80} and {q!r:.80}")
    if not isinstance(samples, Integral) or samples < 2:
        raise ValueError(f"monte_carlo needs a whole number of samples, 2 or more, and got {samples!r}")
    equal_events(p, q)
    return Estimate(*_estimate(p, q, random.as_key(seed), int(samples)))


@placed(constants=["samples"])
def _estimate(p: Distribution, q: Distribution, key: Key, samples: int) -> tuple[Array, Array]:
    batch = joint_batch(p, q)
    if are_singular(p, q):
        return ops.full(batch, ops.inf), ops.zeros(batch)
    draws, log_p = p._draw_and_score(key, (samples, *batch))
    terms = log_p - q.log_prob(draws)
    spread = ops.stop_gradient(terms - ops.mean(terms, 0))
    if p._support().is_discrete:
        # Each draw's baseline is the mean of the others. The score's own term has mean zero, and is taken out.
        weights = ops.where(ops.isfinite(spread), spread * (samples / (samples - 1)), 0) - 1
        terms = terms + weights * (log_p - ops.stop_gradient(log_p))
    return ops.mean(terms, 0), ops.sqrt(ops.mean(spread * spread, 0) / (samples - 1))
