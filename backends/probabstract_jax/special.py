"""Those of JAX's special functions that are accurate. The core's rules differentiate them."""

from collections.abc import Callable
from typing import Any

from jax import lax

SPECIAL: dict[str, Callable[..., Any]] = {"erf": lax.erf, "erfc": lax.erfc}
