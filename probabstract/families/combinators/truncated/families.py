import math
from collections.abc import Callable, Iterable
from typing import Any

from probabstract import ops, random
from probabstract.families.combinators.truncated.cauchy import CauchyWindow
from probabstract.families.combinators.truncated.masses import check_base, just_below, log_mass
from probabstract.families.combinators.truncated.normal import NormalWindow
from probabstract.families.combinators.truncated.window import GeneralWindow, Window
from probabstract.families.continuous import Cauchy, Normal
from probabstract.families.distribution import Distribution
from probabstract.families.numerical import draws_and_scores, scalar_support
from probabstract.families.numerical.pieces import Atoms, Pieces, Share
from probabstract.families.widening import can_widen, widened
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, constraints, parameter, part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key

REMOTE = -30.0
"""The log mass of a window below which float32 would lose digits."""


def bound(default: float | None) -> Array:
    """A parameter that says where the data were cut off. Fitting leaves it alone."""
    return parameter(constraints.extended_real, default=default, trainable=False)


def limits(bounded: Any) -> tuple[Array, Array]:
    """Its two bounds, each infinite if it was left out."""
    low, high = bounded.low, bounded.high
    return ops.asarray(-math.inf) if low is None else low, ops.asarray(math.inf) if high is None else high


def clipped(x: Array, low: Array, high: Array) -> Array:
    """`x` held between the bounds. On a bound it keeps its own gradient."""
    return ops.where(low > x, low, ops.where(high < x, high, x))


def between(share: Share, low: Array, high: Array) -> Share:
    """What lies in [low, high]. If that is nothing, it is the whole distribution with no weight."""
    base = share.distribution
    log_part = (
        log_mass(base, ops.ceil(low) - 1, ops.floor(high)) if base.support.is_discrete else log_mass(base, low, high)
    )
    is_empty = ~(log_part > -math.inf)
    window = Truncated(base, ops.where(is_empty, -math.inf, low), ops.where(is_empty, math.inf, high))
    return Share(window, share.log_weight + log_part)


class _Windowed(Distribution):
    """A distribution whose formulas come from a `Window`."""

    def _window(self) -> Window:
        raise NotImplementedError

    def _rules(self) -> Iterable[tuple[Array, str]]:
        return [(ops.less(*limits(self)), "low must be below high")]

    def _support(self) -> Constraint:
        return constraints.Interval(*limits(self))

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._window().draw(self, random.uniform(key, shape))

    def _carefully(self, formula: Callable[..., Any], *arguments: Array) -> Any:
        """`formula(window, self, *arguments)`."""
        return formula(self._window(), self, *arguments)

    def _log_prob(self, x: Array) -> Array:
        return self._carefully(lambda window, _, x: window.log_prob(x), x)

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        x = ops.broadcast_to(x, ops.broadcast_shapes(ops.shape(x), self.batch_shape))
        return self._carefully(lambda window, _, x: window.log_tails(x), x)

    def _quantile(self, p: Array) -> Array:
        return self._window().quantile(self, p)

    def _statistic_by(self, name: str) -> Array:
        if self.has_atoms:
            return getattr(super(), f"_{name}")()
        self._require_density(name)
        return self._carefully(lambda window, whole: getattr(window, name)(whole))

    def _mean(self) -> Array:
        return self._statistic_by("mean")

    def _variance(self) -> Array:
        return self._statistic_by("variance")

    def _mode(self) -> Array:
        return self._statistic_by("mode")

    def _entropy(self) -> Array:
        return self._statistic_by("entropy")


class TruncatedNormal(_Windowed):
    """Normal(loc, scale), given that it lies in [low, high]. Either bound may be infinite."""

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)
    low: Array = bound(-math.inf)
    high: Array = bound(math.inf)

    def _window(self) -> Window:
        return NormalWindow(self.loc, self.scale, *limits(self))


class TruncatedCauchy(_Windowed):
    """Cauchy(loc, scale), given that it lies in [low, high]. Either bound may be infinite."""

    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)
    low: Array = bound(-math.inf)
    high: Array = bound(math.inf)

    def _window(self) -> Window:
        return CauchyWindow(self.loc, self.scale, *limits(self))


class Truncated(_Windowed):
    """A scalar distribution, given that it lies in [low, high]. Either may be left out."""

    distribution: Distribution = part()
    low: Array = bound(None)
    high: Array = bound(None)

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return self.distribution.has_atoms

    def _check(self) -> None:
        check_base(self, self.distribution)

    def _rules(self) -> Iterable[tuple[Array, str]]:
        if not self.distribution.support.is_discrete:
            return super()._rules()
        low, high = limits(self)
        return [(ops.ceil(low) <= ops.floor(high), "there must be a whole number from low to high")]

    def _support(self) -> constraints.Interval:
        base, (low, high) = scalar_support(self.distribution), limits(self)
        low, high = ops.where(low >= base.low, low, base.low), ops.where(high <= base.high, high, base.high)
        if base.is_discrete:
            return constraints.Interval(ops.ceil(low), ops.floor(high), whole=True)
        return constraints.Interval(low, high)

    def _window(self) -> Window:
        base, support = self.distribution, self._support()
        self._is_empty()  # so that no search is started in vain
        if type(base) is Normal:
            return NormalWindow(base.loc, base._nan_if_invalid(base.scale), support.low, support.high)
        if type(base) is Cauchy:
            return CauchyWindow(base.loc, base._nan_if_invalid(base.scale), support.low, support.high)
        return GeneralWindow(base, support.low, support.high)

    def _carefully(self, formula: Callable[..., Any], *arguments: Array) -> Any:
        """In float64, if it may subtract logarithms too large for float32."""
        window = self._window()
        if isinstance(window, GeneralWindow) and can_widen(self) and not ops.surely(window.log_total() > REMOTE):
            return widened(lambda whole, *rest: formula(whole._window(), whole, *rest), self, *arguments)
        return formula(window, self, *arguments)

    def _pieces_with_atoms(self) -> Pieces:
        base, (low, high) = self.distribution, limits(self)
        atoms, shares = base._as_pieces()
        # An atom within rounding of a bound is on the side of it that the base's tails say.
        start, stop = just_below(base, low), -just_below(base, -high)
        stop = ops.where(base.log_survival_function(stop) < base.log_survival_function(high), high, stop)
        kept = [
            Atoms(
                clipped(x, low[..., None], high[..., None]),
                ops.where((start[..., None] < x) & (x <= stop[..., None]), log_masses, -math.inf),
            )
            for x, log_masses in atoms
        ]
        pieces = Pieces(kept, [between(share, low, high) for share in shares])
        return pieces.weighted(-pieces.log_total(self.batch_shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        return draws_and_scores(self, key, shape)

    def _is_empty(self) -> Array:
        support = self._support()
        is_empty = support.low > support.high if support.is_discrete or self.has_atoms else support.low >= support.high
        if ops.surely(ops.any(is_empty)):
            raise InvalidParameterError("Truncated: the distribution has no mass between low and high")
        return is_empty

    def _nan_if_invalid(self, result: Array, event_ndims: int = 0) -> Array:
        is_empty = self._is_empty()
        result = result if ops.surely(~is_empty) else result * ops.where(is_empty, math.nan, 1.0)
        return super()._nan_if_invalid(result, event_ndims)
