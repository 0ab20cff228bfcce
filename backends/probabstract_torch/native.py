"""To and from torch.distributions."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import distributions as theirs

from probabstract import bijectors, distributions
from probabstract.distributions import Distribution
from probabstract.families.foreign import SHARED_TWINS, Foreign, their_constraint, twin
from probabstract.ops import Array, Shape
from probabstract.random import Key

_COUNTS = {"Bernoulli": (), "Categorical": (), "OneHotCategorical": (), "Geometric": ()}
_COUNTS_OF_TRIALS = {"Binomial": ("total_count",), "NegativeBinomial": ("total_count",)}
TWINS = [
    *SHARED_TWINS,
    *[twin(name, *more, odds) for name, more in (_COUNTS | _COUNTS_OF_TRIALS).items() for odds in ("probs", "logits")],
    twin("FisherSnedecor", "df1", "df2"),
    twin("Independent", "reinterpreted_batch_ndims", distribution="base_distribution"),
    twin("MixtureSameFamily", "mixture_distribution", components_distribution="component_distribution"),
]


class FromTorch(Foreign):
    def _native_call(self, method: str, *arguments: Array) -> Array:
        member = getattr(self.native, {"quantile": "icdf"}.get(method, method))
        return member(*arguments) if callable(member) else member

    def _native_sample(self, key: Key, sample_shape: Shape) -> Array:
        high, low = key.words.tolist()
        with torch.random.fork_rng([self.anchor.device] if self.anchor.is_cuda else []):
            torch.manual_seed((high << 32) + (low & 0xFFFFFFFF))
            return (self.native.rsample if self.native.has_rsample else self.native.sample)(sample_shape)

    def _native_support(self) -> tuple[Callable[[Array], Array], Callable[[Array], Array], bool]:
        def member(x: Array) -> Array:
            return self._native_sample(Key(torch.zeros(2, dtype=torch.int32)), ()).detach()

        return self.native.support.check, member, self.native.support.is_discrete


class ToTorch(theirs.Distribution):
    """One of ours that torch lacks, with torch's interface. Draws take their seed from torch's generator."""

    arg_constraints: dict[str, Any] = {}  # noqa: RUF012

    def __init__(self, ours: Distribution) -> None:
        self.ours, self.has_rsample = ours, not ours.support.is_discrete
        super().__init__(torch.Size(ours.batch_shape), torch.Size(ours.event_shape), validate_args=False)

    @property
    def support(self) -> Any:
        return their_constraint(self.ours.support, theirs.constraints)

    def expand(self, batch_shape: Shape, _instance: None = None) -> "ToTorch":
        return type(self)(distributions.BatchBroadcast(self.ours, to_shape=tuple(batch_shape)))

    def rsample(self, sample_shape: Shape = ()) -> Array:
        return self.ours.sample(tuple(sample_shape), seed=int(torch.randint(2**62, ())))

    def log_prob(self, value: Array) -> Array:
        return self.ours.log_prob(value)

    def cdf(self, value: Array) -> Array:
        return self.ours.cdf(value)

    def icdf(self, value: Array) -> Array:
        return self.ours.quantile(value)

    def entropy(self) -> Array:
        return self.ours.entropy()

    mean = property(lambda self: self.ours.mean())
    variance = property(lambda self: self.ours.variance())
    mode = property(lambda self: self.ours.mode())


@cache
def _for_pyro() -> type[ToTorch]:
    return type("ToPyro", (ToTorch, sys.modules["pyro.distributions.torch_distribution"].TorchDistributionMixin), {})


def to_native(ours: Any) -> Any:
    """In a program that has imported Pyro, the result is of Pyro's subclass, which `pyro.sample` needs."""
    if not isinstance(ours, Distribution):
        return ours
    if isinstance(ours, FromTorch):
        return ours.native
    for one in TWINS:
        if (arguments := one.their_arguments(ours, to_native)) is not None:
            return getattr(sys.modules.get("pyro.distributions", theirs), one.theirs)(**arguments)
    return (_for_pyro() if "pyro.distributions" in sys.modules else ToTorch)(ours)


_TRANSFORMS: dict[type, Callable[[Any], bijectors.Bijector]] = {
    theirs.ExpTransform: lambda _: bijectors.Exp(),
    theirs.SigmoidTransform: lambda _: bijectors.Sigmoid(),
    theirs.TanhTransform: lambda _: bijectors.Tanh(),
    theirs.SoftplusTransform: lambda _: bijectors.Softplus(),
    theirs.AffineTransform: lambda one: bijectors.Shift(one.loc)(bijectors.Scale(one.scale)),
}


def from_native(native: Any) -> Any:
    if not isinstance(native, theirs.Distribution):
        return native
    if isinstance(native, ToTorch):
        return native.ours
    if type(native) is theirs.Independent:
        return distributions.Independent(from_native(native.base_dist), native.reinterpreted_batch_ndims)
    if type(native) is theirs.TransformedDistribution and all(type(one) in _TRANSFORMS for one in native.transforms):
        steps = [_TRANSFORMS[type(one)](one) for one in reversed(native.transforms)]  # torch applies them left to right
        return bijectors.Chain(steps)(from_native(native.base_dist))
    for one in TWINS:
        if type(native).__name__ != one.theirs or not type(native).__module__.startswith(("torch.", "pyro.")):
            continue
        # Of probs and logits, take the one that was given, since torch clamps when it derives the other.
        stored = [name for name in vars(getattr(native, "_categorical", native)) if name in ("probs", "logits")]
        if not stored or stored[0] in one.arguments:
            return getattr(distributions, one.ours)(**one.our_arguments(native, from_native))
    with torch.random.fork_rng([]):
        draw = native.sample()
    return FromTorch(
        native, draw.new_zeros((), dtype=draw.dtype if draw.is_floating_point() else torch.get_default_dtype())
    )
