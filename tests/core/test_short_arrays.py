"""On JAX, compiled methods of a few elements run as a loop over them."""

import numpy as np
import pytest
from scipy import special, stats

from probabstract import distributions as d

jax = pytest.importorskip("jax")

A, X = np.linspace(0.3, 40, 5, dtype=np.float32), np.array([[0.5], [7.0]], np.float32)


def score(a, x):
    return d.Gamma(a, 2.0).log_prob(x)


def draw(a, _):
    return d.Exponential(a).sample(2, seed=1)


@pytest.mark.parametrize("function", [score, jax.grad(lambda a, x: score(a, x).sum()), draw])
def test_they_stay_on_the_callers_thread(function):
    assert jax.jit(function).lower(A, X).compile().cost_analysis()["flops"] < 1000


def test_they_broadcast_and_map():
    expected = stats.gamma(A.astype(float), scale=0.5).logpdf(X)
    np.testing.assert_allclose(jax.jit(score)(A, X), expected, 1e-5)
    np.testing.assert_allclose(jax.vmap(score, (None, 0))(A, X), expected, 1e-5)
    np.testing.assert_allclose(jax.jit(draw)(A, X), draw(A, X), 1e-5)


def test_their_derivatives_in_both_directions():
    slopes = np.log(2 * X[0]) - special.digamma(A.astype(float))
    np.testing.assert_allclose(jax.jvp(lambda a: score(a, X[0]), [A], [np.ones_like(A)])[1], slopes, 1e-5)
    curvature = jax.hessian(lambda a: score(a, X[0]).sum())(A)
    np.testing.assert_allclose(curvature, np.diag(-special.polygamma(1, A.astype(float))), 1e-5)


def test_shapes_that_do_not_fit_are_named():
    with pytest.raises(ValueError, match="does not broadcast with the batch: concentration"):
        jax.jit(score)(A, A[:3])
