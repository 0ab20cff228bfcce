"""Named core routines: the unit that has a derivative rule, that a plugin may replace, and that compiles as a whole."""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from functools import lru_cache, reduce, update_wrapper
from typing import Any

from probabstract.ops.dispatch import assembled, floated
from probabstract.ops.reductions import sum
from probabstract.ops.shapes import broadcast_to, expand_dims, is_known, reshape, shape
from probabstract.plugin import Array, Differentiable
from probabstract.plugin.bytecode import is_interpreted
from probabstract.runtime.placement import Placement, decide

Partials = Callable[..., Sequence[Array]]
Product = Callable[..., Array]
ROUTINES: dict[str, "Routine"] = {}
LARGE = 2**11


class Routine:
    """A pure function of arrays that returns an array or a tuple of them. Keyword arguments are constants."""

    def __init__(self, portable: Callable[..., Any], fused: bool, keeps_integers: bool, elementwise: bool) -> None:
        self.name = portable.__name__.lstrip("_")
        self.portable, self.fused, self.keeps_integers = portable, fused, keeps_integers
        self.elementwise = elementwise
        self.partials: Partials | None = None
        self.forward: Callable[..., Sequence[Array]] | None = None
        self.products: tuple[Product, Product] | None = None
        ROUTINES[self.name] = self
        update_wrapper(self, portable)

    def derivatives(self, *partials: Callable[..., Array] | None) -> None:
        """Differentiate an elementwise routine by one function `(value, *arguments)` for each argument, or None.

        A slope that may overflow can be a tuple of factors, which multiply a cotangent in turn.
        """

        def wanted_partials(
            wanted: Sequence[bool], outputs: Sequence[Array], *arguments: Array, **options: Any
        ) -> list[Array]:
            return [
                partial(outputs[0], *arguments, **options) if partial and needed else None
                for partial, needed in zip(partials, wanted, strict=True)
            ]

        self.partials, self.elementwise = wanted_partials, True

    def gradient(self, forward: Callable[..., Sequence[Array]], partials: Partials) -> None:
        """Differentiate a routine that gives one number for each batch member, reusing work from the forward pass.

        `forward(*arguments)` returns the value and then the results to reuse. `partials(wanted, outputs, *arguments)`
        returns for each argument None, or the value's shape followed by that argument's event axes.
        """
        self.forward, self.partials = forward, partials

    def jacobian(self, forward: Partials | None, times: Product, transposed_times: Product) -> None:
        """Differentiate a routine of one array by products with its Jacobian.

        Each takes a vector, the value, and any further results of a `forward` like that of `gradient`.
        """
        self.forward, self.products = forward, (times, transposed_times)

    def __call__(self, *arguments: Array, **options: Any) -> Any:
        if self.keeps_integers:
            values = [assembled(value) for value in arguments]
            place = decide(values)
            arrays: Sequence[Array] = [place.convert(value) for value in values]
        else:
            place, arrays = floated(arguments)
        if isinstance(fast_path := place.backend.fast_paths.get(self.name), Differentiable):
            return place.run(lambda: fast_path(*arrays, **options))
        if is_interpreted():
            results = place.backend.call_outside_graph(self.name, repr((place.dtype, tuple(options.items()))), arrays)
            return results[0] if len(results) == 1 else tuple(results)
        bound = _bind(self, place, tuple(options.items()))
        if self.partials is None and self.products is None:
            return place.run(bound.value, *arrays)
        return place.run(place.backend.with_derivative, bound, arrays)


def routine(
    *, fused: bool = False, keeps_integers: bool = False, elementwise: bool = False
) -> Callable[[Callable[..., Any]], Routine]:
    """Make a function a `Routine`, whose arguments arrive as native floats unless it `keeps_integers`.

    Set `fused` if it loops or has many steps: backends with a compiler then compile it even in eager code. One that is
    `elementwise`, which `derivatives` also declares, may be run on its arguments a block at a time.
    """
    return lambda portable: Routine(portable, fused, keeps_integers, elementwise)


def run_by_name(name: str, options: str, arguments: Sequence[Array]) -> list[Array]:
    """The call that `Backend.call_outside_graph` recorded."""
    dtype, constants = ast.literal_eval(options)
    results = decide(arguments)._replace(dtype=dtype).run(lambda: ROUTINES[name](*arguments, **dict(constants)))
    return list(results) if isinstance(results, tuple) else [results]


