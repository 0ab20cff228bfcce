"""Those of JAX's special functions that are accurate. The core's rules differentiate them."""

from collections.abc import Callable
from typing import Any

from jax import lax

from probabstract.special.vectorised import is_long_in_cpu_code, softplus_by_table

SPECIAL: dict[str, Callable[..., Any]] = {
    "erf": lax.erf,
    "erfc": lax.erfc,
    "softplus": lambda x: softplus_by_table(x) if is_long_in_cpu_code(x) else NotImplemented,
}
