"""On JAX, cheap compiled methods of thousands of elements stay on one thread, and every transformation sees through."""

import numpy as np
import pytest
from scipy import stats

from probabstract import distributions as d
from probabstract.bijectors.conditioners import dense

jax = pytest.importorskip("jax")

SIZE = 4000
LOC, SCALE, X = np.random.default_rng(0).uniform(0.5, 2, (3, SIZE)).astype(np.float32)
Z = (X - LOC) / SCALE


def score(loc, scale, x):
    return d.Normal(loc, scale).log_prob(x)


slopes = jax.grad(lambda *arguments: score(*arguments).sum(), (0, 1))


def program(function, *arguments):
    return jax.jit(function).lower(*arguments).compile().as_text()


@pytest.mark.parametrize("function", [score, slopes])
def test_no_loop_is_split(function):
    text = program(function, LOC, SCALE, X)
    assert "dynamic-update-slice" in text
    assert 'outer_dimension_partitions":["' not in text


def test_much_work_is_left_to_the_threads():
    rows = np.broadcast_to(X, (100, SIZE))
    assert "dynamic-update-slice" not in program(score, LOC, SCALE, rows)
    assert "dynamic-update-slice" not in program(jax.vmap(jax.jit(score), (None, None, 0)), LOC, SCALE, rows)


def test_values_and_derivatives():
    ones = np.ones_like(X)
    np.testing.assert_allclose(jax.jit(score)(LOC, SCALE, X), stats.norm.logpdf(X, LOC, SCALE), 1e-5)
    np.testing.assert_allclose(jax.jit(slopes)(LOC, SCALE, X), [Z / SCALE, (Z * Z - 1) / SCALE], atol=1e-5)
    np.testing.assert_allclose(jax.jvp(lambda x: score(LOC, SCALE, x), [X], [ones])[1], -Z / SCALE, atol=1e-5)
    curvature = jax.jit(jax.grad(lambda loc: slopes(loc, SCALE, X)[0].sum()))(LOC)
    np.testing.assert_allclose(curvature, -1 / SCALE**2, 1e-5)


def test_a_long_gradient_keeps_only_its_arguments():
    loc, scale, x = (np.tile(one, 10) for one in (LOC, SCALE, X))
    _, pull_back = jax.vjp(lambda loc, scale: score(loc, scale, x), loc, scale)
    assert sum(np.size(kept) >= x.size for kept in jax.tree.leaves(pull_back)) <= 3
    np.testing.assert_allclose(pull_back(np.ones_like(x)), np.tile([Z / SCALE, (Z * Z - 1) / SCALE], 10), atol=1e-5)


def test_gradients_of_different_shapes():
    by_loc, by_scale = jax.jit(slopes)(np.stack([LOC, LOC]), SCALE, X)
    np.testing.assert_allclose(by_loc, [Z / SCALE] * 2, atol=1e-5)
    np.testing.assert_allclose(by_scale, 2 * (Z * Z - 1) / SCALE, atol=1e-5)


def test_rows_keep_their_shape():
    rows = X.reshape(-1, 1, 4, 1)
    np.testing.assert_allclose(jax.jit(score)(LOC[:3], 1.0, rows), stats.norm.logpdf(rows, LOC[:3]), 1e-5)


@pytest.mark.parametrize("rows", [3, 257, 2100])
def test_a_layer_of_a_flow_has_its_values_at_every_size(rows):
    a, b = np.resize(Z, (rows, 3)), Z[:96].reshape(3, 32)
    expected = np.tanh(a.astype(float) @ b + X[:32])
    np.testing.assert_allclose(jax.jit(lambda *given: dense(*given, bends=True))(a, b, X[:32]), expected, 0, 2e-6)
