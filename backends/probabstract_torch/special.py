"""Those of torch's special functions that are accurate. The core's rules differentiate most of them."""

from collections.abc import Callable
from typing import Any

import torch

from probabstract.plugin import Differentiable

_NAMES = ["digamma", "erf", "erfc", "erfcx", "erfinv", "log_ndtr", "ndtri"]
SPECIAL: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch.special, name) for name in _NAMES},
    "lgamma": torch.lgamma,
    # torch's own is 0 in the lower tail.
    "ndtr": lambda x: 0.5 * torch.special.erfc(-(0.5**0.5) * x),
    # Its default threshold of 20 drops a term that float64 can hold.
    "softplus": Differentiable(lambda x: torch.nn.functional.softplus(x, threshold=40)),
}
