"""The base class of distributions."""

import math
from collections.abc import Callable
from typing import Any

from probabstract import ops, random
from probabstract.families import divergence, numerical, tails
from probabstract.families.numerical.pieces import Pieces, Share
from probabstract.families.widening import widened
from probabstract.ops import Array, Shape
from probabstract.parameters import Parameterized, constraints, option, placed
from probabstract.parameters.constraints import Constraint
from probabstract.parameters.validation import check_argument
from probabstract.random import Key, Seed
from probabstract.runtime import settings
from probabstract.runtime.arrays import is_native
from probabstract.runtime.placement import decide


class Distribution(Parameterized):
    """A batch of probability distributions. Values have the shape sample + batch + event.

    A subclass declares its parameters and gives `_log_prob` and `_sample`, with `_support` and `_event_shape` unless it
    is over real scalars. Each other public method has a private formula of the same name. Formulas see native floats,
    and only values inside the support. A scalar distribution gets the formulas it leaves out from `numerical`.
    """

    allow_nan_stats: bool = option(default=True, kw_only=True)

    _subclass_keywords = ("dtype", "parameters", "reparameterization_type")
    has_atoms = False
    """Whether single points of a continuous support carry mass."""
    _scores_any_value = False
    """Whether `_log_prob` is right at any value, NaN included, as when it leaves that to the parts' public methods."""
    _has_several_modes = False
    """Whether a built-in family's mass may lie in places far apart, which numerical methods must then look for."""

    @property
    def event_shape(self) -> Shape:
        """The shape of one draw from one member."""
        return self._known_event(self._event_shape)

    @property
    def support(self) -> Constraint:
        """The set of possible values, with its boundary where the density has a limit there."""
        if not self._defines("_support") or self.__dict__.get("_placement") is not None:
            return self._support()
        place = decide(self._deciding_values())
        return place.run(lambda: self._placed(place)._support())

    def sample(
        self, sample_shape: Any = (), seed: Seed = None, *, like: Array = None, name: str | None = None
    ) -> Array:
        """Draws, which carry gradients if they are continuous. The same seed gives the same draws on every backend."""
        return self._seeded(self._draw, sample_shape, seed, like)

    def sample_and_log_prob(
        self, sample_shape: Any = (), seed: Seed = None, *, like: Array = None
    ) -> tuple[Array, Array]:
        """Draws and their log densities, which are right even where a draw has rounded to the edge of the support."""
        return self._seeded(self._draw_and_score, sample_shape, seed, like)

    def _seeded(self, method: Callable[..., Any], sample_shape: Any, seed: Seed, like: Array) -> Any:
        shape = ops.as_shape(sample_shape)
        if shape and any(isinstance(length, int) and length < 0 for length in shape):
            raise ValueError(f"{type(self).__name__}: sample_shape cannot be negative, got {shape}")
        if like is None and is_native(seed) and settings.with_sources()["backend"].source == "default":
            like = None if any(is_native(value) for value in self._deciding_values()) else seed
        return method(random.as_key(seed), (*shape, *self.batch_shape), like)

    @placed(constants=["shape"], pointwise=True)
    def _draw(self, key: Key, shape: Shape, like: Array = None) -> Array:
        """An independent event for each element of `shape`, which the batch shape broadcasts to."""
        return self._nan_if_invalid(self._sample(key, shape), len(self.event_shape))

    @placed(constants=["shape"], pointwise=True)
    def _draw_and_score(self, key: Key, shape: Shape, like: Array = None) -> tuple[Array, Array]:
        draws, log_prob = self._sample_and_log_prob(key, shape)
        return self._nan_if_invalid(draws, len(self.event_shape)), self._nan_if_invalid(log_prob)

    @placed(pointwise=True)
    def log_prob(self, value: Array) -> Array:
        """The log density or mass: -inf outside the support, and NaN at NaN."""
        x, event = ops.astype(value, float), self._value_shape()
        check_argument(self, "value", x, event)
        rank = len(event)
        if self._scores_any_value:
            return self._over_batch(self._log_prob(x), ops.shape(x)[: x.ndim - rank])
        support, seen = self._scored_values(), ops.peek(x)
        if seen is not None and support.holds(seen):
            result = self._log_prob(x)
        else:
            inside = ops.all(support.contains(x), tuple(range(support.event_ndims - rank, 0)))
            safe = ops.where(ops.expand_dims(inside, tuple(range(-rank, 0))), x, support.inner_point(x))
            outside = ops.where(ops.any(ops.isnan(x), tuple(range(-rank, 0))), ops.nan, -ops.inf)
            scores = self._log_prob(safe)
            if any(field.kind == "part" for field in self._fields().values()):  # only the scores show an invalid one
                outside = ops.where(ops.isnan(scores), ops.nan, outside)
            result = ops.where(inside, scores, outside)
        return self._over_batch(result, ops.shape(x)[: x.ndim - rank])

    @placed(pointwise=True)
    def prob(self, value: Array) -> Array:
        """The density or mass: 0 outside the support."""
        return ops.exp(self.log_prob(value))

    @placed(pointwise=True)
    def cdf(self, value: Array) -> Array:
        """P(X ≤ value)."""
        return tails.probability(self, self._cdf, value, below=0.0, above=1.0)

    @placed(pointwise=True)
    def log_cdf(self, value: Array) -> Array:
        """log P(X ≤ value), which is finite where the cdf underflows."""
        return tails.probability(self, self._log_cdf, value, below=-ops.inf, above=0.0)

    @placed(pointwise=True)
    def survival_function(self, value: Array) -> Array:
        """P(X > value)."""
        return tails.probability(self, self._survival_function, value, below=1.0, above=0.0)

    @placed(pointwise=True)
    def log_survival_function(self, value: Array) -> Array:
        """log P(X > value), which is finite where that underflows."""
        return tails.probability(self, self._log_survival_function, value, below=0.0, above=-ops.inf)

    @placed(pointwise=True)
    def quantile(self, value: Array) -> Array:
        """The smallest x with cdf(x) ≥ value, and NaN unless value is in [0, 1]."""
        return tails.quantile(self, value)

    def median(self) -> Array:
        """`quantile(0.5)`."""
        return self.quantile(0.5)

    @placed(pointwise=True)
    def mean(self) -> Array:
        """E[X]. Like every statistic, it is NaN where undefined, or an error without `allow_nan_stats`."""
        return self._statistic("mean", self._mean(), self.event_shape)

    @placed(pointwise=True)
    def variance(self) -> Array:
        """Of each entry of the event."""
        return self._statistic("variance", self._variance(), self.event_shape)

    @placed(pointwise=True)
    def stddev(self) -> Array:
        """The root of `variance`."""
        return self._statistic("stddev", self._stddev(), self.event_shape)

    @placed()
    def covariance(self) -> Array:
        """Between entries of the event, so its shape is batch + event + event."""
        return self._statistic("covariance", self._covariance(), self.event_shape * 2)

    @placed(pointwise=True)
    def mode(self) -> Array:
        """The value at which the density or mass is greatest."""
        return self._statistic("mode", self._mode(), self.event_shape)

    @placed(pointwise=True)
    def entropy(self) -> Array:
        """In nats."""
        return self._statistic("entropy", self._entropy(), ())

    def kl_divergence(self, other: "Distribution") -> Array:
        """KL(self ‖ other)."""
        return divergence.kl_divergence(self, other)

    @placed(pointwise=True)
    def cross_entropy(self, other: "Distribution") -> Array:
        """−E[log other(X)], for X from this distribution."""
        return self.entropy() + self.kl_divergence(other)

    def _over_batch(self, result: Array, shape: Shape) -> Array:
        return self._nan_if_invalid(ops.broadcast_to(result, ops.broadcast_shapes(shape, self.batch_shape)))

    def _statistic(self, name: str, value: Array, event_shape: Shape) -> Array:
        """A statistic that does not exist is NaN, or an error without `allow_nan_stats`."""
        value = ops.broadcast_to(value, (*self.batch_shape, *event_shape))
        if not self.allow_nan_stats and ops.surely(ops.any(ops.isnan(value))):
            raise ValueError(f"{self!r} has no {name}")
        return self._nan_if_invalid(value, len(event_shape))

    def _is_elementwise(self) -> bool:
        return not self._defines("_event_shape")

    def _has_scalars(self) -> bool:
        return not self._value_shape()

    def _argument_rank(self, name: str) -> int:
        return len(self._value_shape())

    def _is_fusable(self) -> bool:
        return self.allow_nan_stats and super()._is_fusable()

    def _defines(self, method: str) -> bool:
        return getattr(type(self), method) is not getattr(Distribution, method)

    def _missing(self, method: str) -> NotImplementedError:
        return NotImplementedError(f"{type(self).__name__} has no {method}")

    def _has_density(self) -> bool:
        return self._defines("_log_prob") or self._defines("log_prob") or hasattr(self, "_prob")

    def _has_tails(self) -> bool:
        return any(self._defines(name) for name in tails.SOURCES)

    def _require_density(self, method: str) -> None:
        """Raise unless `method` can be had by summing or integrating the density of a scalar."""
        if self._value_shape() or self.has_atoms or not self._has_density():
            raise self._missing(method)

    def _as_pieces(self) -> Pieces:
        """This scalar distribution, as its atoms and the rest."""
        if self.has_atoms and not self._value_shape():
            return self._pieces_with_atoms()
        self._require_density("statistics by summation or quadrature")
        return Pieces([], [Share(self, ops.zeros(()))])

    def _pieces_with_atoms(self) -> Pieces:
        raise self._missing("list of its atoms, which this statistic needs")

    def _event_shape(self) -> Shape:
        return ()

    def _value_shape(self) -> Shape:
        """The event shape that `log_prob` takes, with None where any length will do."""
        return self.event_shape

    def _scored_values(self) -> Constraint:
        """The values that `_log_prob` is given. A formula that finds -inf by itself may take more than the support."""
        return self._support()

    def _support(self) -> Constraint:
        rank = len(self._value_shape())
        return constraints.Each(constraints.real, rank) if rank else constraints.real

    def _sample(self, key: Key, shape: Shape) -> Array:
        if not hasattr(self, "_sample_n"):
            if self._value_shape() or not (self._defines("_quantile") or self._has_tails() or self._has_density()):
                raise self._missing("sample")
            return self.quantile(random.uniform(key, shape))
        # TFP's form gives whole batches, so any axis that `shape` widens the batch along is drawn as further samples.
        batch = (*[1] * (len(shape) - len(self.batch_shape)), *self.batch_shape)
        repeats = [length // own for length, own in zip(shape, batch, strict=True)]
        draws = ops.reshape(self._sample_n(math.prod(repeats), seed=key), (*repeats, *batch, *self.event_shape))
        paired = [axis + offset for axis in range(len(shape)) for offset in (0, len(shape))]
        return ops.reshape(
            ops.permute_dims(draws, [*paired, *range(len(paired), draws.ndim)]), (*shape, *self.event_shape)
        )

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        draws = self._sample(key, shape)
        return draws, self.log_prob(draws)

    def _log_prob(self, x: Array) -> Array:
        if not hasattr(self, "_prob"):
            raise self._missing("log_prob")
        return ops.log(self._prob(x))

    def _cdf(self, x: Array) -> Array:
        return tails.derived(self, "_cdf", x)

    def _log_cdf(self, x: Array) -> Array:
        return tails.derived(self, "_log_cdf", x)

    def _survival_function(self, x: Array) -> Array:
        return tails.derived(self, "_survival_function", x)

    def _log_survival_function(self, x: Array) -> Array:
        return tails.derived(self, "_log_survival_function", x)

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        """`_log_cdf` and `_log_survival_function` at once. It serves when none of the four above is given."""
        self._require_density("cdf")
        return numerical.log_tails(self, x)

    def _quantile(self, p: Array) -> Array:
        if not (self._has_tails() or self._defines("_log_tails")):
            self._require_density("quantile")
        return numerical.quantile(self, p)

    def _mean(self) -> Array:
        if self.has_atoms:
            return self._as_pieces().mean(self.batch_shape)
        self._require_density("mean")
        return widened(numerical.mean, self)

    def _variance(self) -> Array:
        if self._defines("_stddev"):
            return ops.square(self._stddev())
        if self._defines("_covariance"):
            return ops.diagonal(self._covariance())
        if self.has_atoms:
            return self._as_pieces().variance(self.batch_shape)
        self._require_density("variance")
        return widened(numerical.variance, self)

    def _stddev(self) -> Array:
        return ops.sqrt(self._variance())

    def _covariance(self) -> Array:
        raise self._missing("covariance")

    def _mode(self) -> Array:
        if self.has_atoms:
            return self._as_pieces().mode(self)
        self._require_density("mode")
        return widened(numerical.mode, self)

    def _entropy(self) -> Array:
        if self.has_atoms:
            return self._as_pieces().entropy(self.batch_shape)
        self._require_density("entropy")
        return widened(numerical.entropy, self)
