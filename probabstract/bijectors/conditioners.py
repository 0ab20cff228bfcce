"""Small networks for flows. Their weights are a tree of parameters, so they run and train on every backend."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import Any, Self

import numpy as np

from probabstract import ops, random
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.spline import FreeSpline
from probabstract.ops import Array
from probabstract.ops.dispatch import on_floats
from probabstract.ops.shapes import is_known
from probabstract.parameters import Parameterized, constraints, option, parameter, part, placed
from probabstract.random import Seed
from probabstract.runtime.placement import decide, host

LARGEST_LOG_SCALE = 5.0
"""One layer stretches by at most e⁵, which keeps early training from overflowing."""
Degrees = tuple[tuple[int, ...], tuple[int, ...]]

_tanh = on_floats("tanh")
"""The framework's own. Its slope is inexact where it is tiny, and takes a third of the time."""


class Linear(Parameterized):
    weight: Array = parameter(constraints.real_matrix, batched=False)
    bias: Array = parameter(constraints.real_vector, batched=False)
    degrees: Degrees | None = option(default=None)
    """Of the inputs and of the outputs. An output sees only the inputs of no higher degree."""

    def _masked(self) -> Array:
        return (
            self.weight if self.degrees is None else self.weight * vars(self)["_placement"].floats(_mask(self.degrees))
        )


@ops.routine()
def dense(a: Array, b: Array, bias: Array, *, bends: bool) -> Array:
    """The product of two matrices plus a bias, and then tanh if it `bends`."""
    z = ops.matmul(a, b) + bias
    return _tanh(z) if bends else z


@cache
def _mask(degrees: Degrees) -> np.ndarray:
    return np.less_equal.outer(*degrees).astype("float32")


class Conditioner(Parameterized):
    """A tanh network that gives each of its outputs a shift and log scale, or with `bins` a spline on ±`bound`.

    Pass it as `shift_and_log_scale_fn`, or with `bins` as `bijector_fn`. It starts out as the identity.
    """

    layers: Sequence[Linear] = part(batched=False)
    bins: int | None = option(default=None)
    bound: float = option(default=4.0)

    _cost = "units"

    @classmethod
    def coupling(
        cls,
        kept: int,
        moved: int,
        hidden: Sequence[int] = (32, 32),
        *,
        bins: int | None = None,
        bound: float = 4.0,
        seed: Seed = 0,
    ) -> Self:
        """For a `RealNVP` that keeps `kept` entries and moves `moved`."""
        widths = [kept, *hidden, moved * _numbers_for_each(bins)]
        return cls(_initial_layers(widths, [None] * len(widths[1:]), seed), bins, bound)

    @classmethod
    def autoregressive(
        cls, size: int, hidden: Sequence[int] = (32, 32), *, bins: int | None = None, bound: float = 4.0, seed: Seed = 0
    ) -> Self:
        """For a `MaskedAutoregressiveFlow` on vectors of `size`: each output sees only earlier entries (MADE)."""
        # A unit of degree d may depend on the entries up to d.
        degrees = [np.arange(size), *[np.arange(width) % max(size - 1, 1) for width in hidden]]
        degrees.append(np.repeat(np.arange(size), _numbers_for_each(bins)) - 1)
        pairs = list(pairwise(tuple(one.tolist()) for one in degrees))
        return cls(_initial_layers([len(one) for one in degrees], pairs, seed), bins, bound)

    def with_variables(self, **destination: Any) -> Self:
        """A copy, moved as by `to`, whose `trainable_variables` are ready for the framework's own optimiser."""
        moved = self.to(**destination)
        variable = decide(moved._deciding_values()).backend.variable
        return moved.copy(
            layers=[one.copy(weight=variable(one.weight), bias=variable(one.bias)) for one in moved.layers]
        )

    @property
    def trainable_variables(self) -> tuple[Array, ...]:
        """Each layer's weight and bias."""
        return tuple(array for layer in self.layers for array in (layer.weight, layer.bias))

    def __call__(self, x: Array, count: int | None = None) -> tuple[Array, Array] | Bijector:
        inputs, outputs = self.layers[0].weight.shape[0], self.layers[-1].weight.shape[1]
        built = inputs, outputs // _numbers_for_each(self.bins)
        asked = ops.shape(x)[-1], count or built[1]
        if is_known(asked) and asked != built:
            raise ValueError("the Conditioner takes {} entries and steers {}, not {} and {}".format(*built, *asked))
        if self.bins is None:
            return self._shift_and_log_scale(x)
        spline, place = FreeSpline(self._spline_numbers(x), self.bound), vars(self)["_placement"]
        # Inside a flow it stays on the network's backend. NumPy's threads and torch's would fight over the cores.
        return spline if place is None else spline._placed(place)

    def _hidden(self, x: Array) -> Array:
        """The last hidden layer, with a row for each input."""
        *batch, length = ops.shape(x)
        rows = x if len(batch) == 1 else ops.reshape(x, (math.prod(batch), length))
        for layer in self.layers[:-1]:
            rows = dense(rows, layer._masked(), layer.bias, bends=True)
        return rows

    @placed()
    def _shift_and_log_scale(self, x: Array) -> tuple[Array, Array]:
        last = self.layers[-1]
        rows = dense(self._hidden(x), last._masked(), last.bias, bends=False)
        pairs = ops.reshape(rows, (*ops.shape(x)[:-1], ops.shape(rows)[-1] // 2, 2))
        return pairs[..., 0], LARGEST_LOG_SCALE * _tanh(pairs[..., 1] / LARGEST_LOG_SCALE)

    @placed()
    def _spline_numbers(self, x: Array) -> Array:
        """Computed with the axes reversed, so that they lie in memory as the spline wants them."""
        hidden, last, each = self._hidden(x), self.layers[-1], _numbers_for_each(self.bins)
        (rows, width), entries = ops.shape(hidden), ops.shape(last.bias)[0] // each

        def turned(weights: Array, inputs: int) -> Array:
            by_entry = ops.reshape(weights, (inputs, entries, each))
            return ops.reshape(ops.permute_dims(by_entry, (2, 1, 0)), (each * entries, inputs))

        columns = dense(turned(last._masked(), width), ops.matrix_transpose(hidden), turned(last.bias, 1), bends=False)
        numbers = ops.permute_dims(ops.reshape(columns, (each, entries, rows)), (2, 1, 0))
        return ops.reshape(numbers, (*ops.shape(x)[:-1], entries, each))


def _numbers_for_each(bins: int | None) -> int:
    return 2 if bins is None else 3 * bins - 1


def _initial_layers(widths: Sequence[int], degrees: Sequence[Degrees | None], seed: Seed) -> list[Linear]:
    layers, keys = [], random.split(seed, len(degrees))
    for position, ((before, after), pair) in enumerate(zip(pairwise(widths), degrees, strict=True)):
        gain = 0.0 if position == len(degrees) - 1 else max(before, 1) ** -0.5
        noise = host().run(random.normal, keys[position], (before + 1, after))
        layers.append(Linear(gain * noise[1:], gain * noise[0], pair))
    return layers
