"""`probabstract_conformance.testing.check`, on sound objects and on ones that each have a typical mistake."""

import numpy as np
import pytest

from probabstract import bijectors, constraints, distributions, kernels, ops, random
from probabstract.parameters import parameter
from probabstract_conformance.testing import check


class Rayleigh(distributions.Distribution):
    scale = parameter(constraints.positive)

    def _support(self):
        return constraints.positive

    def _log_prob(self, x):
        return ops.log(x / self.scale**2) - (x / self.scale) ** 2 / 2

    def _sample(self, key, shape):
        return self.scale * ops.sqrt(2 * random.exponential(key, shape))


class Ball(distributions.Distribution):
    """A normal distribution in the plane."""

    scale = parameter(constraints.positive)

    def _event_shape(self):
        return (2,)

    def _log_prob(self, x):
        return -ops.sum(x * x, -1) / (2 * self.scale**2) - ops.log(2 * ops.pi * self.scale**2)

    def _sample(self, key, shape):
        return self.scale[..., None] * random.normal(key, (*shape, 2))


class Stretch(bijectors.Bijector):
    gain = parameter(constraints.positive)

    def _forward(self, x):
        return ops.sinh(self.gain * x)

    def _inverse(self, y):
        return ops.asinh(y) / self.gain

    def _forward_log_det_jacobian(self, x):
        return ops.log(self.gain * ops.cosh(self.gain * x))


class Cauchy(kernels.PositiveSemidefiniteKernel):
    length = parameter(constraints.positive)

    def _apply(self, x1, x2, example_ndims=0):
        return 1 / (1 + ops.sum((x1 - x2) ** 2, -1) / self._lifted(self.length, example_ndims) ** 2)


def test_by_default_every_installed_backend_is_checked():
    for framework in ("jax", "torch", "tensorflow"):
        pytest.importorskip(framework)
    assert check(Cauchy(0.7)) == ["jax", "numpy", "tfp", "torch"]


@pytest.mark.parametrize(
    ("instance", "at"),
    [
        (Rayleigh([1.0, 2.0]), None),
        (Rayleigh([1.0, 2.0]), [0.5, 1.0, 3.0]),
        (Ball([1.0, 2.0]), None),
        (Stretch([0.5, 2.0]), [-1.0, 0.3, 2.0]),
        (Cauchy([0.7, 2.0]), None),
        (distributions.Cauchy(0.0, 1.0), None),
        (distributions.Beta(0.5, 2.0), None),
        (distributions.Poisson([3.0, 40.0]), None),
        (distributions.Dirichlet([1.0, 2.0, 3.0]), None),
        (distributions.Independent(distributions.Uniform([0.0, 1.0], 3.0), 1), None),
        (distributions.MixtureSameFamily(distributions.Categorical(probs=[0.3, 0.7]), Rayleigh([1.0, 4.0])), None),
        (bijectors.Log(), None),
        (bijectors.ScaleMatvecTriL([[1.0, 0.0], [0.5, 2.0]]), [[1.0, 2.0], [0.0, -1.0]]),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_sound_object_passes(instance, at):
    assert check(instance, at, backends=["numpy"]) == ["numpy"]


@pytest.mark.parametrize(
    ("base", "method", "formula", "message"),
    [
        (Rayleigh, "_log_prob", lambda self, x: Rayleigh._log_prob(self, x) + 0.001, "total probability is 1"),
        (Rayleigh, "_cdf", lambda self, x: -ops.expm1(-((x / self.scale) ** 2)), "cdf accumulates"),
        (Rayleigh, "_variance", lambda self: 0.43 * self.scale**2, "variance is that of"),
        (Rayleigh, "_mode", lambda self: self.scale / 2, "likelier than mode"),
        (Rayleigh, "_sample", lambda *given: 1.1 * Rayleigh._sample(*given), "of draws are at most"),
        (Rayleigh, "_mean", lambda self: ops.stop_gradient(self.scale) * (ops.pi / 2) ** 0.5, "the gradient in"),
        (Ball, "_log_prob", lambda self, x: Ball._log_prob(self, x) + ops.log(self.scale), "change alike"),
        (Stretch, "_inverse", lambda self, y: ops.asinh(y / self.gain), "inverse undoes forward"),
        (Stretch, "_forward_log_det_jacobian", lambda self, x: ops.log(ops.cosh(self.gain * x)), "forward's Jacobian"),
        (Stretch, "_inverse", lambda self, y: np.arcsinh(y) / self.gain, "On torch.*raises"),
        (Cauchy, "_apply", lambda _, x1, x2, example_ndims: 1 - ops.sum((x1 - x2) ** 2, -1), "no eigenvalue"),
    ],
)
def test_a_mistake_is_named(base, method, formula, message):
    backend = pytest.importorskip("torch").__name__ if "torch" in message else "numpy"
    with pytest.raises(AssertionError, match=message):
        check(type("Mistaken", (base,), {method: formula})(1.5), backends=[backend])


def test_what_cannot_be_checked_says_why():
    with pytest.raises(TypeError, match="takes an instance"):
        check(Rayleigh)
    with pytest.raises(ValueError, match="needs at="):
        check(bijectors.SoftmaxCentered())
