"""Where a Markov chain spends its time."""

from probabstract import ops
from probabstract.families.discrete.categorical import Categorical
from probabstract.ops import Array
from probabstract.parameters import placed

SQUARINGS = 100
"""The chain is followed for 2¹⁰⁰ steps, which settles it unless it switches less than once in 1e28."""


@placed()
def stationary_probs(transition: Categorical, initial: Categorical | None = None) -> Array:
    """The long-run share of each state. Only where there are several closed classes does the start matter."""
    limit = _markov_limit(transition.probs_parameter())
    return ops.mean(limit, -2) if initial is None else ops.sum(initial.probs_parameter()[..., None] * limit, -2)


@ops.routine(fused=True)
def _markov_limit(matrix: Array) -> Array:
    # Nothing is subtracted, so the rarest state keeps its digits. Staying put half the time removes any period.
    def square(power: Array, _: None) -> tuple[Array, None]:
        power = ops.matmul(power, power)
        return power / ops.sum(power, -1, keepdims=True), None

    return ops.scan(square, (matrix + ops.eye(ops.shape(matrix)[-1])) / 2, length=SQUARINGS)[0]
