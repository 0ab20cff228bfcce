"""The models under each framework's own transformations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import probabstract as pa
from probabstract.distributions import Categorical, HiddenMarkovModel, Normal

X = np.random.default_rng(0).normal(size=(3, 7))
LOC = np.array([-0.5, 1.0])


def score(loc, x, leave=0.25):
    transition = Categorical(probs=[[0.75, 0.25], [leave, 1 - leave]])
    return HiddenMarkovModel(Categorical(probs=[0.5, 0.5]), transition, Normal(loc, 1.0)).log_prob(x)


def test_second_derivatives(backend):
    slope = pa.grad(lambda loc: score(loc, X[0]))
    found = pa.grad(lambda loc: slope(loc)[0])(LOC)
    with pa.using(backend="numpy"):
        assert_allclose(pa.to_numpy(found), (slope(LOC + [1e-5, 0]) - slope(LOC - [1e-5, 0])) / 2e-5, 1e-7)  # noqa: RUF005


def test_jax_maps_over_models_and_sequences_separately():
    jax = pytest.importorskip("jax")
    locs = np.stack([LOC, LOC + 1])
    expected = [[pa.grad(score)(loc, x) for x in X] for loc in locs]
    with pa.using(backend="jax"):
        found = jax.jit(jax.vmap(jax.vmap(jax.grad(score), (None, 0)), (0, None)))(
            pa.ops.asarray(locs), pa.ops.asarray(X)
        )
    assert_allclose(found, expected, 1e-10)


def test_jax_calls_back_for_many_steps():
    jax = pytest.importorskip("jax")
    x, locs = np.random.default_rng(0).normal(size=(30, 100)), np.stack([LOC, LOC + 1])

    def total(loc, x, leave=0.25):
        return pa.ops.sum(score(loc, x, leave))

    expected, slope = [score(loc, x) for loc in locs], pa.grad(total)(LOC, x)
    with pa.using(backend="jax"):
        locs, x = pa.ops.asarray(locs), pa.ops.asarray(x)
        assert_allclose(jax.jit(jax.vmap(score, (0, None)))(locs, x), expected, 1e-12)
        assert_allclose(jax.grad(jax.jit(total))(locs[0], x), slope, 1e-10)
        assert np.isnan(jax.jit(score)(locs[0], x, -0.1)).all()


def test_tensorflow_traces_with_unknown_batch_and_length():
    tf = pytest.importorskip("tensorflow")

    @tf.function(input_signature=[tf.TensorSpec([2], tf.float64), tf.TensorSpec([None, None], tf.float64)])
    def both(loc, x):
        return pa.value_and_grad(lambda loc: pa.ops.sum(score(loc, x, 0.0)))(loc)

    expected = pa.value_and_grad(lambda loc: pa.ops.sum(score(loc, X, 0.0)))(LOC)
    for found, wanted in zip(both(LOC, X), expected, strict=True):
        assert_allclose(found, wanted, 1e-10)
