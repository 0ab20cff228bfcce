"""The registry of closed-form KL divergences."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from probabstract import ops
from probabstract.ops import Array
from probabstract.parameters import methods, placed
from probabstract.plugin.bytecode import run_for_real

if TYPE_CHECKING:
    from probabstract.families.distribution import Distribution

Formula = TypeVar("Formula", bound=Callable[[Any, Any], Array])
Check = Callable[[Any, Any], None]
_FORMULAS: dict[tuple[type, type], tuple[Callable[[Any, Any], Array], Check]] = {}


@run_for_real
def _load_closed_forms() -> None:
    """They are written over every family, so they live above this module and are imported when first needed."""
    __import__("probabstract.kl")  # in a tenth of the time of `import_module`


def equal_events(p: "Distribution", q: "Distribution") -> None:
    ours, theirs = p.event_shape, q.event_shape
    known = [(a, b) for a, b in zip(ours, theirs, strict=False) if isinstance(a, int) and isinstance(b, int)]
    if len(ours) != len(theirs) or any(a != b for a, b in known):
        raise ValueError(
            f"KL needs equal event shapes, got {ours} for {type(p).__name__} and {theirs} for {type(q).__name__}"
        )


def no_closed_form(p: "Distribution", q: "Distribution", condition: str = "") -> NotImplementedError:
    return NotImplementedError(
        f"there is no closed form for KL({type(p).__name__} ‖ {type(q).__name__}){condition}. Estimate it with "
        "pa.kl.monte_carlo(p, q, samples=, seed=), or add a formula with pa.register_kl."
    )


def register_kl(
    p_type: type | tuple[type, ...], q_type: type | tuple[type, ...], *, check: Check = equal_events
) -> Callable[[Formula], Formula]:
    """Make the decorated `formula(p, q)` the KL divergence between these classes and their subclasses.

    A tuple stands for each class in it. `check(p, q)` runs first, on the objects as given, and raises if they do not
    fit together. The formula then sees their parameters as native floats.
    """
    p_types, q_types = [given if isinstance(given, tuple) else (given,) for given in (p_type, q_type)]
    if not all(isinstance(one, type) for one in p_types + q_types):
        raise TypeError(f"register_kl takes classes of distributions, got {p_type!r:.80} and {q_type!r:.80}")

    _load_closed_forms()  # first, so that a user's formula replaces ours

    def register(formula: Formula) -> Formula:
        _FORMULAS.update({(a, b): (formula, check) for a in p_types for b in q_types})
        methods.forget()
        return formula

    return register


def _most_specific(p: "Distribution", q: "Distribution") -> tuple[Callable[[Any, Any], Array], Check]:
    """The entry for the class nearest to p's, and among those the one nearest to q's."""
    for a in type(p).__mro__:
        for b in type(q).__mro__:
            if (a, b) in _FORMULAS:
                return _FORMULAS[a, b]
    raise TypeError(f"KL needs two probabstract distributions, got {p!r:.80} and {q!r:.80}")


def joint_batch(p: "Distribution", q: "Distribution") -> ops.Shape:
    try:
        return ops.broadcast_shapes(p.batch_shape, q.batch_shape)
    except ValueError:
        raise ValueError(f"KL needs batch shapes that broadcast, got {p.batch_shape} and {q.batch_shape}") from None


def kl_divergence(p: "Distribution", q: "Distribution", *, name: str | None = None) -> Array:
    """KL(p ‖ q) = E[log p(X) − log q(X)] for X from p, over the broadcast of the two batches."""
    _load_closed_forms()
    formula, check = _most_specific(p, q)
    check(p, q)
    return _evaluate(p, q, formula)


@placed(constants=["formula"], pointwise=True)
def _evaluate(p: "Distribution", q: "Distribution", formula: Callable[[Any, Any], Array]) -> Array:
    batch = joint_batch(p, q)
    return q._nan_if_invalid(p._nan_if_invalid(ops.broadcast_to(ops.astype(formula(p, q), float), batch)))
