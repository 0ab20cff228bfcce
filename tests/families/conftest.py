import mpmath
import numpy as np
import pytest

import probabstract as pa

TOLERANCE = {"float64": 1e-9, "float32": 1e-4}


class Sweep:
    """Holds a function of arrays to mpmath, in one dtype, at points that are first rounded to that dtype."""

    def __init__(self, dtype):
        self.dtype, self.limits, self.tolerance = dtype, np.finfo(dtype), TOLERANCE[dtype]
        self.rng = np.random.default_rng(0)

    def magnitudes(self, low, high, count):
        """Seeded numbers between the bounds, even on a logarithmic scale."""
        return np.exp(self.rng.uniform(np.log(low), np.log(high), count))

    def __call__(self, ours, truth, *, floor=0.0, digits=40, **inputs):
        """Check `ours(**arrays)` against `truth(**numbers)` at each element of the inputs, which broadcast.

        An error is relative to the true value plus `floor`. Nothing is asked below the dtype's normal range.
        """
        arrays = np.broadcast_arrays(*[np.asarray(value, self.dtype) for value in inputs.values()])
        found = pa.to_numpy(ours(**dict(zip(inputs, arrays, strict=True))))
        assert found.dtype == self.dtype
        points = [dict(zip(inputs, map(float, row), strict=True)) for row in zip(*map(np.ravel, arrays), strict=True)]
        with mpmath.workdps(digits), np.errstate(all="ignore"):
            exact = np.array([float(truth(**{name: mpmath.mpf(x) for name, x in point.items()})) for point in points])
            found, exact = np.ravel(found).astype(float), np.where(abs(exact) > self.limits.max, exact * np.inf, exact)
            allowed = np.where(np.isfinite(exact), self.tolerance * (abs(exact) + floor) + self.limits.tiny, 0)
            is_right = (abs(found - exact) <= allowed) | (found == exact) | (np.isnan(found) & np.isnan(exact))
        wrong = [f"{points[i]}: {found[i]}, not {exact[i]}" for i in np.flatnonzero(~is_right)]
        assert not wrong, f"{len(wrong)} of {len(points)} are wrong:\n" + "\n".join(wrong[:5])


@pytest.fixture(params=TOLERANCE)
def sweep(request):
    """A `Sweep` for each dtype in turn, with that dtype selected for the length of the test."""
    with pa.using(dtype=request.param):
        yield Sweep(request.param)
