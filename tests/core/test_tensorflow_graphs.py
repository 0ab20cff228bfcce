"""`pa.jit` on TensorFlow leaves XLA for a large process or chain, and must then do all that it did before."""

import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import distributions as d, kernels, ops

tf = pytest.importorskip("tensorflow")
X = np.linspace(0, 9, 70)
Y = np.sin(X)


def score(noise):
    noise = tf.identity(noise)  # so that it is not replayed instead
    return d.GaussianProcess(kernels.ExponentiatedQuadratic(), X, observation_noise_variance=noise).log_prob(Y)


def by_hand(noise):
    """The log likelihood and its first two derivatives."""
    covariance = np.exp(-0.5 * (X[:, None] - X) ** 2) + noise * np.eye(len(X))
    inverse = np.linalg.inv(covariance)
    weights = inverse @ Y
    slope = (weights @ weights - np.trace(inverse)) / 2
    return (
        stats.multivariate_normal.logpdf(Y, cov=covariance),
        slope,
        np.sum(inverse**2) / 2 - weights @ inverse @ weights,
    )


@pytest.fixture
def noise():
    return tf.constant(0.3, tf.float64)


def test_values_and_two_derivatives(noise, monkeypatch):
    from probabstract_numpy import gp_likelihood

    calls, factorise = [], gp_likelihood.lapack
    monkeypatch.setattr(gp_likelihood, "lapack", lambda name, x: calls.append(name) or factorise(name, x))
    assert float(pa.jit(score)(noise)) == pytest.approx(by_hand(0.3)[0], 1e-10)
    assert calls == ["potrf"]
    np.testing.assert_allclose(pa.jit(pa.value_and_grad(score))(noise), by_hand(0.3)[:2], 1e-10)
    assert calls == ["potrf", "potrf", "potri"]
    assert float(pa.jit(pa.grad(pa.grad(score)))(noise)) == pytest.approx(by_hand(0.3)[2], 1e-9)


def test_a_tape_outside(noise):
    with tf.GradientTape() as tape:
        tape.watch(noise)
        value = pa.jit(score)(noise)
    assert float(tape.gradient(value, noise)) == pytest.approx(by_hand(0.3)[1], 1e-10)


def test_inside_a_loop_and_another_compiled_function(noise):
    inner = pa.jit(score)

    def total(noise):
        return ops.scan(lambda total, factor: (total + inner(factor * noise), None), 0 * noise, np.array([1.0, 2.0]))[0]

    expected = np.add(by_hand(0.3)[:2], np.multiply(by_hand(0.6)[:2], [1, 2]))
    np.testing.assert_allclose(pa.jit(pa.value_and_grad(total))(noise), expected, 1e-10)


def test_inside_a_function_that_the_user_compiles(noise):
    compiled = pa.jit(score)
    compiled(noise)
    assert float(tf.function(compiled, jit_compile=True)(noise)) == pytest.approx(by_hand(0.3)[0], 1e-10)


def test_a_chain_that_never_moves_is_a_mixture():
    x = np.random.default_rng(0).normal(size=(1000, 10))

    def both(loc, x):
        model = d.HiddenMarkovModel(d.Categorical(probs=[1, 1]), d.Categorical(probs=np.eye(2)), d.Normal(loc, 1))
        return ops.sum(model.log_prob(x)), model.posterior_mode(x)

    loc = np.array([-0.5, 0.5])
    (value, path), gradient = pa.jit(pa.value_and_grad(both, has_aux=True))(tf.constant(loc), x)
    each = stats.norm.pdf(x[..., None], loc).prod(1)
    assert float(value) == pytest.approx(np.log(each.mean(1)).sum(), 1e-10)
    np.testing.assert_array_equal(path, np.broadcast_to(each.argmax(1)[:, None], x.shape))
    np.testing.assert_allclose(
        gradient, (each / each.sum(1, keepdims=True) * (x[..., None] - loc).sum(1)).sum(0), 1e-10
    )
