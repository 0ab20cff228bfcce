"""Under XLA, long methods are laid out for the threads, and every transformation sees through that."""

import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import bijectors, distributions as d, ops
from probabstract.bijectors.conditioners import dense
from probabstract.parameters import InvalidParameterError
from probabstract.plugin.layouts import core_count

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


def test_a_long_gradient_keeps_only_its_slopes():
    loc, scale, x = (np.tile(one, 10) for one in (LOC, SCALE, X))
    _, pull_back = jax.vjp(lambda loc, scale: score(loc, scale, x), loc, scale)
    assert sum(np.size(kept) >= x.size for kept in jax.tree.leaves(pull_back)) == 2
    np.testing.assert_allclose(pull_back(np.ones_like(x)), np.tile([Z / SCALE, (Z * Z - 1) / SCALE], 10), atol=1e-5)


def test_gradients_of_different_shapes():
    by_loc, by_scale = jax.jit(slopes)(np.stack([LOC, LOC]), SCALE, X)
    np.testing.assert_allclose(by_loc, [Z / SCALE] * 2, atol=1e-5)
    np.testing.assert_allclose(by_scale, 2 * (Z * Z - 1) / SCALE, atol=1e-5)


def test_rows_keep_their_shape():
    rows = X.reshape(-1, 1, 4, 1)
    np.testing.assert_allclose(jax.jit(score)(LOC[:3], 1.0, rows), stats.norm.logpdf(rows, LOC[:3]), 1e-5)


def gamma_score(a, b, x):
    return d.Gamma(a, b).log_prob(x)


@pytest.mark.parametrize(
    "shapes",
    [
        [(), (), (40_009,)],
        [(1, 40_009), (1,), (40_009,)],
        [(13_001, 3), (), (13_001, 3)],
        [(3,), (1, 3), (13_001, 3)],
        [(5,), (2, 1, 1), (4001, 1)],
        [(40,), (), (1001, 40)],
    ],
    ids=str,
)
@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
def test_shared_parameters_in_every_layout(backend, shapes):
    generator = np.random.default_rng(0)
    a, b, x = (generator.uniform(0.2, 3, shape).astype(np.float32) for shape in shapes)
    weights = generator.uniform(0.5, 2, np.broadcast_shapes(*shapes)).astype(np.float32)
    with pa.using(dtype="float32"):
        given = [ops.asarray(one) for one in (a, b, x)]
        found = pa.jit(gamma_score)(*given)
        gradient = pa.jit(pa.grad(lambda given: ops.sum(gamma_score(*given) * weights)))(given)
    np.testing.assert_allclose(found, stats.gamma.logpdf(x, a, scale=1 / b), 1e-5, 2e-6)
    exact = [np.log(b * x) - special.digamma(a), a / b - x, (a - 1) / x - b]
    for slope, terms, shape in zip(map(pa.to_numpy, gradient), exact, shapes, strict=True):
        lengths = enumerate((1,) * (weights.ndim - len(shape)) + shape)
        axes = tuple(axis for axis, length in lengths if length == 1)
        total, size = [(weights * one).sum(axes, float).reshape(shape) for one in (terms, 1 + abs(terms))]
        assert slope.shape == shape
        assert (abs(slope - total) < 1e-5 * size).all()


@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
def test_a_long_part_is_still_validated(backend):
    rows = ops.asarray(np.resize(X, (13_001, 3)))
    with pytest.raises(InvalidParameterError, match="rate"):
        pa.jit(lambda rows: gamma_score(2.0, -1.0, rows))(rows)
    scores = pa.jit(lambda b, rows: d.Independent(d.Gamma(2.0, b), 1).log_prob(rows[:, None]))
    found = pa.to_numpy(scores(ops.asarray(np.float32([[1, 2, 3], [1, -2, 3]])), rows))
    np.testing.assert_allclose(found[:, 0], stats.gamma.logpdf(rows, 2, scale=[1, 1 / 2, 1 / 3]).sum(-1), 1e-5, 2e-6)
    assert np.isnan(found[:, 1]).all()


@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
@pytest.mark.parametrize("shape", [(5,), (2, 3), (10_007,), (4001, 3)], ids=str)
def test_a_log_determinant_over_events_is_summed(backend, shape):
    x = np.resize(X, shape)
    found = pa.jit(lambda x: bijectors.Exp().forward_log_det_jacobian(x, event_ndims=1))(ops.asarray(x))
    np.testing.assert_allclose(pa.to_numpy(found), x.sum(-1), 1e-5)
    assert found.shape == shape[:-1]


def test_threads_take_equal_parts_of_a_long_last_axis():
    x = np.ones(100_003, np.float32)
    assert ("f32[100003]{0} exponential" in program(bijectors.Softplus().forward, x)) == (core_count() == 1)
    assert "f32[3,100003]{1,0} log" in program(gamma_score, X[:3], X[3:6], np.stack([x] * 3, -1))


def test_curvatures_of_a_shared_parameter_under_vmap():
    x = np.resize(X, 40_009)
    curvatures = jax.vmap(jax.hessian(lambda both: gamma_score(*both, x).mean()))(np.float32([[0.3, 2], [4, 0.5]]))
    expected = [[[-special.polygamma(1, a), 1 / b], [1 / b, -a / b**2]] for a, b in [(0.3, 2), (4, 0.5)]]
    np.testing.assert_allclose(curvatures, expected, 1e-4)


def test_a_point_of_no_weight_adds_nothing_though_its_slope_overflows():
    x = np.append(X, np.float32(1e30))
    slope = jax.jit(jax.grad(lambda scale: jax.nn.logsumexp(score(0.0, scale, x))))(np.float32(1))
    np.testing.assert_allclose(slope, special.softmax(-(X.astype(float) ** 2) / 2) @ (X * X - 1), 1e-4)


@pytest.mark.parametrize("rows", [3, 257, 2100])
def test_a_layer_of_a_flow_has_its_values_at_every_size(rows):
    a, b = np.resize(Z, (rows, 3)), Z[:96].reshape(3, 32)
    expected = np.tanh(a.astype(float) @ b + X[:32])
    np.testing.assert_allclose(jax.jit(lambda *given: dense(*given, bends=True))(a, b, X[:32]), expected, 0, 2e-6)
