"""Moving a small model to NumPy, whose recordings evaluate it many times as fast as an eager framework does."""

import math
from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from probabstract import ops
from probabstract.infer.model import Model
from probabstract.infer.sites import deterministic, factor, rv
from probabstract.infer.starting import start
from probabstract.infer.unconstrained import Block
from probabstract.ops import Array
from probabstract.ops.transforms import IS_PURE, combine, partition
from probabstract.parameters.methods import hands_over
from probabstract.runtime import settings
from probabstract.runtime.arrays import to_numpy

LARGEST = 2**16
"""Elements in one of its arguments."""


def twin_on_host(model: Model, blocks: tuple[Block, ...], init: Mapping[str, Array] | None) -> Model | None:
    """The model with NumPy data, if its backend has no compiler and nothing but speed would show the change."""
    place = model.placement()
    is_pure = place.backend.fast_paths.get(IS_PURE)
    data, rest = partition((model.args, model.kwargs), place.dtype)
    if not (is_pure and hands_over(place)) or any(math.prod(ops.shape(x)) > LARGEST for x in data):
        return None
    if not is_pure(model.function, combine(rest, [0.0] * len(data)), (rv, deterministic, factor)):
        return None
    args, kwargs = combine(rest, [to_numpy(place.convert(x)) for x in data])
    twin = Model(model.function, *args, **kwargs)
    with suppress(Exception):  # a tensor has methods that an array lacks, or that mean something else
        _, expected = start(model, blocks, np.random.default_rng(0), init)
        with settings.using(backend="numpy", device="cpu", dtype=place.dtype):
            _, found = start(twin, blocks, np.random.default_rng(0), init)
        if math.isclose(found, expected, rel_tol=100 * ops.finfo(place.dtype).eps):
            return twin
    return None
