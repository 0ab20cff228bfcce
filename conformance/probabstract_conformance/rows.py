"""What a row of the conformance table is."""

import importlib
import pickle
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from typing import Any

import numpy as np

from probabstract_conformance import tables


@dataclass(frozen=True)
class Tolerance:
    """A value passes if |found − expected| ≤ limit · scale · (|expected| + floor), with the limits in `closeness`."""

    scale: float = 1.0
    floor: float = 0.0
    """For results whose terms cancel to near zero."""
    why: str = ""

    def __post_init__(self) -> None:
        if self.scale > 1 and not self.why:
            raise ValueError("a wider tolerance must say why")


@dataclass(frozen=True)
class Row:
    """`function(**inputs)` gives an array, or a dict of arrays, and `oracle(**inputs)` gives the same from outside."""

    name: str
    function: Callable[..., Any]
    inputs: Mapping[str, Any]
    """Floats are rounded to float32, so that both dtypes start from the same numbers."""
    oracle: Callable[..., Any]
    _: KW_ONLY
    gradients: Sequence[str] = ()
    """Inputs whose gradients are held to differences of the oracle. Those move each entry in proportion to itself."""
    slopes: Mapping[str, Any] = field(default_factory=dict)
    """Inputs with the gradient of the plain sum of the outputs written out, for kinks and boundaries."""
    tolerance: Tolerance = Tolerance()
    dtypes: Sequence[str] = ("float64", "float32")
    compiles: bool = True
    """False for a computation that is driven from Python, such as a fit. It is not run on a device without values."""
    needs_gradients: bool = False
    """Whether the function itself differentiates."""
    quick: bool = False

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {name: np.asarray(value) for name, value in self.inputs.items()}
        narrowest = "float32" if "float32" in self.dtypes else "float64"
        return {name: x.astype(narrowest).astype(float) if x.dtype.kind == "f" else x for name, x in arrays.items()}

    @property
    def varied(self) -> list[str]:
        return [*self.gradients, *self.slopes]


@dataclass(frozen=True)
class Draws(Row):
    """`function(key, count, **inputs)` gives `count` independent draws of some scalars, along the first axis.

    The oracle gives `{"edges": ..., "cdf": ...}`: some values of each scalar, along the first axis, and the chance of
    being at most each. Gradients are held to the default backend's.
    """

    build: Callable[..., Any] | None = None
    """From the inputs to the distribution that is drawn from, for the manual's table of families."""


@dataclass(frozen=True)
class Instance(Row):
    """`function(**inputs)` builds a distribution, bijector or kernel, and `oracle(instance)` calls it.

    The call must give the same array after the object has been copied, pickled, moved, sliced or passed through a
    compiler. The array's last axes are the batch.
    """

    pickler: Any = pickle
    reference: Callable[..., Any] | None = None
    """From the inputs to the same distribution from outside, which the benchmarks time if it is SciPy's."""


@cache
def all_rows() -> dict[str, list[Row]]:
    """The rows of each area."""
    names = [module.name for module in pkgutil.iter_modules(tables.__path__)]
    return {name: importlib.import_module(f"{tables.__name__}.{name}").ROWS for name in names}


def named(outputs: Any) -> dict[str, Any]:
    return outputs if isinstance(outputs, dict) else {"value": outputs}


def weights(shape: Sequence[int], offset: int) -> np.ndarray:
    """Uneven positive numbers, to fold an array into one number that each of its entries moves."""
    return 1 + np.round(np.cos(1.7 * np.arange(np.prod(shape, dtype=int)) + offset).reshape(shape) * 32) / 64
