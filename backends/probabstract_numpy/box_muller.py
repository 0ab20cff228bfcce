"""Normal draws in arithmetic that Numba can vectorise, and that NumPy repeats to the last bit until Numba is loaded."""

from typing import Any

import numpy as np

from probabstract.random.bits import SINE_SERIES

SERIES = {
    dtype: (SINE_SERIES[dtype], tuple(2 / (2 * k + 1) for k in reversed(range(terms))))
    for dtype, terms in (("float32", 5), ("float64", 11))
}
"""Of sin(x)/x, and of log((1 + x)/(1 − x))/x, in falling powers of x²."""


def normal_from(first: Any, second: Any, series: tuple[tuple[float, ...], tuple[float, ...]], real: Any) -> Any:
    """From two random words, or two arrays of them."""
    tail = (real(np.int32((first >> 1) & 0x7FFFFFFF)) + real(0.5)) * real(2.0**-31)
    # The logarithm is measured from the nearest power of two.
    bits = np.int32(np.float32(tail * real(2**0.5)).view(np.int32) & 0x7F800000)
    power, exponent = real(np.int32(bits).view(np.float32)), real(np.int32((bits >> 23) - 127))
    gap, angle = (tail - power) / (tail + power), (real(second) + real(0.5)) * real(np.pi * 2.0**-32)
    sine, log = real(0), real(0)
    for coefficient in series[0]:
        sine = sine * (angle * angle) + real(coefficient)
    for coefficient in series[1]:
        log = log * (gap * gap) + real(coefficient)
    return np.sqrt(real(-2) * (exponent * real(np.log(2)) + gap * log)) * (angle * sine)
