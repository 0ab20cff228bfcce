"""What plugins share for converting distributions: a wrapper for those we lack, and a table for those we have."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, option, parameter
from probabstract.parameters.constraints import Constraint, Rule
from probabstract.random import Key


class _NativeRule(Rule):
    def holds(self, seen: Any) -> bool:
        return False  # its test takes only the library's own tensors


class Foreign(Distribution):
    """Another library's distribution. A plugin's subclass says how to draw from it and call its methods."""

    native: Any = option()
    anchor: Array = parameter(None, batched=False)
    """A scalar of the native distribution's, which keeps every call on its backend, device and dtype."""

    def _native_call(self, method: str, *arguments: Array) -> Array:
        """The native counterpart of one of our methods."""
        raise NotImplementedError

    def _native_sample(self, key: Key, sample_shape: Shape) -> Array:
        raise NotImplementedError

    def _native_support(self) -> tuple[Callable[[Array], Array], Callable[[Array], Array], bool]:
        """A test of membership, a member, and whether it is discrete."""
        raise NotImplementedError

    def _batch_shape(self) -> Shape:
        return tuple(self.native.batch_shape)

    def _batch_shapes(self) -> list[tuple[str, Shape]]:
        return [("native", self._batch_shape())]

    def _event_shape(self) -> Shape:
        return tuple(self.native.event_shape)

    def _support(self) -> Constraint:
        test, member, is_discrete = self._native_support()
        title = f"in the support of {type(self.native).__name__}"
        return _NativeRule(title, len(self.event_shape), test, member, whole=is_discrete)

    def _members(self, batch: Shape, positions: Array, inner: int) -> Any:
        raise TypeError(f"a wrapped {type(self.native).__name__} cannot be sliced")

    def _sample_n(self, n: int, seed: Key) -> Array:
        return self._native_sample(seed, (n,))

    def _log_prob(self, x: Array) -> Array:
        return self._native_call("log_prob", ops.astype(x, float))

    def _cdf(self, x: Array) -> Array:
        return self._native_call("cdf", x)

    def _quantile(self, p: Array) -> Array:
        return self._native_call("quantile", p)

    def _mean(self) -> Array:
        return self._native_call("mean")

    def _variance(self) -> Array:
        return self._native_call("variance")

    def _mode(self) -> Array:
        return self._native_call("mode")

    def _entropy(self) -> Array:
        return self._native_call("entropy")


class Twin(NamedTuple):
    """One of our families and a native class that are the same distribution under other names."""

    ours: str
    theirs: str
    arguments: Mapping[str, str]
    """Their name for each of our fields."""
    fixed: Mapping[str, float] = {}
    """Our fields that they lack, with the values that they assume."""

    def their_arguments(self, distribution: Distribution, convert: Callable[[Any], Any]) -> dict[str, Any] | None:
        """None if this distribution uses something that they have no argument for."""
        given = {name: value for name, value in distribution.parameters.items() if value is not None}
        rest = [name for name in given if name not in self.arguments and distribution.table[name].kind != "option"]
        if type(distribution).__name__ != self.ours or not any(name in given for name in self.arguments):
            return None
        if not all(name in self.fixed and ops.surely(ops.equal(given[name], self.fixed[name])) for name in rest):
            return None
        return {theirs: convert(given[ours]) for ours, theirs in self.arguments.items() if ours in given}

    def our_arguments(self, native: Any, convert: Callable[[Any], Any]) -> dict[str, Any]:
        return {**self.fixed, **{ours: convert(getattr(native, theirs)) for ours, theirs in self.arguments.items()}}


def twin(
    name: str, *same: str, theirs: str | None = None, fixed: Mapping[str, float] | None = None, **renamed: str
) -> Twin:
    return Twin(name, theirs or name, {**{field: field for field in same}, **renamed}, fixed or {})


SHARED_TWINS = [
    *[twin(name, "loc", "scale") for name in ("Normal", "LogNormal", "Laplace", "Cauchy", "Gumbel")],
    twin("Beta", "concentration1", "concentration0"),
    twin("Kumaraswamy", "concentration1", "concentration0"),
    twin("Gamma", "concentration", "rate"),
    twin("InverseGamma", "concentration", scale="rate"),
    twin("Chi2", "df"),
    twin("Exponential", "rate"),
    twin("Poisson", "rate"),
    twin("HalfNormal", "scale"),
    twin("HalfCauchy", "scale", fixed={"loc": 0.0}),
    twin("Pareto", "scale", concentration="alpha"),
    twin("Weibull", "concentration", "scale"),
    twin("StudentT", "df", "loc", "scale"),
    twin("Uniform", "low", "high"),
    twin("VonMises", "loc", "concentration"),
    twin("Dirichlet", "concentration"),
    twin("MultivariateNormalTriL", "loc", "scale_tril", theirs="MultivariateNormal"),
]
"""Those of torch.distributions and NumPyro, which follows it."""


def their_constraint(ours: Constraint, known: Any) -> Any:
    """Its counterpart in `known`, the constraints module of torch.distributions or NumPyro."""
    if isinstance(ours, constraints.Each):
        return known.independent(their_constraint(ours.base, known), ours.ndims)
    if not isinstance(ours, constraints.Interval):
        named = {
            "simplex": known.simplex,
            "lower_cholesky": known.lower_cholesky,
            "correlation_cholesky": known.corr_cholesky,
        }
        named["positive_definite"] = known.positive_definite
        return next((named[name] for name in named if ours is getattr(constraints, name)), known.dependent)
    has_low, has_high = (not _is_infinite(end) for end in (ours.low, ours.high))
    if ours.is_discrete:
        return known.integer_interval(ours.low, ours.high)
    if has_low and has_high:
        return known.interval(ours.low, ours.high)
    return known.greater_than(ours.low) if has_low else known.less_than(ours.high) if has_high else known.real


def _is_infinite(end: Array) -> bool:
    seen = ops.peek(end)
    return seen is not None and bool(np.isinf(seen).all())
