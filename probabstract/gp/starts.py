"""A second start for a fit, if the given one is far from the scale of the data.

There the likelihood is flat, and explains everything as noise: a length scale of one among timestamps, say, or an
amplitude of one for values in the millions.
"""

from collections.abc import Collection, Iterator
from itertools import cycle
from typing import Any

import numpy as np

from probabstract import ops
from probabstract.gp.kernels import Radial
from probabstract.gp.kernels.features import FeatureScaled, FeatureSelected, Wrapper
from probabstract.gp.kernels.kernel import Combination, Kernel, Sum
from probabstract.gp.process import Process
from probabstract.ops import Array
from probabstract.runtime.arrays import is_native, to_numpy

NOISE = "observation_noise_variance"
FIRST_NOISE = 0.1
"""As a share of the data's variance."""
PLATEAU = 4
"""Points this many length scales apart are as good as independent, and within its inverse as good as equal."""
FAR = 100
"""How many times too large or too small a variance may be."""
SAMPLE = 2**14


def on_the_scale_of(process: Process, values: np.ndarray | None, free: Collection[str]) -> Process | None:
    """Only parameters whose paths are `free` change. `values` are the observations, if in the process's units."""
    points = to_numpy(process._points()).astype(float)
    if points.ndim != 2 or process.batch_shape:
        return None
    kernel = _with_lengths(process.kernel, "kernel", free, points, cycle([1 / 2, 3 / 4, 1 / 4]))
    changes: dict[str, Any] = {} if kernel is process.kernel else {"kernel": kernel}
    if values is not None and values.var() > 0:
        variance = to_numpy(kernel.diagonal(points[:: len(points) // 100 + 1])).mean()
        if variance > 0 and not 1 / FAR < values.var() / variance < FAR:
            scaled = _with_variance_times(kernel, "kernel", free, float(values.var() / variance))
            changes = changes if scaled is kernel else {"kernel": scaled}
        if changes and NOISE in free:
            noise = getattr(process, NOISE)
            changes[NOISE] = _times(noise, FIRST_NOISE * values.var() / to_numpy(noise))
        if changes and "mean_fn.constant" in free:
            changes["mean_fn"] = float(values.mean())
    return process.copy(**changes) if changes else None


def _times(parameter: Array, factor: Any) -> Array:
    """Of the same kind as before, since parameters have a say in the backend and dtype."""
    factor = np.asarray(factor).tolist()
    return ops.multiply(parameter, factor) if is_native(parameter) else (to_numpy(parameter) * factor).tolist()


def _with_members(kernel: Combination, members: list[Kernel]) -> Kernel:
    is_same = all(new is old for new, old in zip(members, kernel.kernels, strict=True))
    return kernel if is_same else kernel.copy(kernels=members)


def _with_inner(kernel: Wrapper, inner: Kernel) -> Kernel:
    return kernel if inner is kernel.kernel else kernel.copy(kernel=inner)


def _with_lengths(kernel: Any, path: str, free: Collection[str], points: np.ndarray, shares: Iterator[float]) -> Any:
    """Each length scale on a plateau goes some share of the way from the points' spacing to their spread."""
    if isinstance(kernel, Combination):
        members = enumerate(kernel.kernels)
        return _with_members(
            kernel, [_with_lengths(one, f"{path}.kernels.{i}", free, points, shares) for i, one in members]
        )
    if isinstance(kernel, FeatureSelected):
        return _with_inner(
            kernel, _with_lengths(kernel.kernel, f"{path}.kernel", free, kernel._selected(points), shares)
        )
    is_scaled = isinstance(kernel, FeatureScaled) and f"{path}.scale_diag" in free
    if is_scaled and ops.shape(kernel.scale_diag) in ((), points.shape[1:]):
        spreads = (points / to_numpy(kernel.scale_diag)).std(0)
        if ops.ndim(kernel.scale_diag) and spreads.max() > FAR * spreads.min() > 0:
            kernel = kernel.copy(scale_diag=_times(kernel.scale_diag, spreads))
        scaled = points / to_numpy(kernel.scale_diag)
        return _with_inner(kernel, _with_lengths(kernel.kernel, f"{path}.kernel", free, scaled, shares))
    if not isinstance(kernel, Radial) or f"{path}.length_scale" not in free:
        return kernel
    spacing, length = _spacing(points), to_numpy(kernel.length_scale)
    if spacing == np.inf or spacing / PLATEAU <= length <= PLATEAU * np.linalg.norm(np.ptp(points, 0)):
        return kernel
    between = spacing * (np.linalg.norm(points.std(0)) / spacing) ** next(shares)
    return kernel.copy(length_scale=_times(kernel.length_scale, between / length))


def _spacing(points: np.ndarray) -> float:
    """The usual distance to the nearest other point, which is infinite if there is none."""
    from scipy.spatial import KDTree  # slow to import

    distinct = np.unique(points[:SAMPLE], axis=0)
    return float(np.median(KDTree(distinct).query(distinct[:: len(distinct) // 100 + 1], [2])[0]))


def _with_variance_times(kernel: Any, path: str, free: Collection[str], factor: float) -> Any:
    """Every member of a sum takes the factor, and the first member of a product that can."""
    if isinstance(kernel, Combination):
        members = list(kernel.kernels)
        for i, one in enumerate(kernel.kernels):
            members[i] = _with_variance_times(one, f"{path}.kernels.{i}", free, factor)
            if members[i] is not one and not isinstance(kernel, Sum):
                break
        return _with_members(kernel, members)
    if isinstance(kernel, Wrapper):
        return _with_inner(kernel, _with_variance_times(kernel.kernel, f"{path}.kernel", free, factor))
    powers = {"amplitude": 0.5, "bias_amplitude": 0.5, "slope_amplitude": 0.5, "constant": 1}
    changes = {
        name: _times(getattr(kernel, name), factor ** powers[name]) for name in powers if f"{path}.{name}" in free
    }
    return kernel.copy(**changes) if changes else kernel
