from typing import NamedTuple

import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions, ops


class Pair(NamedTuple):
    first: object
    second: object


def test_gradients_have_the_shape_of_the_tree(backend):
    def loss(tree, x):
        return ops.sum(tree["pair"].first * x) + tree["pair"].second ** 2 + tree["normal"].log_prob(1.0)

    tree = {"pair": Pair([1.0, 2.0], 3), "unused": np.ones(2), "normal": distributions.Normal(0, 2), "none": None}
    value, gradient = pa.jit(pa.value_and_grad(loss))(tree, np.array([5.0, 7.0]))
    assert float(value) == pytest.approx(28 - 0.125 - np.log(2 * np.sqrt(2 * np.pi)))
    found = [*gradient["pair"], gradient["unused"], gradient["normal"].loc, gradient["normal"].scale]
    assert [pa.to_numpy(x).tolist() for x in found] == [[5, 7], 6, [0, 0], 0.25, -0.375]
    assert {pa.backend_of(x) for x in found} == {backend}


def test_argnums_and_further_results(backend):
    (da, db), further = pa.grad(lambda a, b: (a * a * b, {"twice": 2 * a, "label": "x"}), (0, 1), has_aux=True)(
        3.0, 2.0
    )
    assert (float(da), float(db), float(further["twice"]), further["label"]) == (12, 9, 6, "x")


def test_gradients_nest_and_pass_through_jit(backend):
    assert float(pa.grad(lambda a: pa.grad(lambda b: a * b * b)(3.0))(2.0)) == 6
    assert float(pa.grad(pa.jit(lambda x: ops.softplus(x)))(0.0)) == 0.5
    assert float(pa.grad(lambda x: 1.0)(2.0)) == 0


def test_a_gradient_needs_one_number(backend):
    with pytest.raises(ValueError, match=r"one number, and this returned the shape \(2,\)"):
        pa.grad(ops.exp)([1.0, 2.0])


def test_jit_keeps_constants_and_follows_the_settings(backend):
    draw = pa.jit(lambda count, seed: distributions.Normal(0, 1).sample(count, seed=seed))
    assert (tuple(draw(3, 0).shape), ops.dtype_of(draw(3, 0))) == ((3,), "float64")
    assert not np.array_equal(pa.to_numpy(draw(3, 0)), pa.to_numpy(draw(3, 1)))
    with pa.using(dtype="float32"):
        assert ops.dtype_of(draw(3, 0)) == "float32"


@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
def test_jit_traces_once_for_each_shape(backend):
    traced = []
    function = pa.jit(lambda x: (traced.append(1), x + 1, x.shape[0])[1:])
    assert [function(np.full(length, value))[1] for length, value in [(2, 1.0), (3, 1.0), (2, 5.0)]] == [2, 3, 2]
    assert len(traced) == 2


def test_scan_with_a_length_and_with_no_steps(backend):
    last, powers = ops.scan(lambda state, _: (2 * state, {"power": state}), 1, length=3)
    assert (int(last), pa.to_numpy(powers["power"]).tolist()) == (8, [1, 2, 4])
    last, emitted = ops.scan(lambda state, x: (state + x, x), np.ones(2), np.ones((0, 2)))
    assert (pa.to_numpy(last).tolist(), tuple(emitted.shape)) == ([1, 1], (0, 2))


def test_a_scalar_that_is_also_indexed_has_its_gradient():
    def function(x):
        return ops.sum((x[..., None] * 2 + x) * x + x * 3)

    assert pa.grad(function)(2.0) == 15
    assert pa.grad(pa.grad(function))(2.0) == 6


def test_a_long_compiled_sum_of_products_is_right(backend):
    rng = np.random.default_rng(0)
    weights, x = rng.normal(size=(2, 3)).astype("float32"), rng.normal(size=(20_000, 2, 3)).astype("float32")
    found = pa.jit(lambda weights, x: ops.vecdot(weights, x) * weights[:, 0])(weights, x)
    np.testing.assert_allclose(pa.to_numpy(found), (weights * x).sum(-1) * weights[:, 0], atol=1e-5)
    slopes = pa.jit(pa.grad(lambda s, weights, x: ops.sum((s * weights[:, 0])[..., None] * (weights * x))))
    np.testing.assert_allclose(pa.to_numpy(slopes(np.ones_like(x[..., 0]), weights, x)), pa.to_numpy(found), atol=1e-5)


