"""Where Numba keeps what it compiles."""

from numba import njit


def _is_possible() -> bool:
    try:
        njit(cache=True)(_is_possible)
    except RuntimeError:  # neither the install nor the home folder can be written, as in many containers
        return False
    return True


ON_DISK = _is_possible()
