"""For the conformance suite: the `meta` device, which refuses stray CPU tensors and every wait for a value."""

from collections.abc import Callable
from typing import Any

import torch

from probabstract.plugin import Rig


def _compile(function: Callable[..., Any]) -> Callable[..., Any]:
    torch.compiler.reset()  # or the suite's one wrapper would reach the limit on recompilations
    return torch.compile(function, fullgraph=True, backend="aot_eager")


RIG = Rig(spare_device=lambda: "meta:0", spare_has_values=False, compile=_compile)
