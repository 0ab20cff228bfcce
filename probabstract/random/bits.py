"""Threefry-2x32-20 (Salmon et al., 2011), in signed 32-bit operations because torch has no unsigned ones."""

from probabstract import ops
from probabstract.ops import Array

PARITY = 0x1BD11BDA
ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def top_bits(word: Array, count: int) -> Array:
    """The highest `count` bits of a word, as a non-negative integer."""
    return ops.bitwise_right_shift(word, 32 - count) & ((1 << count) - 1)


@ops.routine(fused=True, keeps_integers=True)
def threefry(k0: Array, k1: Array, c0: Array, c1: Array) -> tuple[Array, Array]:
    """Two random words for each counter (c0, c1), under the key (k0, k1)."""
    keys = (k0, k1, k0 ^ k1 ^ PARITY)
    x0, x1 = c0 + k0, c1 + k1
    for group in range(5):
        for rotation in ROTATIONS[group % 2]:
            x0 = x0 + x1
            x1 = (ops.bitwise_left_shift(x1, rotation) | top_bits(x1, rotation)) ^ x0
        x0, x1 = x0 + keys[(group + 1) % 3], x1 + keys[(group + 2) % 3] + (group + 1)
    return x0, x1


@ops.routine(fused=True, keeps_integers=True)
def uniform_at(k0: Array, k1: Array, c0: Array, c1: Array, *, dtype: str) -> Array:
    """For each counter, a number strictly between 0 and 1: 62 random bits, rounded to `dtype`.

    Small values therefore keep their full relative precision, and the two dtypes draw the same number.
    """
    coarse, fine = [ops.astype(top_bits(word, 31), dtype) for word in threefry(k0, k1, c0, c1)]
    fraction = (coarse + (fine + 0.5) * 2.0**-31) * 2.0**-31
    return ops.where(fraction < 1, fraction, 1 - ops.finfo(dtype).eps / 2)
