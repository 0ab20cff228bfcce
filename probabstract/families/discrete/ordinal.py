"""Ordered categories, decided by where a logistic variable about `loc` falls among cutpoints."""

from probabstract import ops, special
from probabstract.families.discrete.categories import Categories, padded
from probabstract.families.discrete.labels import Labels
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter, placed


class _Ordinal(Labels, Categories):
    cutpoints: Array = parameter(constraints.real_vector)
    loc: Array = parameter(constraints.real)

    @property
    def num_categories(self) -> int:
        return ops.shape(self.cutpoints)[-1] + 1

    @placed()
    def categorical_log_probs(self) -> Array:
        """The log probability of each category, along the last axis."""
        return self._nan_if_invalid(self._log_probs(), 1)

    @placed()
    def categorical_probs(self) -> Array:
        """The chance of each category, along a new last axis."""
        return ops.exp(self.categorical_log_probs())

    def _margins(self) -> Array:
        return self.cutpoints - self.loc[..., None]


class OrderedLogistic(_Ordinal):
    """The proportional-odds model: P(X ≤ c) = sigmoid(cutpoints[c] − loc), for increasing cutpoints."""

    cutpoints: Array = parameter(constraints.ordered)
    loc: Array = parameter(constraints.real)

    def _log_widths(self) -> Array:
        """The log of the last factor in sigmoid(b) − sigmoid(a) = sigmoid(b)·sigmoid(−a)·(1 − eᵃ⁻ᵇ)."""
        return padded(special.log1mexp(self.cutpoints[..., :-1] - self.cutpoints[..., 1:]), 0.0, 0.0)

    def _log_probs(self) -> Array:
        margins = self._margins()
        ends = padded(ops.log_sigmoid(margins), after=0.0) + padded(ops.log_sigmoid(-margins), before=0.0)
        return ends + self._log_widths()

    def _log_prob(self, x: Array) -> Array:
        position, edges = self._position(x), padded(self.cutpoints, -ops.inf, ops.inf)
        low, high = ops.pick_last(edges, position) - self.loc, ops.pick_last(edges, position + 1) - self.loc
        return ops.log_sigmoid(high) + ops.log_sigmoid(-low) + ops.pick_last(self._log_widths(), position)

    def _shares(self) -> tuple[Array, Array]:
        return padded(ops.sigmoid(self._margins()), after=1.0), padded(ops.sigmoid(-self._margins()), after=0.0)

    def _log_cdf(self, x: Array) -> Array:
        return ops.log_sigmoid(ops.pick_last(self.cutpoints, self._position(x)) - self.loc)

    def _log_survival_function(self, x: Array) -> Array:
        return ops.log_sigmoid(self.loc - ops.pick_last(self.cutpoints, self._position(x)))


class StoppingRatioLogistic(_Ordinal):
    """The sequential model: P(X = c | X ≥ c) = sigmoid(cutpoints[c] − loc). The cutpoints may be in any order."""

    def _log_passed(self) -> Array:
        return ops.cumulative_sum(ops.log_sigmoid(-self._margins()), -1, include_initial=True)

    def _log_probs(self) -> Array:
        return self._log_passed() + padded(ops.log_sigmoid(self._margins()), after=0.0)

    def _log_survival_function(self, x: Array) -> Array:
        return ops.pick_last(self._log_passed(), self._position(x) + 1)
