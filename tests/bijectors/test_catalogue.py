"""Every bijector against its forward formula in mpmath, and against the Jacobian that differentiation gives."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import probabstract as pa
from probabstract import bijectors as b, ops
from probabstract_conformance.tables.bijectors import ROWS

FORMULAS = {row.name: row for row in ROWS if " " not in row.name and row.name != "AbsoluteValue"}
SCALAR = [name for name, row in FORMULAS.items() if np.shape(row.inputs["x"])[1:] == (1,)]
LIMITS = {"float64": 1e-9, "float32": 1e-4}
SIZES = [1e-9, 1e-4, 0.03, 0.6, 0.999, 2.3, 7.0, 19.0, 55.0]


def test_every_class_has_a_row():
    classes = {name for name, value in vars(b).items() if inspect.isclass(value) and issubclass(value, b.Bijector)} - {
        "Bijector"
    }
    assert len(classes) >= 45
    assert classes == {*FORMULAS, "AbsoluteValue"}


def instance(name):
    row = FORMULAS[name]
    return row.function.build(**{key: value for key, value in row.arrays().items() if key != "x"})


@pytest.mark.parametrize("name", sorted(set(FORMULAS) - {"Inline", "RealNVP", "MaskedAutoregressiveFlow"}))
def test_it_survives_pickling_and_slicing(name):
    bijector, x = instance(name), FORMULAS[name].arrays()["x"]
    assert_allclose(pickle.loads(pickle.dumps(bijector))(x), bijector(x), 0)
    if bijector.batch_shape:
        assert_allclose(bijector[::-1](x), bijector(x)[..., ::-1], 1e-14)
    assert repr(bijector).startswith(type(bijector).__name__ + "(")
    assert len(repr(bijector)) < 300


def exact(row, x, parameters):
    """y and the log-determinant, or None where the formula is not real or is beyond the reach of its differences."""
    try:
        answers = row.oracle(x=np.array([x]), **parameters)
    except (TypeError, ZeroDivisionError, OverflowError):
        return None
    y, log_det = answers["y"].item(), answers["log_det"].item()
    return (y, log_det) if abs(log_det) < 70 and abs(y) < 1e30 else None


@pytest.mark.parametrize("name", SCALAR)
def test_scalar_maps_are_accurate_from_near_zero_to_saturation(name):
    row, checked, domain = FORMULAS[name], 0, instance(name).domain
    batch = {key: value for key, value in row.arrays().items() if key != "x"}
    for member in range(max(map(len, batch.values()), default=1)):
        parameters = {key: values[member] for key, values in batch.items()}
        for x in np.float32([*SIZES, *[-size for size in SIZES]]).astype(float):
            if not np.resize(domain.contains(x), 4)[member] or (truth := exact(row, x, parameters)) is None:
                continue
            for dtype, limit in LIMITS.items():
                with pa.using(dtype=dtype):
                    found = {key: float(value) for key, value in row.function(x=x, **parameters).items()}
                y, log_det, note = *truth, f"{parameters} at {x} in {dtype}"
                eps, slope = np.finfo(dtype).eps, np.exp(truth[1])
                assert_allclose(found["y"], y, limit, 1e-37 + 4 * eps * bool(parameters) * min(slope, 1), err_msg=note)
                assert_allclose(found["log_det"], log_det, limit, 8 * eps, err_msg=note)
                blur = 8 * eps * (abs(y) + bool(parameters) * min(slope, 1)) / slope  # what rounding y does to x
                if blur < 1e-2 * min(abs(x), 1) and abs(y) > 1e-37:
                    assert_allclose(found["x"], x, limit, blur + 4 * eps * ("CDF" in name), err_msg=note)
                checked += 1
    assert checked >= 10


def jacobian(function, x):
    size = function(x).size
    return np.stack([pa.grad(lambda x, i=i: ops.reshape(function(x), -1)[i])(x).ravel() for i in range(size)])


@pytest.mark.parametrize("name", [name for name in FORMULAS if name not in SCALAR])
def test_log_determinants_are_those_of_the_differentiated_map(name):
    row = FORMULAS[name]
    parameters = row.arrays()
    x = parameters.pop("x")[0]
    full = jacobian(lambda x: row.function(x=x, **parameters)["y"], x)
    if name in ("CholeskyOuterProduct", "CorrelationCholesky", "CorrMatrixCholesky"):
        full = full[np.tri(3, k=-(name != "CholeskyOuterProduct"), dtype=bool).ravel()]
    full = full[:-1] if name == "IteratedSigmoidCentered" else full
    full = full[:, full.any(0)]
    expected = np.linalg.slogdet(full.T @ full)[1] / 2
    assert_allclose(row.function(x=x, **parameters)["log_det"], expected, 1e-10, 1e-13)


@pytest.mark.parametrize("name", [name for name in FORMULAS if name not in SCALAR])
def test_leading_axes_are_independent(name):
    row = FORMULAS[name]
    inputs = row.arrays()
    one = row.function(**inputs)
    many = row.function(**{**inputs, "x": np.broadcast_to(inputs["x"], (4, 5, *inputs["x"].shape))})
    for key, value in one.items():
        assert_allclose(many[key], np.broadcast_to(value, (4, 5, *value.shape)), 1e-12, 1e-14, strict=True)


@pytest.mark.parametrize(
    ("build", "rank"),
    [(b.ScaleMatvecDiag, 1), (b.Householder, 1), (b.ScaleMatvecTriL, 2), (b.ScaleMatvec, 2),
     (lambda a: b.ScaleMatvecTriL(a, adjoint=True), 2), (lambda a: b.ScaleMatvec(a, adjoint=True), 2),
     (lambda a: b.ScaleMatvecLU(a, [1, 2, 0]), 2), (lambda a: b.Independent(b.Scale(a), 1), 1),
     (lambda a: b.Blockwise([b.Exp(), b.Scale(a[..., :2])], [1, 2]), 1),
     (lambda a: b.FillScaleTriL(b.Softplus(abs(a[..., :2]))), 1)],
)  # fmt: skip
def test_a_batch_of_vector_maps_is_its_members(build, rank):
    rng = np.random.default_rng(0)
    parameters, x = rng.normal(size=(2, *[3] * rank)), rng.normal(size=(5, 1, 3))
    whole = build(parameters)
    y, log_det = whole.forward_and_log_det(x)
    assert whole.batch_shape == (2,)
    assert_allclose(whole.inverse(y), np.broadcast_to(x, (5, 2, 3)), 1e-9)
    for member in (build(parameters[1]), whole[1], pickle.loads(pickle.dumps(whole[1]))):
        assert_allclose(member.forward(x[:, 0]), y[:, 1], 1e-12)
        assert_allclose(member.forward_log_det_jacobian(x[:, 0]), log_det[:, 1], 1e-12)


@pytest.mark.parametrize("name", SCALAR)
def test_scalar_maps_have_limits_at_the_ends_of_their_domains(name):
    bijector = instance(name)
    ends = np.stack(np.broadcast_arrays(bijector.domain.low, bijector.domain.high, np.zeros(bijector.batch_shape))[:2])
    assert not np.isnan(bijector.forward(ends)).any()


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("temperature", [1e-4, 0.01, 0.2, 1.0, 100.0, 1e8])
def test_softfloor_inverts_at_any_temperature(dtype, temperature):
    softfloor, eps = b.Softfloor(temperature), np.finfo(dtype).eps
    y = np.concatenate([np.linspace(-3, 3, 241), np.random.default_rng(0).uniform(-3, 3, 200)]).astype(dtype)
    x = softfloor.inverse(y)
    assert_allclose(softfloor(x), y, 0, 8 * eps * (1 + 1 / temperature))
    assert (np.diff(x[:241]) > 0).all()


def test_softfloor_keeps_the_relative_accuracy_of_its_lowest_tread():
    softfloor, x = b.Softfloor(0.005), np.linspace(0.01, 0.99, 50)
    assert_allclose(softfloor.inverse(softfloor(x)), x, 1e-12)


def test_soft_clip_is_the_identity_far_from_its_bounds():
    x = np.float32([-0.01, 1e-4, 3.0])
    for clip in (b.SoftClip(-1e4, 1e4), b.SoftClip(low=-1e4), b.SoftClip(high=1e4), b.SoftClip()):
        assert_allclose(clip(x), x, 1e-6)
        assert_allclose(clip.inverse(x), x, 1e-6)


def test_one_sided_soft_clip_is_a_softplus():
    x = np.linspace(-5, 5, 11)
    for clip, expected in [(b.SoftClip(1, None, 2), 1 + 2 * np.logaddexp(0, (x - 1) / 2)),
                           (b.SoftClip(None, 1, 2), 1 - 2 * np.logaddexp(0, (1 - x) / 2))]:  # fmt: skip
        assert_allclose(clip(x), expected, 1e-13)
        assert_allclose(clip.inverse(expected), x, atol=1e-13)


def test_a_power_of_zero_is_a_limit_with_a_slope():
    assert_allclose(b.PowerTransform()(1.5), np.exp(1.5))
    assert_allclose(pa.grad(lambda c: b.PowerTransform(c)(1.5))(0.0), -(1.5**2) / 2 * np.exp(1.5))
    assert_allclose(b.GeneralizedExtremeValueCDF().inverse(0.3), b.GumbelCDF().inverse(0.3))


def test_an_odd_power_takes_negative_numbers():
    assert_allclose(b.Power(3).inverse([-8.0, 27.0]), [-2, 3])
    assert_allclose(b.Power([3, 2])(-2.0), [-8, 4])
    assert np.isnan(b.Power(2).inverse(-4.0))


def test_heavy_tails_invert_where_a_square_would_overflow():
    heavy, x = b.LambertWTail(0.0, 1.0, 1.0), np.float32([-12.0, 7.0, 12.0])
    assert_allclose(heavy.inverse(heavy(x)), x, 1e-6)


def test_the_determinant_of_a_badly_conditioned_matrix():
    left, right = np.linalg.qr(np.random.default_rng(0).normal(size=(2, 4, 4)))[0]
    matrix = left * [1e200, 1e197, 1e194, 1e191] @ right
    assert_allclose(b.ScaleMatvec(matrix).forward_log_det_jacobian(np.ones(4)), 782 * np.log(10), 1e-9)


def test_triangles_are_filled_in_a_spiral():
    x = np.arange(1.0, 7)
    for upper, expected in [(False, [[4, 0, 0], [6, 5, 0], [3, 2, 1]]), (True, [[1, 2, 3], [0, 5, 6], [0, 0, 4]])]:
        assert_allclose(b.FillTriangular(upper)(x), expected)
        assert_allclose(b.FillTriangular(upper).inverse(expected), x)


def test_zero_sum_over_several_axes():
    x = np.random.default_rng(0).normal(size=(5, 2, 3))
    y = b.ZeroSum(2)(x)
    assert_allclose([abs(y.sum(-1)).max(), abs(y.sum(-2)).max()], 0, atol=1e-14)
    assert_allclose((y**2).sum((1, 2)), (x**2).sum((1, 2)))
    assert_allclose(b.ZeroSum(2).inverse(y), x)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: b.Sigmoid(low=1.0), "both low and high"),
        (lambda: b.Sigmoid(2.0, 1.0), "low must be below high"),
        (lambda: b.Scale(0.0), "scale must be finite and not zero"),
        (lambda: b.Softfloor(-1.0), "temperature must be"),
        (lambda: b.Permute([0, 0, 1]), "each of 0 to 2 once"),
        (lambda: b.Permute([1, 0])([1.0, 2.0, 3.0]), "length of 2"),
        (lambda: b.ScaleMatvec([[1.0, 2.0], [2.0, 4.0]]), "invertible"),
        (lambda: b.ScaleMatvecTriL(np.ones((2, 3))), "square"),
        (lambda: b.ScaleMatvecDiag([1.0, 2.0])([1.0]), "vectors of length 2"),
        (lambda: b.ScaleMatvecLU(np.eye(2), [1, 1]), "permutation"),
        (lambda: b.FillTriangular()(np.ones(4)), "triangular number"),
        (lambda: b.Reshape([2, 2])(np.ones(5)), "fill the shape"),
        (lambda: b.Blockwise([b.Exp(), b.Exp()], [1, 2])(np.ones(4)), "vectors of length 3"),
        (lambda: b.Ascending()(1.0), "event shape"),
        (lambda: b.Ascending().forward_log_det_jacobian([1.0, 2.0], 0), "event_ndims must be from 1"),
        (lambda: b.RationalQuadraticSpline([1.0, 1.0], [1.0, 2.0], [1.0]), "same sum"),
        (lambda: b.RationalQuadraticSpline([1.0, 1.0], [1.0, 1.0], [1.0, 1.0]), "K - 1 knot_slopes"),
        (lambda: b.RealNVP(2, shift_and_log_scale_fn=print)([1.0, 2.0]), "longer than the 2"),
        (lambda: b.MaskedAutoregressiveFlow(), "exactly one of"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_the_ends_of_a_distribution_function_do_not_move_with_its_parameters():
    shapes, ends = np.array([0.5, 1.0, 3.0]), np.array([[0.0], [1.0]])
    for moved in [
        lambda a: b.KumaraswamyCDF(a, a).forward(ends),
        lambda a: b.KumaraswamyCDF(a, a).inverse(ends),
        lambda a: b.WeibullCDF(a, a).forward(0.0),
    ]:
        np.testing.assert_array_equal(pa.grad(lambda a, moved=moved: pa.ops.sum(moved(a)))(shapes), 0)
    slopes = pa.grad(lambda x: pa.ops.sum(b.KumaraswamyCDF([1.0, 2.0], [3.0, 1.0]).forward(x)))(np.array([0.0, 1.0]))
    np.testing.assert_allclose(slopes, [3, 2])
    assert (
        b.RayleighCDF().inverse_log_det_jacobian(1.0) == b.GompertzCDF(1.0, 1.0).inverse_log_det_jacobian(1.0) == np.inf
    )
