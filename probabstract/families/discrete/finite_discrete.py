from probabstract import ops
from probabstract.families.discrete.categories import Categories
from probabstract.families.discrete.weights import Weights
from probabstract.families.numerical.pieces import Atoms, Pieces
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, constraints, option, parameter
from probabstract.parameters.constraints import Constraint


class FiniteDiscrete(Weights, Categories):
    """One of the increasing `outcomes`, each with its weight.

    A value within atol + rtol·|outcome| of an outcome counts as that outcome. The default allows for rounding.
    """

    outcomes: Array = parameter(constraints.ordered, batched=False, trainable=False, conversion="keep kind")
    rtol: float | None = option(default=None, kw_only=True)
    atol: float | None = option(default=None, kw_only=True)

    _has_several_modes = True

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return not self._is_whole()

    def _check(self) -> None:
        super()._check()
        if ops.shape(self.outcomes) != (self.num_categories,):
            raise InvalidParameterError(
                f"FiniteDiscrete: outcomes must be a vector with one entry for each of the {self.num_categories} "
                f"weights, got shape {ops.shape(self.outcomes)}"
            )

    def _outcomes(self) -> Array:
        return ops.astype(self.outcomes, float)

    def _is_whole(self) -> bool:
        return "float" not in ops.dtype_of(self.outcomes) and not (self.rtol or self.atol)

    def _bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value that counts as each outcome."""
        outcomes = ops.stop_gradient(self._outcomes())
        rounding = 0.0 if self._is_whole() else 10 * ops.finfo(outcomes).eps
        slack = (self.atol or 0.0) + (rounding if self.rtol is None else self.rtol) * ops.abs(outcomes)
        return outcomes - slack, outcomes + slack

    def _support(self) -> Constraint:
        lows, highs = self._bounds()
        return constraints.Interval(lows[0], highs[-1], whole=self._is_whole())

    def _pieces_with_atoms(self) -> Pieces:
        return Pieces([Atoms(self._outcomes(), self._log_probs())], [])

    def _position(self, x: Array) -> Array:
        # An outcome keeps itself, even if the next one's allowance reaches it.
        lows, outcomes = self._bounds()[0][1:], self._outcomes()
        starts = ops.maximum(lows, outcomes[:-1] + (outcomes[1:] - outcomes[:-1]) * 0.5)
        return ops.searchsorted(starts, x, side="right") if self.num_categories > 1 else ops.zeros_like(x, dtype=int)

    def _labelled(self, position: Array) -> Array:
        return ops.take(self.outcomes, position)

    def _log_prob(self, x: Array) -> Array:
        position = self._position(x)
        return ops.where(
            x <= ops.take(self._bounds()[1], position), ops.pick_last(self._log_probs(), position), -ops.inf
        )
