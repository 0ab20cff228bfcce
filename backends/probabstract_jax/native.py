"""To and from NumPyro's distributions."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from numpyro import distributions as theirs

from probabstract import distributions, ops
from probabstract.distributions import Distribution
from probabstract.families.foreign import SHARED_TWINS, Foreign, their_constraint, twin
from probabstract.ops import Array, Shape
from probabstract.random import Key

_COUNTS = {"Bernoulli": (), "Categorical": (), "Geometric": ()}
_COUNTS_OF_TRIALS = dict.fromkeys(("Binomial", "NegativeBinomial"), ("total_count",))
TWINS = [
    *SHARED_TWINS,
    *[
        twin(name, *more, odds, theirs=name + odds.title())
        for name, more in (_COUNTS | _COUNTS_OF_TRIALS).items()
        for odds in ("probs", "logits")
    ],
    twin("Logistic", "loc", "scale"),
    twin("Independent", "reinterpreted_batch_ndims", distribution="base_dist"),
    twin(
        "MixtureSameFamily",
        mixture_distribution="mixing_distribution",
        components_distribution="component_distribution",
    ),
]


class FromNumPyro(Foreign):
    def _native_call(self, method: str, *arguments: Array) -> Array:
        member = getattr(self.native, {"quantile": "icdf"}.get(method, method))
        return member(*arguments) if callable(member) else member

    def _native_sample(self, key: Key, sample_shape: Shape) -> Array:
        return self.native.sample(
            jax.random.wrap_key_data(key.words.astype("uint32"), impl="threefry2x32"), sample_shape
        )

    def _native_support(self) -> tuple[Callable[[Array], Array], Callable[[Array], Array], bool]:
        support = self.native.support
        return support.check, support.feasible_like, support.is_discrete


class ToNumPyro(theirs.Distribution):
    """One of ours that NumPyro lacks, with NumPyro's interface."""

    pytree_data_fields = ("ours",)

    def __init__(self, ours: Distribution) -> None:
        self.ours = ours
        super().__init__(ours.batch_shape, ours.event_shape, validate_args=False)

    def sample(self, key: Array, sample_shape: Shape = ()) -> Array:
        return self.ours.sample(sample_shape, seed=key)

    def log_prob(self, value: Array) -> Array:
        return self.ours.log_prob(value)

    def cdf(self, value: Array) -> Array:
        return self.ours.cdf(value)

    def icdf(self, q: Array) -> Array:
        return self.ours.quantile(q)

    def entropy(self) -> Array:
        return self.ours.entropy()

    support = property(lambda self: their_constraint(self.ours.support, theirs.constraints))
    has_rsample = property(lambda self: not self.ours.support.is_discrete)
    mean = property(lambda self: self.ours.mean())
    variance = property(lambda self: self.ours.variance())


def to_native(ours: Any) -> Any:
    if not isinstance(ours, Distribution):
        return ours
    if isinstance(ours, FromNumPyro):
        return ours.native
    if isinstance(ours, distributions.Categorical) and ours.probs is not None:
        ours = ours.copy(probs=ours.probs_parameter())  # NumPyro does not normalise
    for one in TWINS:
        if (arguments := one.their_arguments(ours, to_native)) is not None:
            if one.ours == "Binomial":
                arguments["total_count"] = ops.astype(ours.total_count, int)
            return getattr(theirs, one.theirs)(**arguments)
    return ToNumPyro(ours)


def from_native(native: Any) -> Any:
    if not isinstance(native, theirs.Distribution):
        return native
    if isinstance(native, ToNumPyro):
        return native.ours
    if type(native) is theirs.ExpandedDistribution:
        return distributions.BatchBroadcast(from_native(native.base_dist), to_shape=native.batch_shape)
    for one in TWINS:
        if type(native) is getattr(theirs, one.theirs):
            return getattr(distributions, one.ours)(**one.our_arguments(native, from_native)).to(like=jnp.zeros(()))
    return FromNumPyro(native, jnp.zeros(()))
