"""The registry of closed-form KL divergences."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from probabstract import ops
from probabstract.ops import Array
from probabstract.parameters import placed

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution

Formula = TypeVar("Formula", bound=Callable[[Any, Any], Array])
_FORMULAS: dict[tuple[type, type], Callable[[Any, Any], Array]] = {}


def register_kl(p_type: type, q_type: type) -> Callable[[Formula], Formula]:
    """Make the decorated `formula(p, q)` the KL divergence between these classes and their subclasses."""

    def register(formula: Formula) -> Formula:
        _FORMULAS[p_type, q_type] = formula
        return formula

    return register


def _most_specific(p_type: type, q_type: type) -> Callable[[Any, Any], Array]:
    """The formula fewest steps up the two class hierarchies. A tie goes to the one closer to p's class."""
    found = [
        (i + j, i, (a, b))
        for i, a in enumerate(p_type.__mro__)
        for j, b in enumerate(q_type.__mro__)
        if (a, b) in _FORMULAS
    ]
    if not found:
        raise NotImplementedError(
            f"there is no closed form for KL({p_type.__name__} ‖ {q_type.__name__}). Add one with pa.register_kl."
        )
    return _FORMULAS[sorted(found, key=lambda candidate: candidate[:2])[0][2]]


def kl_divergence(p: "Distribution", q: "Distribution") -> Array:
    """KL(p ‖ q) = E[log p(X) − log q(X)] for X from p, over the broadcast of the two batches."""
    return _evaluate(p, q, _most_specific(type(p), type(q)))


@placed(constants=["formula"])
def _evaluate(p: "Distribution", q: "Distribution", formula: Callable[[Any, Any], Array]) -> Array:
    if p.event_shape != q.event_shape:
        raise ValueError(f"KL needs equal event shapes, got {p.event_shape} and {q.event_shape}")
    batch = ops.broadcast_shapes(p.batch_shape, q.batch_shape)
    return q._nan_if_invalid(p._nan_if_invalid(ops.broadcast_to(formula(p, q), batch)))
