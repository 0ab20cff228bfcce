from probabstract import ops
from probabstract.families.distribution import Distribution
from probabstract.families.numerical.pieces import Pieces, atom
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Deterministic(Distribution):
    """Always `loc`. A value within atol + rtol·|loc| of it counts as equal."""

    loc: Array = parameter(constraints.real)
    atol: Array = parameter(constraints.nonnegative, default=None, trainable=False)
    rtol: Array = parameter(constraints.nonnegative, default=None, trainable=False)

    has_atoms = True

    def _support(self) -> Constraint:
        axes = tuple(range(-len(self.event_shape), 0))
        atol, rtol = [0.0 if one is None else ops.expand_dims(one, axes) for one in (self.atol, self.rtol)]
        slack = atol + rtol * ops.abs(self.loc)
        near = constraints.Interval(self.loc - slack, self.loc + slack)
        return constraints.Each(near, len(axes)) if axes else near

    def _pieces_with_atoms(self) -> Pieces:
        return Pieces([atom(self.loc, ops.zeros(()))], [])

    def _sample(self, key: Key, shape: Shape) -> Array:
        return ops.broadcast_to(self.loc, (*shape, *self.event_shape))

    def _log_prob(self, x: Array) -> Array:
        return ops.zeros(())

    def _cdf(self, x: Array) -> Array:
        return ops.ones(())

    def _quantile(self, p: Array) -> Array:
        return self.loc

    def _mean(self) -> Array:
        return self.loc

    _mode = _mean

    def _variance(self) -> Array:
        return ops.zeros(())

    _stddev = _entropy = _variance


class VectorDeterministic(Deterministic):
    """Always the vector `loc`. A value whose entries are all within atol + rtol·|loc| of it counts as equal."""

    loc: Array = parameter(constraints.real_vector)
    atol: Array = parameter(constraints.nonnegative, default=None, trainable=False)
    rtol: Array = parameter(constraints.nonnegative, default=None, trainable=False)

    def _event_shape(self) -> Shape:
        return ops.shape(self.loc)[-1:]

    def _covariance(self) -> Array:
        return ops.zeros(())
