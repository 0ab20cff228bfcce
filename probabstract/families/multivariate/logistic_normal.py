from probabstract import ops
from probabstract.bijectors import IteratedSigmoidCentered
from probabstract.families.continuous.normal import Normal
from probabstract.families.distribution import Distribution
from probabstract.families.multivariate.events import VECTOR, loc_rank, vector_length
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class LogisticNormal(Distribution):
    """The k + 1 shares that stick breaking (`IteratedSigmoidCentered`) makes of k independent Normal(loc, scale)."""

    loc: Array = parameter(constraints.real, event_ndims=loc_rank)
    scale: Array = parameter(constraints.positive_vector)

    def _check(self) -> None:
        self._known_event(self._event_shape)

    def _event_shape(self) -> Shape:
        return (vector_length(self, loc=VECTOR, scale=VECTOR) + 1,)

    def _support(self) -> Constraint:
        return constraints.simplex

    def _normal(self) -> Normal:
        return Normal(self.loc, self.scale)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self._sample_and_log_prob(key, shape)[0]

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        y, log_probs = self._normal()._draw_and_score(key, (*shape, self.event_shape[0] - 1))
        x, log_det = IteratedSigmoidCentered().forward_and_log_det(y)
        return x, ops.sum(log_probs, -1) - log_det

    def _log_prob(self, x: Array) -> Array:
        is_inside = ops.all(x > 0, -1)
        safe = ops.where(is_inside[..., None], x, constraints.simplex.inner_point(x))
        y, log_det = IteratedSigmoidCentered().inverse_and_log_det(safe)
        return ops.where(is_inside, ops.sum(self._normal().log_prob(y), -1) + log_det, -ops.inf)