def test_a_fused_routine_inside_another_passes_on_its_gradient(backend):
    @ops.routine(fused=True)
    def inner_cube(x):
        return x * x * x

    @ops.routine(fused=True)
    def cube_plus_self(x):
        return inner_cube(x) + x

    assert pa.to_numpy(pa.grad(cube_plus_self)(2.0)) == 13
    assert pa.to_numpy(pa.grad(pa.grad(cube_plus_self))(2.0)) == 12


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_angles_and_roots_of_long_compiled_arrays(backend, dtype):
    generator = np.random.default_rng(0)
    ends = np.array(np.meshgrid(*[[0.0, -0.0, 1.0, -1.0, np.inf, -np.inf, np.nan]] * 2)).reshape(2, -1)
    sizes = 10 ** (generator.uniform(-1, 1, (2, 10_000)) * np.repeat([1, 9], 5000))
    y, x = np.concatenate([sizes * generator.choice([-1, 1], sizes.shape), ends], -1).astype(dtype)

    def values(y, x):
        return ops.atan(x), ops.atan2(y, x), ops.divide(1, ops.sqrt(ops.abs(x)))

    def slopes(y, x):
        return pa.grad(lambda y, x: ops.sum(ops.stack(values(y, x))), (0, 1))(y, x)

    with pa.using(dtype=dtype), np.errstate(all="ignore"):
        found, (in_y, in_x) = pa.jit(values)(y, x), pa.jit(slopes)(y, x)
        y, x, close = y.astype(float), x.astype(float), 8 * np.finfo(dtype).eps
        for ours, expected in zip(found, [np.arctan(x), np.arctan2(y, x), abs(x) ** -0.5], strict=True):
            np.testing.assert_allclose(pa.to_numpy(ours), expected, close)
        terms = np.array([1 / (1 + x * x), -y / (x * x + y * y), -0.5 * abs(x) ** -0.5 / x])[:, :10_000]
        assert np.all(abs(pa.to_numpy(in_x)[:10_000] - terms.sum(0)) <= close * abs(terms).sum(0))
        np.testing.assert_allclose(pa.to_numpy(in_y)[:10_000], (x / (x * x + y * y))[:10_000], close)


@pytest.mark.parametrize("transpose", [False, True])
def test_many_small_compiled_triangular_systems(backend, transpose):
    generator = np.random.default_rng(0)
    matrices, b = generator.uniform(1, 2, (1000, 3, 3)), generator.normal(size=(1000, 3, 2))
    found = pa.jit(lambda a, b: ops.solve_triangular(a, b, transpose=transpose))(matrices, b)
    lower = np.tril(matrices)
    expected = np.linalg.solve(lower.swapaxes(1, 2) if transpose else lower, b)
    np.testing.assert_allclose(pa.to_numpy(found), expected, 0, 1e-13)


def test_logarithms_of_long_compiled_arrays(backend):
    generator = np.random.default_rng(0)
    sizes = np.concatenate([10 ** generator.uniform(-300, 300, 2000), 10 ** generator.uniform(-16, 0, 2000)])
    x = np.concatenate([sizes, -sizes, 1 + sizes, 1 - sizes, sizes - 1, [0, -1, np.inf, np.nan]])
    found = pa.jit(lambda x: (ops.log(x), ops.log1p(x), pa.grad(lambda x: ops.sum(ops.log1p(ops.log(x))))(x)))(x)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(pa.to_numpy(found[0]), np.log(x), 1e-15)
        np.testing.assert_allclose(pa.to_numpy(found[1]), np.log1p(x), 1e-13)
        np.testing.assert_allclose(pa.to_numpy(found[2])[x > 1], (1 / x / (1 + np.log(x)))[x > 1], 1e-13)
        np.testing.assert_allclose(pa.to_numpy(pa.jit(ops.asinh)(x)), np.arcsinh(x), 1e-13)


@pytest.mark.parametrize(("function", "sign"), [(ops.softplus, 1), (ops.log_sigmoid, -1)])
def test_a_curvature_keeps_its_digits_in_both_tails(backend, function, sign):
    x = np.array([-45.0, -30.0, 0.0, 12.0, 30.0, 45.0])
    slopes = pa.grad(lambda x: ops.sum(function(x)))
    curvatures = pa.grad(lambda x: ops.sum(slopes(x)))(x)
    np.testing.assert_allclose(pa.to_numpy(curvatures), sign / (2 * np.cosh(x / 2)) ** 2, 1e-12)


def test_a_compiled_function_follows_each_change_of_its_arguments(backend):
    doubled = pa.jit(lambda pair, scale: (pair[0] * scale, pair[1]))
    for dtype in ["float32", "float64", "float32"] * 2:
        x = ops.asarray([1.0, 2.0], dtype=dtype)
        for scale in (2.0, 3.0, 3):
            found, counts = doubled((x, ops.asarray([1, 2], dtype="int32")), scale)
            assert (ops.dtype_of(found), ops.dtype_of(counts)) == (dtype, "int32")
            assert pa.to_numpy(found).tolist() == [scale, 2 * scale]
