"""An oracle for distributions whose outcomes can be listed, by plain sums in NumPy."""

from typing import Any

import numpy as np
from scipy import special


class Listed:
    """Has the methods of a frozen SciPy distribution. `masses` has a row for each outcome and a column a member."""

    def __init__(self, masses: Any, outcomes: Any = None) -> None:
        self.masses = np.asarray(masses) / np.sum(masses, 0)
        self.outcomes = np.asarray(np.arange(len(masses)) if outcomes is None else outcomes, float)[:, None]

    def _mass(self, where: Any) -> Any:
        return np.sum(self.masses * where, -2)

    def logpmf(self, x: Any) -> Any:
        return np.log(self._mass(self.outcomes == x[..., None, :]))

    def cdf(self, x: Any) -> Any:
        return self._mass(self.outcomes <= x[..., None, :])

    def sf(self, x: Any) -> Any:
        return self._mass(self.outcomes > x[..., None, :])

    def logcdf(self, x: Any) -> Any:
        return np.where(self.sf(x) < 0.5, np.log1p(-self.sf(x)), np.log(self.cdf(x)))

    def logsf(self, x: Any) -> Any:
        return np.where(self.cdf(x) < 0.5, np.log1p(-self.cdf(x)), np.log(self.sf(x)))

    def ppf(self, p: Any) -> Any:
        return self.outcomes[np.sum(self.masses.cumsum(0) < p[..., None, :], -2), 0]

    def mean(self) -> Any:
        return self._mass(self.outcomes)

    def var(self) -> Any:
        return self._mass((self.outcomes - self.mean()) ** 2)

    def entropy(self) -> Any:
        return special.entr(self.masses).sum(0)

    def mode(self) -> Any:
        return self.outcomes[self.masses.argmax(0), 0]
