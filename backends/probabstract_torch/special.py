"""Those of torch's special functions that are accurate. The core's rules differentiate them."""

from collections.abc import Callable
from typing import Any

import torch

_NAMES = ["digamma", "erf", "erfc", "erfcx", "erfinv", "log_ndtr", "ndtri"]
SPECIAL: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch.special, name) for name in _NAMES},
    "lgamma": torch.lgamma,
    # torch's own is 0 in the lower tail.
    "ndtr": lambda x: 0.5 * torch.special.erfc(-(0.5**0.5) * x),
}
