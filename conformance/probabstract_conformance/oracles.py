"""Oracles for families that SciPy lacks, from mpmath."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np

DIGITS = 20


class _Member:
    """One distribution, from its log density or mass."""

    def __init__(self, log_density: Callable[[Any], Any], points: Sequence[Any], discrete: bool) -> None:
        import mpmath

        self.mp, self.discrete, self.points = mpmath, discrete, sorted({mpmath.mpf(point) for point in points})
        self.low, self.high = self.points[0], self.points[-1]
        self.log_density = cache(log_density)

    def logpdf(self, x: Any) -> Any:
        is_inside = self.low <= x <= self.high and (not self.discrete or x == self.mp.floor(x))
        return self.log_density(x) if is_inside else -self.mp.inf

    def _total(self, weight: Callable[[Any], Any], low: Any, high: Any) -> Any:
        def term(x: Any) -> Any:
            log_density = self.log_density(x)
            return weight(x) * self.mp.exp(log_density) if self.mp.isfinite(log_density) else 0

        if low > high or (low == high and not self.discrete):
            return self.mp.mpf(0)
        if not self.discrete:
            cuts = [low, *[x for x in self.points if low < x < high], high]
            rough = self.mp.quad(term, cuts)
            # The quadrature's tolerance is absolute, so a small integral is taken again in its own units.
            return rough * self.mp.quad(lambda x: term(x) / rough, cuts) if 0 < abs(rough) < 1e-6 else rough
        # Extrapolation serves only beyond the last finite point, where the terms fall steadily.
        finite = [int(x) for x in [low, *self.points, high] if self.mp.isfinite(x) and low <= x <= high]
        first, last = min(finite), max(finite)
        total = self.mp.fsum(term(self.mp.mpf(k)) for k in range(first, last + 1))
        return total + sum(self.mp.nsum(term, run) for run in ([low, first - 1], [last + 1, high]) if run[0] < run[1])

    def cdf(self, x: Any) -> Any:
        return self.mp.mpf(1) if x >= self.high else self._total(lambda _: 1, self.low, self._last(x))

    def sf(self, x: Any) -> Any:
        return self.mp.mpf(1) if x < self.low else self._total(lambda _: 1, self._last(x) + self.discrete, self.high)

    def _last(self, x: Any) -> Any:
        return self.mp.floor(x) if self.discrete else x

    def logcdf(self, x: Any) -> Any:
        share = self.cdf(x)
        return self.mp.log(share) if share < 0.5 else self.mp.log1p(-self.sf(x))

    def logsf(self, x: Any) -> Any:
        share = self.sf(x)
        return self.mp.log(share) if share < 0.5 else self.mp.log1p(-self.cdf(x))

    def ppf(self, p: Any) -> Any:
        """By Newton's steps where they stay between the bounds found so far, and otherwise by halving or doubling."""
        below, above = self.low - self.discrete, self.high
        x = next((point for point in self.points[1:-1]), None)
        for _ in range(2000):
            if x is None or not below < x < above:
                x = self._last(self._between(below, above))
                if x == below:
                    return above
            miss = self.cdf(x) - p
            below, above = (x, above) if miss < 0 else (below, x)
            density = 0 if self.discrete else self.mp.exp(self.log_density(x))
            x = x - miss / density if density > abs(miss) / (1 + abs(x)) else None
            if x is not None and abs(miss) < 1e-9 * min(p, 1 - p):
                return x
        raise ArithmeticError(f"the quantile at {p} was not found")

    def _between(self, below: Any, above: Any) -> Any:
        if self.mp.isinf(below):
            return self.mp.mpf(0) if self.mp.isinf(above) else above - 1 - abs(above)
        return below + 1 + abs(below) if self.mp.isinf(above) else (below + above) / 2

    def mean(self) -> Any:
        return self._total(lambda x: x, self.low, self.high)

    def var(self) -> Any:
        centre = self.mean()
        return self._total(lambda x: (x - centre) ** 2, self.low, self.high)

    def entropy(self) -> Any:
        return self._total(lambda x: -self.log_density(x), self.low, self.high)


class _Frozen:
    """A batch of members, with the methods of a frozen SciPy distribution."""

    def __init__(self, members: np.ndarray) -> None:
        self.members = members

    def __getattr__(self, name: str) -> Callable[..., np.ndarray]:
        import mpmath

        def one(member: _Member, *arguments: float) -> float:
            with mpmath.workdps(DIGITS):
                return float(getattr(member, name.replace("pmf", "pdf"))(*map(mpmath.mpf, arguments)))

        return lambda *arguments: np.vectorize(one, otypes=[float])(self.members, *arguments)


def from_log_density(
    log_density: Callable[..., Any], points: Callable[..., Sequence[Any]], *, discrete: bool = False
) -> Callable[..., Any]:
    """An oracle for `builders.family`, which sums or integrates `log_density(mp, x, **parameters)`.

    `mp` is mpmath, and the other arguments are its numbers. `points(**parameters)` gives the ends of the support, and
    between them any kinks and a place where the mass lies.
    """

    def freeze(**parameters: Any) -> _Frozen:
        import mpmath

        def member(*values: float) -> _Member:
            given = {name: mpmath.mpf(value) for name, value in zip(parameters, values, strict=True)}
            return _Member(lambda x: log_density(mpmath, x, **given), points(**given), discrete)

        return _Frozen(np.vectorize(member, otypes=[object])(*parameters.values()))

    return freeze
