"""Composition."""

import operator
from collections.abc import Sequence

from probabstract import ops
from probabstract.bijectors.bijector import Bijector, Mapped, check_bijectors, single
from probabstract.bijectors.images import Image, last, log_product, span
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, part
from probabstract.parameters.constraints import Constraint, Each
from probabstract.runtime.settings import thread


class Composite(Bijector):
    """A bijector that is other bijectors, one after another."""

    def _steps(self) -> Sequence[Bijector]:
        """In the order in which `forward` applies them."""
        raise NotImplementedError

    def _ranks(self) -> Shape:
        """The smallest event rank at the input, then after each step."""
        return self._known_event(self._find_ranks)

    def _find_ranks(self) -> list[int]:
        changes, least = [0], 0
        for one in self._steps():
            before = changes[-1] - one.forward_min_event_ndims
            least = max(least, -before)
            changes.append(before + one.inverse_min_event_ndims)
        return [least + change for change in changes]

    @property
    def forward_min_event_ndims(self) -> int:
        return self._ranks()[0]

    @property
    def inverse_min_event_ndims(self) -> int:
        return self._ranks()[-1]

    @property
    def is_constant_jacobian(self) -> bool:
        return all(one.is_constant_jacobian for one in self._steps())

    @property
    def _is_injective(self) -> bool:
        return all(one._is_injective for one in self._steps())

    @property
    def codomain(self) -> Constraint:
        rank = self.forward_min_event_ndims
        return self.image(Each(constraints.real, rank) if rank else constraints.real)

    @property
    def domain(self) -> None:
        return None

    def image(self, domain: Constraint) -> Constraint:
        reached = domain
        for one in self._steps():
            if isinstance(reached, Image):  # one inversion of the whole tests it
                return Image(self, domain)
            reached = one.image(reached)
        return reached

    def _checks_lengths(self) -> bool:
        return False  # each step does

    def _is_increasing(self) -> bool | None:
        return all(one._is_increasing() is True for one in self._steps()) or None

    def _is_regular(self) -> bool:
        return all(one._is_regular() for one in self._steps())

    def _grows_slowly(self) -> bool:
        return any(one._grows_slowly() for one in [one for one in self._steps() if not one._is_affine()][-1:])

    def _span(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        direction = ops.asarray(1.0)
        for one in self._steps():
            low, high, turn = span(one, low, high)
            direction = direction * turn
        return low, high, direction

    def _forward(self, x: Array) -> Array:
        for one in self._steps():
            x = one.forward(x)
        return x

    def _linear(self, x: Array) -> Array:
        for one in self._steps():
            x = one._linear(x)
        return x

    def _inverse(self, y: Array) -> Array:
        for one in self._steps()[::-1]:
            y = single(one, one.inverse(y))
        return y

    def _placed_steps(self) -> list[tuple[Bijector, int]]:
        """Each step, with the number of axes by which the events that it is handed exceed its smallest."""
        steps = zip(self._steps(), self._ranks(), strict=False)
        return [(one._placed(thread.placement), rank - one.forward_min_event_ndims) for one, rank in steps]

    def _forward_and_log_det(self, x: Array) -> Mapped:
        total = 0.0
        for one, extra in self._placed_steps():
            rank = one.forward_min_event_ndims + extra
            x, log_det = one.forward_and_log_det(x, rank) if rank else one._step_forward(x)
            total = total + log_det
        return x, total

    def _inverse_and_log_det(self, y: Array) -> Mapped:
        total = 0.0
        for one, extra in self._placed_steps()[::-1]:
            rank = one.inverse_min_event_ndims + extra
            y, log_det = one.inverse_and_log_det(y, rank) if rank else one._step_back(y)
            total = total + single(one, log_det)
        return y, total

    def _find_preimages(self, y: Array) -> list[Mapped]:
        branches, curves = [(y, 0.0)], 0
        for one, extra in self._placed_steps()[::-1]:
            find = one._preimages if one.inverse_min_event_ndims + extra else one._find_preimages
            found = [(x, total, log_det) for y, total in branches for x, log_det in find(y)]
            if extra and len(found) > len(branches):
                raise NotImplementedError(f"{type(one).__name__} maps several points to one, in each entry of an event")
            curves += not (one.is_constant_jacobian or one._is_regular())
            add = log_product if curves > 1 else operator.add  # it takes two to make ∞ − ∞
            branches = [(x, add(total, ops.sum(each, last(extra)) if extra else each)) for x, total, each in found]
        return branches

    def _forward_event_shape(self, shape: Shape) -> Shape:
        for one in self._steps():
            shape = one.forward_event_shape(shape)
        return shape

    def _inverse_event_shape(self, shape: Shape) -> Shape:
        for one in self._steps()[::-1]:
            shape = one.inverse_event_shape(shape)
        return shape


class Chain(Composite):
    """The bijectors applied from right to left, as functions compose: `Chain([f, g])` is f(g(x))."""

    bijectors: Sequence[Bijector] = part(default=None)

    def _check(self) -> None:
        if isinstance(self.bijectors, Bijector):
            raise TypeError(f"Chain takes a list of bijectors, got {self.bijectors!r}")
        check_bijectors(self, *self._steps())

    def _steps(self) -> Sequence[Bijector]:
        return (self.bijectors or ())[::-1]

    def _part_ranks(self, name: str) -> list[int]:
        # A step that acts on smaller events than it is handed spends its last batch axes inside the chain's event.
        steps = zip(self._steps(), self._ranks(), strict=False)
        return [rank - one.forward_min_event_ndims for one, rank in steps][::-1]


Bijector._composers[Bijector] = lambda outer, inner: Chain([outer, inner])
