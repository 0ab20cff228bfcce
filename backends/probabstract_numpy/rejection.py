"""Rejection sampling that draws again only what was rejected."""

from collections.abc import Callable
from typing import Any

import numpy as np

from probabstract.random.elements import MOST_ATTEMPTS
from probabstract.runtime.arrays import dtype_of
from probabstract_numpy.fusing import replayed


def until_accepted(
    k0: np.ndarray, k1: np.ndarray, needed: np.ndarray, *arrays: np.ndarray, propose: Callable[..., Any], **options: Any
) -> np.ndarray:
    proposal = replayed(propose, dtype_of(arrays[-1]), tuple(options.items()))
    shape, count = np.broadcast(needed, *arrays).shape, np.count_nonzero(needed)
    if count == needed.size:
        draws = np.asarray(proposal(np.int32(1), k0, k1, *arrays))
        draws = draws if draws.shape == shape and draws.flags.carray else np.full(shape, draws)
    else:
        draws = np.full(shape, np.where(needed, np.nan, 0), arrays[-1].dtype)
    flat = draws.reshape(-1)
    pending = np.isnan(flat).nonzero()[0]
    columns = [np.broadcast_to(x, shape).reshape(-1) if x.ndim and x.shape != flat.shape else x for x in arrays]
    for attempt in range(1 + (count == needed.size), MOST_ATTEMPTS + 1):
        if not pending.size:
            break
        flat[pending] = proposal(np.int32(attempt), k0, k1, *[x[pending] if x.ndim else x for x in columns])
        pending = pending[np.isnan(flat[pending])]
    return draws
