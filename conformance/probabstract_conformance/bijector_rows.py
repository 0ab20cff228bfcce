"""Making a bijector's rows from its forward formula alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from probabstract.ops import Array
from probabstract_conformance.builders import ORDINARY
from probabstract_conformance.rows import Instance, Row, Tolerance

DIGITS = 60
ROUND_TRIP = Tolerance(floor=1.0)
"""The way back starts from a rounded y, so its error is relative to y and not to x."""


def precise(value: Any) -> Any:
    """An array of mpmath's numbers."""
    import mpmath

    return np.vectorize(mpmath.mpf, otypes=[object])(np.asarray(value, float))


def image_and_log_det(formula: Callable[[Any], Any], x: Any, free: Callable[[Any], Any] = np.ravel) -> tuple[Any, Any]:
    """formula(x), and the log of its stretch in volume, from differences that the working precision makes exact.

    `free` picks the entries that a volume is measured in, from x if that is a constrained matrix and from y.
    """
    import mpmath

    step, places = mpmath.mpf(10) ** (-DIGITS // 3), np.arange(x.size).reshape(x.shape)
    columns = []
    for place in free(places) if x.ndim == 2 else places.ravel():
        move = (places == place) * step
        columns.append(list((free(np.asarray(formula(x + move))) - free(np.asarray(formula(x - move)))) / (2 * step)))
    jacobian = mpmath.matrix(columns)
    return formula(x), mpmath.log(mpmath.det(jacobian * jacobian.T)) / 2


@dataclass(frozen=True)
class ThereAndBack:
    """The function of a bijector's row."""

    build: Callable[..., Any]

    def __call__(self, x: Array, **given: Array) -> dict[str, Array]:
        instance = self.build(**given)
        y, log_det = instance.forward_and_log_det(x)
        back, inverse_log_det = instance.inverse_and_log_det(y)
        return {"y": y, "log_det": log_det, "x": back, "inverse_log_det": inverse_log_det}


def bijector(
    build: Callable[..., Any],
    formula: Callable[..., Any],
    at: Sequence[Any],
    *,
    name: str | None = None,
    free: Callable[[Any], Any] = np.ravel,
    tolerance: Tolerance = ROUND_TRIP,
    quick: bool = False,
    as_object: bool = False,
    **parameters: Any,
) -> list[Row]:
    """The rows of a bijector: both directions, both log-determinants, and their gradients.

    `formula(mpmath, x, **parameters)` maps one of the events `at`. For a map of scalars the parameters hold a batch.
    `as_object` adds a row that copies, moves and slices it, which is for one with parts or unusual fields.
    """
    name = name or build.__name__
    is_scalar = np.ndim(at) == 1
    points = np.asarray(at, float)[:, None] if is_scalar else np.asarray(at, float)
    inputs: Mapping[str, Any] = {key: np.asarray(value, float) for key, value in parameters.items()}

    def theirs(x: Any, **given: Any) -> dict[str, Any]:
        import mpmath

        def one(event: Any, *values: Any) -> tuple[Any, Any]:
            exact = {key: precise(value)[()] for key, value in zip(given, values, strict=True)}
            return image_and_log_det(lambda x: formula(mpmath, np.asarray(x)[()], **exact), precise(event), free)

        with mpmath.workdps(DIGITS):
            if is_scalar:
                y, log_det = np.vectorize(one, otypes=[float, float])(x, *given.values())
            else:
                y, log_det = (np.array(part, float) for part in zip(*[one(e, *given.values()) for e in x], strict=True))
        back = np.broadcast_to(x, y.shape) if is_scalar else x
        return {"y": y, "log_det": log_det, "x": back, "inverse_log_det": -log_det}

    ours = ThereAndBack(build)
    row = Row(name, ours, {"x": points, **inputs}, theirs, gradients=["x", *inputs], tolerance=tolerance, quick=quick)
    itself = Instance(f"{name} (object)", build, inputs, lambda instance: instance.forward(points), tolerance=ORDINARY)
    return [row, itself] if as_object else [row]
