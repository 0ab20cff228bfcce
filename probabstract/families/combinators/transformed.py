from probabstract import ops
from probabstract.bijectors import Bijector
from probabstract.families.distribution import Distribution
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, part
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class TransformedDistribution(Distribution):
    """The distribution of `bijector.forward(X)`, for X from `distribution`."""

    distribution: Distribution = part()
    bijector: Bijector = part(event_ndims=lambda self: self._rank() - self.bijector.forward_min_event_ndims)

    def _check(self) -> None:
        if not (isinstance(self.distribution, Distribution) and isinstance(self.bijector, Bijector)):
            raise TypeError("TransformedDistribution takes a distribution and then a bijector")
        if self._rank() < (least := self.bijector.forward_min_event_ndims):
            raise InvalidParameterError(
                f"TransformedDistribution: {type(self.bijector).__name__} needs events with {least} axes, but the "
                f"distribution's have shape {self.distribution.event_shape}. Wrap it in Independent or Sample."
            )

    def _rank(self) -> int:
        return len(self.distribution.event_shape)

    def _event_shape(self) -> Shape:
        return self.bijector.forward_event_shape(self.distribution.event_shape)

    def _support(self) -> Constraint:
        return self.bijector.image(self.distribution._support())

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self.bijector.forward(self.distribution._draw(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        x, log_prob = self.distribution._draw_and_score(key, shape)
        y, log_det = self.bijector.forward_and_log_det(x, self._rank())
        return y, log_prob - log_det

    def _log_prob(self, y: Array) -> Array:
        x, log_det = self.bijector.inverse_and_log_det(y, len(self.event_shape))
        log_prob = self.distribution.log_prob(x)
        return ops.where(log_prob == -ops.inf, log_prob, log_prob + log_det)


Bijector._composers[Distribution] = lambda bijector, distribution: TransformedDistribution(distribution, bijector)
