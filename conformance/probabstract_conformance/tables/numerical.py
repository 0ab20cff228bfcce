"""A user's families that give one formula, and get the other methods numerically."""

import numpy as np
from scipy import stats

from probabstract import distributions, ops
from probabstract.families.numerical import expectation
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract_conformance.builders import ORDINARY, family
from probabstract_conformance.rows import Row


class DensityOnly(distributions.Distribution):
    """Rayleigh's distribution, with a bound that moves."""

    low: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)

    def _support(self) -> Constraint:
        return constraints.Interval(self.low, ops.inf, "()")

    def _log_prob(self, x: Array) -> Array:
        z = (x - self.low) / self.scale
        return ops.log(z / self.scale) - z * z / 2


class MassOnly(distributions.Distribution):
    """The geometric distribution."""

    rate: Array = parameter(constraints.positive)

    def _support(self) -> Constraint:
        return constraints.nonnegative_integer

    def _log_prob(self, x: Array) -> Array:
        return ops.log(-ops.expm1(-self.rate)) - self.rate * x


class TailOnly(distributions.Distribution):
    """Lomax's distribution."""

    power: Array = parameter(constraints.positive)

    def _support(self) -> Constraint:
        return constraints.nonnegative

    def _log_survival_function(self, x: Array) -> Array:
        return -self.power * ops.log1p(x)


ROWS = [
    *[
        row
        for row in [
            *family(
                DensityOnly,
                {"low": [-1.0, 0.3], "scale": [1.5, 0.4]},
                lambda low, scale: stats.rayleigh(low, scale),
                at=[-2.0, 0.31, 0.8, 9.0],
                mode=lambda low, scale: low + scale,
                lacks=["cdf", "log_cdf", "survival_function"],
            ),
            *family(
                MassOnly,
                {"rate": [1.5, 0.004]},
                lambda rate: stats.planck(rate),
                at=[-1.0, 0.0, 3.5, 40.0],
                mode=lambda rate: 0 * rate,
                lacks=["cdf", "log_cdf", "survival_function", "quantile"],
                discrete=True,
            ),
        ]
        if row.name.endswith((".tails", ".moments"))
    ],
    Row(
        "TailOnly.quantile",
        lambda p, power: TailOnly(power).quantile(p),
        {"p": [[1e-30], [0.3], [1 - 2.0**-20]], "power": [0.7, 5.0]},
        lambda p, power: np.expm1(-np.log1p(-p) / power),
        gradients=["power"],
    ),
    Row(
        "expectation",
        lambda loc, scale: expectation(distributions.Laplace(loc, scale), ops.square),
        {"loc": [0.5, -3.0], "scale": [1.0, 0.2]},
        lambda loc, scale: loc**2 + 2 * scale**2,
        gradients=["loc", "scale"],
        tolerance=ORDINARY,
    ),
]
