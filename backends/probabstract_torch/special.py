"""Those of torch's special functions that are accurate. The core's rules differentiate most of them."""

from collections.abc import Callable
from typing import Any

import torch

from probabstract.ops import peek
from probabstract.plugin import Array, Differentiable

_NAMES = ["digamma", "erf", "erfc", "erfcx", "erfinv", "log_ndtr", "ndtri"]


def _softplus(x: Array) -> Array:
    """torch's second derivative is s(1 − s) for the sigmoid s, which loses its digits as x grows."""
    if (seen := peek(x)) is not None and seen.max(initial=0) < 4:
        return torch.nn.functional.softplus(x)
    return torch.relu(x) + torch.nn.functional.softplus(torch.where(x > 0, -x, x))


SPECIAL: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch.special, name) for name in _NAMES},
    "lgamma": torch.lgamma,
    # torch's own is 0 in the lower tail.
    "ndtr": lambda x: 0.5 * torch.special.erfc(-(0.5**0.5) * x),
    "softplus": Differentiable(_softplus),
}
