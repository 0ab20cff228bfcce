import math
from collections.abc import Callable

from probabstract import ops, special
from probabstract.bijectors import Bijector, Chain
from probabstract.bijectors.images import last, log_product, rounding_error, sources, span
from probabstract.families import numerical
from probabstract.families.combinators.truncated.masses import just_below
from probabstract.families.combinators.wrapper import Wrapper
from probabstract.families.distribution import Distribution
from probabstract.families.numerical.pieces import Atoms, Pieces, Share
from probabstract.families.widening import widened
from probabstract.ops import Array, Shape
from probabstract.parameters import InvalidParameterError, part, placed
from probabstract.parameters.constraints import Constraint, Interval
from probabstract.random import Key

MOST_ROUNDS = 512
"""Of splitting panels, under a map with many bends."""


class TransformedDistribution(Distribution):
    """The distribution of `bijector.forward(X)`, for X from `distribution`.

    A density is divided by the Jacobian, and a mass is not. Tails and quantiles need a monotone map of scalars. Moments
    are exact under an affine map, and otherwise numerical, for scalars.
    """

    distribution: Distribution = part()
    bijector: Bijector = part(event_ndims=lambda self: self._rank() - self.bijector.forward_min_event_ndims)

    def _check(self) -> None:
        if not (isinstance(self.distribution, Distribution) and isinstance(self.bijector, Bijector)):
            raise TypeError("TransformedDistribution takes a distribution and then a bijector")
        title, event = type(self.bijector).__name__, self.distribution.event_shape
        if self._rank() < (least := self.bijector.forward_min_event_ndims):
            raise InvalidParameterError(
                f"TransformedDistribution: {title} needs events with {least} axes, but the distribution's have shape "
                f"{event}. Wrap it in Independent or Sample."
            )
        for own, theirs in zip(event[: len(event) - least][::-1], self.bijector.batch_shape[::-1], strict=False):
            if isinstance(own, int) and isinstance(theirs, int) and theirs not in (1, own):
                raise InvalidParameterError(
                    f"TransformedDistribution: the batch shape {self.bijector.batch_shape} of {title} does not fit "
                    f"events of shape {event}"
                )
        self._known_event(self._event_shape)

    def _rank(self) -> int:
        return len(self.distribution.event_shape)

    def _event_shape(self) -> Shape:
        return self.bijector.forward_event_shape(self.distribution.event_shape)

    def _is_discrete(self) -> bool:
        return self.distribution._support().is_discrete

    def _jumps(self) -> bool:
        """Whether any single point carries mass."""
        return self.distribution.has_atoms or self._is_discrete()

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return (self.distribution.has_atoms or self.distribution.support.is_discrete) and not self.support.is_discrete

    @property
    def _has_several_modes(self) -> bool:  # type: ignore[override]
        return not self.bijector._is_affine()

    def _span(self) -> tuple[Array, Array, Array]:
        base = numerical.scalar_support(self.distribution)
        return span(self.bijector, base.low, base.high)

    def _support(self) -> Constraint:
        if self._rank() or self.event_shape or not self._jumps():
            return self.bijector.image(self.distribution._support())
        low, high, _ = self._span()
        if self._is_discrete() and self.bijector._is_affine():
            anchors = ops.stack(ops.broadcast_arrays(self.bijector.forward(0.0), self.bijector._linear(1.0)))
            if ops.surely(anchors == ops.floor(anchors)):
                return Interval(low, high, whole=True)
        slack = 4 * ops.finfo(low).eps  # so that 0.3 counts as 3 × 0.1
        return Interval(low * (1 - slack * ops.sign(low)), high * (1 + slack * ops.sign(high)))

    def _scored_values(self) -> Constraint:
        # Inverting shows what is outside, except within rounding of an end that a value may rest on.
        base = self.distribution._support()
        has_ends = not self._rank() and isinstance(base, Interval) and base.ends != "()"
        return self._support() if has_ends else super()._support()

    def _sample(self, key: Key, shape: Shape) -> Array:
        return self.bijector.forward(self.distribution._draw(key, shape))

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        if not self.bijector._is_injective or (self.distribution.has_atoms and not self._is_discrete()):
            return super()._sample_and_log_prob(key, shape)
        x, log_prob = self.distribution._draw_and_score(key, shape)
        if self._is_discrete():
            return self.bijector.forward(x), log_prob
        y, log_det = self.bijector.forward_and_log_det(x, self._rank())
        return y, log_prob - log_det

    def _log_prob(self, y: Array) -> Array:
        branches = sources(self.bijector, self.distribution._support(), y)
        total = self._log_prob_by(y, *branches[0])
        for count, (x, log_det) in enumerate(branches[1:], 1):
            for other, other_log_det in branches[:count] if self._is_discrete() else []:
                is_counted = ops.all(x == other, last(self._rank())) & (other_log_det > -math.inf)
                log_det = ops.where(is_counted, -math.inf, log_det)  # two branches meet at a fold
            total = ops.logaddexp(total, self._log_prob_by(y, x, log_det))
        return total

    def _log_prob_by(self, y: Array, x: Array, log_det: Array) -> Array:
        """What the preimage x adds to the probability of y."""
        log_prob = self.distribution.log_prob(x)
        if self._is_discrete():
            return ops.where(log_det > -math.inf, log_prob, log_det)
        log_density = log_prob + log_det if self.bijector._is_regular() else log_product(log_prob, log_det)
        if not self.distribution.has_atoms:
            return log_density
        return ops.where(log_det > -math.inf, self._mass_or(log_density, y, x, log_det, log_prob), log_det)

    def _mass_or(self, log_density: Array, y: Array, x: Array, log_det: Array, log_prob: Array) -> Array:
        """The log mass where the base's distribution function jumps within rounding of x, and elsewhere the density."""
        if self._rank():
            raise self._missing("log_prob over vectors that may hold both atoms and a density")
        base, reach = self.distribution, 2 * rounding_error(self.bijector, y, x, log_det, whole=False)
        before = just_below(base, x - reach)
        up_to, beyond = base.log_cdf(x + reach), base.log_survival_function(before)
        is_lower = up_to < beyond
        outer = ops.where(is_lower, up_to, beyond)
        inner = ops.where(is_lower, base.log_cdf(before), base.log_survival_function(x + reach))
        jumps = outer - inner > 64 * ops.finfo(x).eps * (1 - outer)
        log_mass = outer + special.log1mexp(ops.where(jumps, inner - outer, -1.0))
        is_atom = jumps & (log_mass > log_prob + ops.log(ops.minimum(64 * reach, 0.5)))
        return ops.where(is_atom, ops.where(ops.abs(log_mass - log_prob) < 1e-2, log_prob, log_mass), log_density)

    def _rises(self) -> tuple[Array, Array]:
        """Where the map rises, and a factor that is NaN where it is not monotone, if that cannot be seen."""
        if self._rank():
            raise self._missing("cdf or quantile, as its base is not scalar")
        if self.bijector._is_increasing() is True:
            return ops.asarray(True), 1.0
        direction = self._span()[2]
        if ops.surely(ops.any(ops.isnan(direction))):
            raise self._missing(f"cdf or quantile, as {type(self.bijector).__name__} is not monotone on the support")
        return direction > 0, ops.abs(direction)

    def _tail(self, y: Array, same: Callable[[Array], Array], opposite: Callable[[Array], Array]) -> Array:
        """A tail function, which is the base's `same` one if the map rises and its `opposite` if it falls."""
        rises, spoiler = self._rises()
        if self.bijector._is_injective and not self._jumps():
            x = self.bijector.inverse(y)
        else:
            base = numerical.scalar_support(self.distribution)
            (x, log_det), *others = sources(self.bijector, base, y)
            for other, other_log_det in others:
                is_it = (other_log_det > -math.inf) & Interval(base.low, base.high).contains(other)
                x, log_det = ops.where(is_it, other, x), ops.where(is_it, other_log_det, log_det)
            if self._jumps():  # step past an atom at x, which belongs to the lower tail of y
                reach = rounding_error(self.bijector, y, x, log_det, whole=base.is_discrete)
                before = just_below(self.distribution, x - reach) if self.distribution.has_atoms else x - reach
                x = ops.where(rises, x + reach, before)
        if self.bijector._is_increasing() is True:
            return same(x)
        return spoiler * ops.branch(rises, same, opposite, x)

    def _cdf(self, y: Array) -> Array:
        return self._tail(y, self.distribution.cdf, self.distribution.survival_function)

    def _log_cdf(self, y: Array) -> Array:
        return self._tail(y, self.distribution.log_cdf, self.distribution.log_survival_function)

    def _survival_function(self, y: Array) -> Array:
        return self._tail(y, self.distribution.survival_function, self.distribution.cdf)

    def _log_survival_function(self, y: Array) -> Array:
        return self._tail(y, self.distribution.log_survival_function, self.distribution.log_cdf)

    def _quantile(self, p: Array) -> Array:
        rises, spoiler = self._rises()
        if self.bijector._is_increasing() is True or ops.surely(rises):
            return self.bijector.forward(self.distribution.quantile(p))
        # 1 − p has lost the digits of a small p, and falls on the wrong side of an atom.
        is_plain = rises if self._jumps() else rises | (p > 0.05)
        x = self.distribution.quantile(ops.where(is_plain, ops.where(rises, p, 1 - p), 0.5))
        if not ops.surely(is_plain):
            x = ops.where(is_plain, x, -_Negated(self.distribution).quantile(ops.where(is_plain, 0.5, p)))
        return spoiler * self.bijector.forward(x)

    @placed()
    def median(self) -> Array:
        if self._jumps():
            return self.quantile(0.5)
        return self._over_batch(self._rises()[1] * self.bijector.forward(self.distribution.median()), ())

    def _averages_over_base(self) -> bool:
        """Whether to integrate in x. In y, mass can be atoms, or crowd into spikes or the floats at a bound."""
        is_scalar = not self._rank() and not self.event_shape
        crowds = self._is_discrete() or not self.bijector._is_injective or self.bijector._grows_slowly()
        return is_scalar and crowds and not self.distribution.has_atoms

    def _source(self) -> Distribution:
        self.distribution._require_density("expectation by quadrature")
        return _Source(self.distribution, self.bijector)

    def _pieces_with_atoms(self) -> Pieces:
        def mapped(points: Array) -> Array:
            points = ops.broadcast_to(points, (*self.batch_shape, ops.shape(points)[-1]))
            return ops.moveaxis(self.bijector.forward(ops.moveaxis(points, -1, 0)), 0, -1)

        atoms, shares = self.distribution._as_pieces()
        return Pieces(
            [Atoms(mapped(points), log_masses) for points, log_masses in atoms],
            [Share(_transform(self.bijector, one), log_weight) for one, log_weight in shares],
        )

    def _numerical_mean(self) -> Array:
        if self._averages_over_base():
            return numerical.expectation(self._source(), self.bijector.forward)
        return super()._mean()

    def _numerical_variance(self) -> Array:
        if self._averages_over_base():
            return numerical.variance(self._source(), self.bijector.forward)
        if self.distribution.has_atoms:
            return self._as_pieces().variance(self.batch_shape)
        self._require_density("variance")
        return numerical.variance(self)

    def _numerical_entropy(self) -> Array:
        if self._averages_over_base() and self.bijector._is_injective:
            stretch = numerical.expectation(self._source(), self.bijector.forward_log_det_jacobian)
            return self.distribution.entropy() + stretch
        if self._averages_over_base() and self._jumps():
            return -numerical.expectation(self._source(), lambda x: self.log_prob(self.bijector.forward(x)))
        return super()._entropy()

    def _mean(self) -> Array:
        if self.bijector._is_affine():
            return self.bijector.forward(self.distribution.mean())
        return widened(TransformedDistribution._numerical_mean, self)

    def _stddev(self) -> Array:
        if self.bijector._is_affine() and self.bijector._is_elementwise():
            return ops.abs(self.bijector._linear(ops.ones(self.event_shape))) * self.distribution.stddev()
        return ops.sqrt(self._variance())

    def _variance(self) -> Array:
        if self.bijector._is_affine():
            if self.bijector._is_elementwise():
                return ops.square(self._stddev())
            return ops.reshape(ops.diagonal(self._flat_covariance()), (*self.batch_shape, *self.event_shape))
        return widened(TransformedDistribution._numerical_variance, self)

    def _covariance(self) -> Array:
        if not (self.bijector._is_affine() and self.event_shape):
            raise self._missing("covariance, which needs an affine map of vectors")
        return ops.reshape(self._flat_covariance(), (*self.batch_shape, *self.event_shape * 2))

    def _flat_covariance(self) -> Array:
        """JΣJᵀ over flattened events, where the rows of Jᵀ are the images of the unit vectors."""
        event, batch = self.distribution.event_shape, self.batch_shape
        size = math.prod(event)
        images = self.bijector._linear(ops.reshape(ops.eye(size), (size, *[1] * len(batch), *event)))
        images = ops.broadcast_to(images, (size, *batch, *self.event_shape))
        rows = ops.moveaxis(ops.reshape(images, (size, *batch, math.prod(self.event_shape))), 0, -2)
        inner = ops.reshape(self.distribution.covariance(), (*self.distribution.batch_shape, size, size))
        return ops.matmul(ops.matrix_transpose(rows), ops.matmul(inner, rows))

    def _keeps_heights(self) -> bool:
        """Whether every point's probability changes by one factor."""
        return self.bijector._is_injective and (self.bijector.is_constant_jacobian or self._is_discrete())

    def _mode(self) -> Array:
        if self._keeps_heights():
            return self.bijector.forward(self.distribution.mode())
        if self._is_discrete():
            self._require_density("mode")
        return super()._mode()

    def _entropy(self) -> Array:
        if self._jumps() and self.bijector._is_injective and (self._is_discrete() or self._rank()):
            return self.distribution.entropy()
        if self._keeps_heights() and not self._jumps():
            anywhere = ops.zeros(self.distribution.event_shape)
            return self.distribution.entropy() + self.bijector.forward_log_det_jacobian(anywhere, self._rank())
        return widened(TransformedDistribution._numerical_entropy, self)