class _Bound:
    """A routine at one placement, with its constants fixed. It is the `DerivativeRule` that backends are handed."""

    def __init__(self, routine: Routine, place: Placement, options: tuple[tuple[str, Any], ...]) -> None:
        self.routine, self.place, self.options = routine, place, dict(options)
        self.fast_path = place.backend.fast_paths.get(routine.name)
        self._portable = self._compiled(lambda *arguments: routine.portable(*arguments, **self.options))
        self._forward = self._compiled(
            lambda *arguments: routine.forward and routine.forward(*arguments, **self.options)
        )
        self._partials: dict[tuple[bool, ...], Callable[..., Any]] = {}

    def _compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def placed(*arguments: Array) -> Any:
            return self.place.run(function, *arguments)

        return self.place.backend.fuse(placed, self.routine.elementwise) if self.routine.fused else placed

    def value(self, *arguments: Array) -> Any:
        result = self.fast_path(*arguments, **self.options) if self.fast_path else NotImplemented
        return self._portable(*arguments) if result is NotImplemented else result

    def forward(self, *arguments: Array) -> Sequence[Array]:
        return self._forward(*arguments) if self.routine.forward else (self.value(*arguments),)

    def retrace(self, *arguments: Array) -> Sequence[Array]:
        return (
            self._forward(*arguments)
            if self.routine.forward
            else (self.place.backend.with_derivative(self, arguments),)
        )

    def partials(
        self, wanted: tuple[bool, ...], outputs: Sequence[Array], arguments: Sequence[Array]
    ) -> Sequence[Array]:
        if wanted not in self._partials:
            rule, count = self.routine.partials, len(outputs)
            assert rule is not None
            self._partials[wanted] = self._compiled(
                lambda *both: rule(wanted, both[:count], *both[count:], **self.options)
            )
        return self._partials[wanted](*outputs, *arguments)

    def pull_back(
        self, cotangent: Array, wanted: Sequence[bool], outputs: Sequence[Array], arguments: Sequence[Array]
    ) -> list[Array]:
        def times(partial: Array, argument: Array) -> Array:
            if isinstance(partial, tuple):
                return reduce(operator.mul, partial, cotangent)
            if self.place.dtype == "float64" and _is_large_and_shared(partial, cotangent, argument):
                rows = reshape(partial, (math.prod(shape(cotangent)), -1))
                weights = 1 * reshape(cotangent, (1, -1))  # a copy, since NumPy keeps a broadcast view away from BLAS
                return reshape(self.place.backend.matmul(weights, rows), shape(argument))
            return expand_dims(cotangent, _event_axes(partial, cotangent)) * partial

        if products := self.routine.products:
            return [self.place.run(lambda: products[1](cotangent, *outputs, **self.options))]
        pairs = zip(self.partials(tuple(wanted), outputs, arguments), arguments, strict=True)
        return [None if partial is None else self.place.run(times, partial, argument) for partial, argument in pairs]

    def push_forward(self, tangents: Sequence[Array], outputs: Sequence[Array], arguments: Sequence[Array]) -> Array:
        def total() -> Array:
            result = self.place.floats(0.0)
            for partial, tangent in zip(partials, tangents, strict=True):
                if isinstance(partial, tuple):  # backwards, so that a transpose takes the factors in order
                    result = result + reduce(operator.mul, partial[::-1], tangent)
                elif partial is not None and tangent is not None:
                    result = result + sum(partial * tangent, _event_axes(partial, outputs[0]))
            return broadcast_to(result, shape(outputs[0]))

        if products := self.routine.products:
            return self.place.run(lambda: products[0](tangents[0], *outputs, **self.options))
        partials = self.partials(tuple(tangent is not None for tangent in tangents), outputs, arguments)
        return self.place.run(total)


def _event_axes(partial: Array, value: Array) -> tuple[int, ...]:
    return tuple(range(value.ndim - partial.ndim, 0))


def _is_large_and_shared(partial: Array, value: Array, argument: Array) -> bool:
    """Whether one argument serves a whole batch, so that a matrix product can sum its slopes without copying them."""
    if not partial.ndim > value.ndim > 0:
        return False
    whole, batch, own = shape(partial), shape(value), shape(argument)
    if not is_known((*whole, *batch, *own)) or math.prod(whole) < LARGE:
        return False
    return whole[: value.ndim] == batch and own == (*[1] * value.ndim, *whole[value.ndim :])


_bind = lru_cache(maxsize=4096)(_Bound)
