"""The table from a constraint to a bijector that reaches it from unconstrained space."""

import math
from collections.abc import Callable
from typing import Any

from probabstract.bijectors.affine import Identity
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.chain import Chain
from probabstract.bijectors.exponential import Exp
from probabstract.bijectors.formulas import AlmostAny
from probabstract.bijectors.images import Image
from probabstract.bijectors.matrices import (
    CholeskyOuterProduct,
    CorrelationCholesky,
    CorrMatrixCholesky,
    FillScaleTriL,
    FillTriangular,
    lower_triangular,
    upper_triangular,
)
from probabstract.bijectors.sigmoid import Sigmoid, ToInterval
from probabstract.bijectors.tail_weights import Sinh
from probabstract.bijectors.vectors import (
    Ascending,
    IteratedSigmoidCentered,
    OntoLogSimplex,
    UnitVector,
    ZeroSum,
    ZeroSums,
    log_simplex,
)
from probabstract.bijectors.wrappers import Invert
from probabstract.parameters import constraints
from probabstract.parameters.constraints import Constraint, Each, Interval

Factory = Callable[[Any], Bijector]


def for_constraint(constraint: Constraint) -> Bijector:
    """A bijector from unconstrained space onto the inside of a continuous set.

    `inverse_event_shape` gives the unconstrained shape. The log-determinant is for the measure that densities on the
    set use, so adding it to a log density gives the unconstrained one. It may act on smaller events than the set's.
    """
    if not isinstance(constraint, Constraint):
        raise TypeError(f"for_constraint takes a constraint, such as a distribution's support, got {constraint!r:.80}")
    if constraint.is_discrete:
        raise ValueError(f"no bijector maps onto a discrete set: the value must be {constraint}")
    for key in (constraint, *type(constraint).__mro__):
        if key in _FACTORIES:
            return _FACTORIES[key](constraint)
    raise NotImplementedError(
        f"{constraint!r} has no default bijector. Give it one with bijectors.register_constraint."
    )


def register_constraint(constraint: Constraint | type[Constraint]) -> Callable[[Factory], Factory]:
    """Decorate the function that makes the default bijector from this constraint, or from any of this class."""

    def register(factory: Factory) -> Factory:
        _FACTORIES[constraint] = factory
        return factory

    return register


def _onto_interval(interval: Interval) -> Bijector:
    low, high = interval.low, interval.high
    if isinstance(low, (int, float)) and isinstance(high, (int, float)):
        if (low, high) == (-math.inf, math.inf):
            return Identity()
        if (low, high) == (0, math.inf):
            return Exp()
        if low > -math.inf and high < math.inf:
            return Sigmoid() if (low, high) == (0, 1) else Sigmoid(low, high)
    return ToInterval(low, high)


_FACTORIES: dict[Any, Factory] = {
    Interval: _onto_interval,
    Each: lambda each: for_constraint(each.base),
    Image: lambda image: Chain([image.bijector, for_constraint(image.base)]),
    AlmostAny: lambda _: Identity(),
    ZeroSums: lambda sums: ZeroSum(sums.event_ndims),
    constraints.log_weights: lambda _: Identity(),
    # Weights mean the same at any scale, so one scale is enough. The inverse takes them at any.
    constraints.weights: lambda _: IteratedSigmoidCentered(),
    constraints.simplex: lambda _: IteratedSigmoidCentered(),
    log_simplex: lambda _: OntoLogSimplex(),
    constraints.ordered: lambda _: Ascending(),
    constraints.zero_sum: lambda _: ZeroSum(),
    lower_triangular: lambda _: FillTriangular(),
    upper_triangular: lambda _: FillTriangular(upper=True),
    constraints.lower_cholesky: lambda _: FillScaleTriL(Exp(), None),
    constraints.positive_definite: lambda _: Chain([CholeskyOuterProduct(), FillScaleTriL(Exp(), None)]),
    # Without Sinh, a flat density on these sets has power-law tails in x, which gradient samplers cross slowly.
    constraints.sphere: lambda _: Chain([UnitVector(), Sinh()]),
    constraints.correlation_cholesky: lambda _: Chain([CorrelationCholesky(), Sinh()]),
    constraints.correlation_matrix: lambda _: Chain([Invert(CorrMatrixCholesky()), CorrelationCholesky(), Sinh()]),
}
