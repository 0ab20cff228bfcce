"""Index points, which stay as they were given until a kernel has had the chance to centre them."""

import math

import numpy as np

from probabstract import ops
from probabstract.ops import Array
from probabstract.runtime.arrays import holds_native, on_host


def as_given(x: Array) -> Array:
    """An array of `x`. Neutral data stays on the host, at its full width."""
    return ops.asarray(x) if holds_native(x) else on_host(x)


def as_points(x: Array, feature_ndims: int) -> Array:
    """`x` with an axis of examples before its features. A vector is that many points in one dimension."""
    x = as_given(x)
    if x.ndim == 0 and feature_ndims <= 1:
        x = x[None]
    if x.ndim == 1 and feature_ndims == 1:
        return x[:, None]
    if x.ndim <= feature_ndims:
        raise ValueError(f"points need an axis of examples before {feature_ndims} of features, got {ops.shape(x)}")
    return x


def flattened(x: Array, feature_ndims: int) -> Array:
    """`x` with exactly one axis of features."""
    if feature_ndims == 1:
        return x
    shape = ops.shape(x)
    split = len(shape) - feature_ndims
    return ops.reshape(x, (*shape[:split], math.prod(shape[split:])))


def _wide(x: Array) -> np.ndarray | None:
    """The values, if they can be seen and may hold more digits than float32 does."""
    dtype = ops.dtype_of(x)
    is_wide = "int" in dtype or (dtype == "float64" and not holds_native(x))
    return ops.peek(x) if is_wide else None


def far_origin(sets: list[Array], feature_ndims: int) -> np.ndarray | None:
    """The middle of the points, along each feature where narrowing would lose digits that centring keeps."""
    seen = [x for x in map(_wide, sets) if x is not None and x.size and x.ndim >= feature_ndims]
    if not seen:
        return None
    rows = [x.reshape(-1, *x.shape[x.ndim - feature_ndims :]) for x in seen]
    low = np.min(np.broadcast_arrays(*[x.min(0) for x in rows]), 0).astype(float)
    high = np.max(np.broadcast_arrays(*[x.max(0) for x in rows]), 0).astype(float)
    with np.errstate(invalid="ignore"):
        is_far = np.abs(low + high) > 4 * (high - low)
        return np.where(is_far, (low + high) / 2, 0.0) if is_far.any() else None


def centred(sets: list[Array], feature_ndims: int) -> list[Array]:
    """The sets as native floats, all shifted alike if that lets timestamps and the like survive in float32."""
    origin = far_origin(sets, feature_ndims) if ops.finfo(0.0).bits < 64 else None
    if origin is None:
        return [ops.astype(x, float) for x in sets]
    seen = [_wide(x) for x in sets]
    if any(x is None for x in seen):
        origin = origin.astype(np.float32)  # so that a set which is narrow already moves by exactly as much
    return [
        ops.astype(x, float) - ops.astype(origin, float) if wide is None else ops.astype(wide - origin, float)
        for x, wide in zip(sets, seen, strict=True)
    ]


def about_their_mean(x1: Array, x2: Array, feature_ndims: int = 1) -> tuple[Array, Array]:
    """Two native sets, shifted alike so that their differences survive being scaled or multiplied out."""
    origin = ops.stop_gradient(ops.mean(x1, tuple(range(x1.ndim - feature_ndims))))
    origin = ops.where(ops.isfinite(origin), origin, 0.0)
    return x1 - origin, x2 - origin