class _Source(Wrapper):
    """The base of a scalar map, over whose bends too the quadrature takes care."""

    bijector: Bijector = part()

    def _to_resolve(self, rounds: int) -> tuple[Callable[[Array], Array], int]:
        """The log of the function that the panels are to fit, and the most rounds of splitting that this may take."""

        def with_bends(x: Array) -> Array:
            return self.log_prob(x) + numerical.log_bends(self.bijector.forward_log_det_jacobian(x))

        has_many = any(one._has_many_bends for one in numerical.with_parts(self.bijector) if isinstance(one, Bijector))
        return with_bends if self.bijector._is_injective else self.log_prob, MOST_ROUNDS if has_many else rounds


class _Negated(Distribution):
    """−X, whose numerical quantiles are those of X counted from the top."""

    distribution: Distribution = part()

    @property
    def has_atoms(self) -> bool:  # type: ignore[override]
        return self.distribution.has_atoms

    def _support(self) -> Constraint:
        base = numerical.scalar_support(self.distribution)
        return Interval(-base.high, -base.low, whole=base.is_discrete)

    def _log_prob(self, x: Array) -> Array:
        return self.distribution.log_prob(-x)

    def _log_cdf(self, x: Array) -> Array:
        return self.distribution.log_survival_function(just_below(self.distribution, -x))

    def _log_survival_function(self, x: Array) -> Array:
        return self.distribution.log_cdf(just_below(self.distribution, -x))


def _transform(bijector: Bijector, distribution: Distribution) -> TransformedDistribution:
    if type(distribution) is TransformedDistribution:
        return TransformedDistribution(distribution.distribution, Chain([bijector, distribution.bijector]))
    return TransformedDistribution(distribution, bijector)


Bijector._composers[Distribution] = _transform
