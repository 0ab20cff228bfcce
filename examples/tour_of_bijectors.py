"""A tour of bijectors, ending with two of your own. Choose the backend with PROBABSTRACT_BACKEND.

python examples/tour_of_bijectors.py [FOLDER FOR THE FIGURES]
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import probabstract as pa
from probabstract import bijectors, constraints, distributions, ops
from probabstract.ops import Array
from probabstract.parameters import parameter

Section = tuple[Figure, dict[str, Array]]
numpy = pa.to_numpy
NORMAL = distributions.Normal(loc=0, scale=1)


def largest_gap(a: Array, b: Array) -> Array:
    return ops.max(ops.abs(ops.subtract(a, b)))


def scale_then_shift() -> Section:
    """Calling one bijector on another composes them, like `Chain([Shift(7), Scale(4.7)])`."""
    affine = bijectors.Shift(7)(bijectors.Scale(4.7))
    z = NORMAL.sample(1000, seed=1)
    x = affine.forward(z)
    by_hand = NORMAL.log_prob(z) - affine.forward_log_det_jacobian(z, event_ndims=0)
    figure, panel = plt.subplots(figsize=(7, 3.5), layout="constrained")
    panel.hist([numpy(z), numpy(x)], 90, density=True, histtype="stepfilled", alpha=0.5, label=["z", "4.7 z + 7"])
    panel.legend()
    return figure, {
        "affine round trip": largest_gap(affine.inverse(x), z),
        "change of variables": largest_gap(affine(NORMAL).log_prob(x), by_hand),
    }


def soft_steps() -> Section:
    """Two temperatures make a batch of two bijectors, and so of two distributions."""
    softfloor, x = bijectors.Softfloor(temperature=[0.2, 0.4]), np.linspace(-3, 3, 601)[:, None]
    stepped = distributions.TransformedDistribution(distribution=NORMAL, bijector=softfloor)
    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.5), layout="constrained")
    left.plot(x, numpy(softfloor.forward(x)), label=["temperature 0.2", "temperature 0.4"])
    left.legend()
    right.plot(x, numpy(stepped.prob(x)))
    right.set_title("The normal's mass gathers at whole numbers")
    return figure, {"softfloor round trip": largest_gap(softfloor.inverse(softfloor.forward(x)), x)}


def a_bivariate_normal() -> Section:
    """A Cholesky factor is the linear map from independent normals to correlated ones."""
    pair = distributions.MultivariateNormalTriL(loc=[5, 1], scale_tril=ops.cholesky([[3, 0.5], [0.5, 1.5]]))
    points = np.array([[5, 1], [-10, -10]])
    figure, panel = plt.subplots(figsize=(5, 4), layout="constrained")
    panel.scatter(*numpy(pair.sample(500, seed=2)).T, s=5)
    panel.plot(*points.T, "kx")
    return figure, {"log densities at the crosses": pair.log_prob(points)}


class Logistic(bijectors.Bijector):
    """One log-determinant is enough: the other follows from it."""

    def _forward(self, x: Array) -> Array:
        return ops.sigmoid(x)

    def _inverse(self, y: Array) -> Array:
        return ops.log(y / (1 - y))

    def _inverse_log_det_jacobian(self, y: Array) -> Array:
        return -ops.log(y * (1 - y))


class Cube(bijectors.Bijector):
    """y = (slope · x + offset)³. Declared parameters are checked, batched, sliced and moved for you."""

    slope: Array = parameter(constraints.real)
    offset: Array = parameter(constraints.real)

    def _forward(self, x: Array) -> Array:
        return (self.slope * x + self.offset) ** 3

    def _inverse(self, y: Array) -> Array:
        return (ops.sign(y) * ops.abs(y) ** (1 / 3) - self.offset) / self.slope

    def _forward_log_det_jacobian(self, x: Array) -> Array:
        return ops.log(3 * ops.abs(self.slope) * (self.slope * x + self.offset) ** 2)


def your_own() -> Section:
    cube, x = Cube(slope=[1, -2], offset=[-1, 0.4]), np.linspace(-10, 10, 500)[:, None]
    figure, panels = plt.subplots(2, 2, figsize=(9, 6), layout="constrained")
    methods = (cube.forward, cube.inverse, cube.forward_log_det_jacobian, cube.inverse_log_det_jacobian)
    for panel, method in zip(panels.flat, methods, strict=True):
        panel.plot(x, numpy(method(x)))
        panel.set_title(method.__name__)
    whole_numbers = [[1, 2], [3, 4]]
    return figure, {
        "cube round trip": largest_gap(cube.inverse(cube.forward(whole_numbers)), whole_numbers),
        "logistic against the built-in": largest_gap(
            Logistic().forward_log_det_jacobian(x / 4), bijectors.Sigmoid().forward_log_det_jacobian(x / 4)
        ),
    }


def main(folder: str | Path = "figures") -> dict[str, Array]:
    Path(folder).mkdir(exist_ok=True)
    results = {}
    for section in (scale_then_shift, soft_steps, a_bivariate_normal, your_own):
        figure, figures = section()
        figure.savefig(Path(folder, f"{section.__name__}.png"))
        plt.close(figure)
        results |= figures
    return results


if __name__ == "__main__":
    for name, value in main(*sys.argv[1:]).items():
        print(f"{name}: {numpy(value)}")
