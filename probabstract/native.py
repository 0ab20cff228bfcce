"""Converting distributions to and from those of a backend's own library."""

from typing import Any

from probabstract import distributions
from probabstract.families.distribution import Distribution
from probabstract.plugin import discovery
from probabstract.runtime.placement import decide


def to_native(distribution: Distribution, backend: str | None = None) -> Any:
    """The same distribution as an object of TFP, torch.distributions or NumPyro.

    The library is that of `backend`, or else of the backend that the distribution would compute on.
    """
    if not isinstance(distribution, distributions.Distribution):
        raise TypeError(f"to_native takes one of our distributions, got {distribution!r:.60}")
    placed = distribution.to(backend=backend)
    name = decide(placed._deciding_values()).backend.name if backend is None else discovery.load(backend).name
    native = discovery.registry().manager.hook.probabstract_to_native(backend=name, distribution=placed)
    if native is None:
        raise ValueError(f"the {name} backend has no library of distributions: give backend='tfp', 'torch' or 'jax'")
    return native


def from_native(native: Any) -> Distribution:
    """Ours, for a distribution of TFP, torch or NumPyro. One that we lack is wrapped, and stays on its backend."""
    found = discovery.registry().manager.hook.probabstract_from_native(native=native)
    if found is None:
        raise TypeError(f"no plugin knows {type(native).__module__}.{type(native).__name__} as a distribution")
    return found
