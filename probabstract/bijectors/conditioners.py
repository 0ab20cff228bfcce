"""Small networks for flows. Their weights are a tree of parameters, so they run and train on every backend."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np

from probabstract import ops, random
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.spline import RationalQuadraticSpline
from probabstract.ops import Array
from probabstract.parameters import Parameterized, constraints, option, parameter, part, placed
from probabstract.random import Seed
from probabstract.runtime.placement import host

LARGEST_LOG_SCALE = 5.0
"""One layer stretches by at most e⁵, which keeps early training from overflowing."""
LEAST_SHARE = 1e-3
"""Of a spline's bins and slopes, against those of the identity."""


class Linear(Parameterized):
    weight: Array = parameter(constraints.real_matrix, batched=False)
    bias: Array = parameter(constraints.real_vector, batched=False)
    mask: Array = parameter(constraints.boolean, default=None, batched=False)

    def _apply(self, x: Array) -> Array:
        return ops.matmul(x, self.weight if self.mask is None else self.weight * self.mask) + self.bias


class Conditioner(Parameterized):
    """A tanh network that gives each of its outputs a shift and log scale, or with `bins` a spline on ±`bound`.

    Pass it as `shift_and_log_scale_fn`, or with `bins` as `bijector_fn`. It starts out as the identity.
    """

    layers: Sequence[Linear] = part(batched=False)
    bins: int | None = option(default=None)
    bound: float = option(default=4.0)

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
        masks = [before[:, None] <= after for before, after in pairwise(degrees)]
        return cls(_initial_layers([len(one) for one in degrees], masks, seed), bins, bound)

    def __call__(self, x: Array, count: int | None = None) -> tuple[Array, Array] | Bijector:
        raw = self._outputs(x)
        if self.bins is None:
            return raw[..., 0], LARGEST_LOG_SCALE * ops.tanh(raw[..., 1] / LARGEST_LOG_SCALE)
        bins = self.bins
        widths, heights = [
            2 * self.bound * (LEAST_SHARE / bins + (1 - LEAST_SHARE) * ops.softmax(logits))
            for logits in (raw[..., :bins], raw[..., bins : 2 * bins])
        ]
        slopes = LEAST_SHARE + (1 - LEAST_SHARE) * ops.softplus(raw[..., 2 * bins :]) / math.log(2)
        return RationalQuadraticSpline(widths, heights, slopes, range_min=-self.bound)

    @placed()
    def _outputs(self, x: Array) -> Array:
        for layer in self.layers[:-1]:
            x = ops.tanh(layer._apply(x))
        flat, each = self.layers[-1]._apply(x), _numbers_for_each(self.bins)
        return ops.reshape(flat, (*ops.shape(flat)[:-1], ops.shape(flat)[-1] // each, each))


def _numbers_for_each(bins: int | None) -> int:
    return 2 if bins is None else 3 * bins - 1


def _initial_layers(widths: Sequence[int], masks: Sequence[Any], seed: Seed) -> list[Linear]:
    layers, keys = [], random.split(seed, len(masks))
    for position, ((before, after), mask) in enumerate(zip(pairwise(widths), masks, strict=True)):
        gain = 0.0 if position == len(masks) - 1 else max(before, 1) ** -0.5
        noise = host().run(random.normal, keys[position], (before + 1, after))
        layers.append(Linear(gain * noise[1:], gain * noise[0], mask))
    return layers
