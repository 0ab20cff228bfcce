"""The member of a family that is closest to a target, by either direction of KL."""

from dataclasses import dataclass
from typing import Any, Literal

from probabstract import ops, random
from probabstract.families.distribution import Distribution
from probabstract.families.divergence import kl_divergence
from probabstract.ops import Array
from probabstract.optimize import minimize
from probabstract.random import Seed


@dataclass(frozen=True)
class Projection:
    distribution: Distribution
    kl: float
    converged: bool


def fit_kl(
    family: Distribution,
    target: Distribution,
    direction: Literal["reverse", "forward"] = "reverse",
    *,
    samples: int = 10_000,
    seed: Seed = 0,
    **options: Any,
) -> Projection:
    """Move the parameters of `family` to minimise KL(family ‖ target), or if "forward" KL(target ‖ family).

    The reverse direction seeks a mode and understates the spread; the forward one matches moments. A pair without a
    closed form is estimated on `samples` fixed draws. Further options, such as `fixed=`, are those of `minimize`.
    """
    if direction not in ("reverse", "forward"):
        raise ValueError(f"direction must be 'reverse' or 'forward', got {direction!r}")

    def divergence(member: Distribution, other: Distribution, key: random.Key) -> Array:
        p, q = (member, other) if direction == "reverse" else (other, member)
        try:
            return ops.sum(kl_divergence(p, q))
        except NotImplementedError:
            if p is member and p.support.is_discrete:
                raise ValueError(
                    "reverse KL from a discrete family needs a closed form: its draws have no gradient"
                ) from None
            draws, log_prob = p.sample_and_log_prob(samples, key)
            return ops.sum(log_prob - q.log_prob(draws)) / samples

    best = minimize(divergence, family, target, random.as_key(seed), **options)
    return Projection(best.parameters, best.loss, best.converged)
