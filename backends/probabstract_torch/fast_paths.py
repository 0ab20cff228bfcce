"""This plugin's replacements for core routines."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from probabstract.ops import peek
from probabstract.ops.transforms import IS_PURE, WHOLE_FUNCTION
from probabstract.parameters.methods import WHOLE_METHOD
from probabstract.plugin import Array
from probabstract_numpy.host_loops import HOST_LOOPS
from probabstract_numpy.purity import is_pure
from probabstract_numpy.special import SPECIAL as ON_HOST
from probabstract_numpy.whole_functions import WholeFunction
from probabstract_torch.autodiff import is_tracked
from probabstract_torch.networks import NETWORKS
from probabstract_torch.special import SPECIAL
from probabstract_torch.splines import SPLINES
from probabstract_torch.whole_methods import TorchOnHost


def on_host(loop: Callable[..., Any]) -> Callable[..., Any]:
    """A NumPy fast path for CPU tensors, on their own memory. A call that autograd follows is left to the core."""

    def call(*tensors: Array, **options: Any) -> Any:
        arrays = [peek(x) for x in tensors]
        if is_tracked(*tensors) or any(array is None for array in arrays):
            return NotImplemented
        with np.errstate(all="ignore"):
            result = loop(*arrays, **options)
        if isinstance(result, tuple):
            return tuple(torch.from_numpy(np.asarray(array)) for array in result)
        return result if result is NotImplemented else torch.from_numpy(np.asarray(result))

    return call


FAST_PATHS = {
    **{name: on_host(function) for name, function in ON_HOST.items()},
    **SPECIAL,
    **NETWORKS,
    **SPLINES,
    **{name: on_host(loop) for name, loop in HOST_LOOPS.items()},
    "cholesky_inverse": torch.cholesky_inverse,
    IS_PURE: is_pure,
    WHOLE_METHOD: TorchOnHost(),
    WHOLE_FUNCTION: partial(WholeFunction, TorchOnHost()),
}
