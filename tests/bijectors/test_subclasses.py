"""Users' own bijectors, composition, and flows with the user's own functions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import probabstract as pa
from probabstract import bijectors as b, distributions, ops
from probabstract.parameters import Parameterized, constraints, parameter
from probabstract.runtime import trees

NORMAL = distributions.Normal(0, 1)


class Logistic(b.Bijector):
    def __init__(self, validate_args=False, name="logistic"):
        super().__init__(validate_args=validate_args, forward_min_event_ndims=0, name=name)

    def _forward(self, x):
        return ops.sigmoid(x)

    def _inverse(self, y):
        return ops.log(y) - ops.log(1 - y)

    def _inverse_log_det_jacobian(self, y):
        return -ops.log(y) - ops.log(1 - y)


class LogisticWithBoth(Logistic):
    def _forward_log_det_jacobian(self, x):
        return -self.inverse_log_det_jacobian(self._forward(x))

    @classmethod
    def _is_increasing(cls):
        return True


class Cube(b.Bijector):
    def __init__(self, a, c):
        self.a, self.c = ops.asarray(a, dtype=float), ops.asarray(c, dtype=float)
        super().__init__(forward_min_event_ndims=0, parameters=dict(locals()))

    def _forward(self, x):
        return (self.a * x + self.c) ** 3

    def _inverse(self, y):
        return (ops.sign(y) * ops.abs(y) ** (1 / 3) - self.c) / self.a

    def _forward_log_det_jacobian(self, x):
        return ops.log(3 * ops.abs(self.a)) + 2 * ops.log(ops.abs(self.a * x + self.c))


@pytest.mark.parametrize("bijector", [Logistic(), LogisticWithBoth()])
def test_either_log_determinant_gives_the_other(bijector):
    x = np.array([-2.0, 0.5])
    slope = stats.logistic.logpdf(x)
    assert_allclose(bijector.forward_log_det_jacobian(x, event_ndims=0), slope)
    assert_allclose(bijector.inverse_log_det_jacobian(special.expit(x), event_ndims=1), -slope.sum())
    assert_allclose(bijector(NORMAL).cdf([-1, 0.3, 2]), [0, stats.norm.cdf(special.logit(0.3)), 1])


def test_plain_attributes_are_a_batch_and_integers_are_floats(backend):
    cube, x = Cube([1, -2], [-1, 0.4]), ops.asarray([[1, 2], [3, 4]])
    assert cube.batch_shape == (2,)
    assert_allclose(pa.to_numpy(cube.inverse(cube(x))), [[1, 2], [3, 4]], 1e-12)
    assert_allclose(pa.to_numpy(cube[1].inverse_log_det_jacobian(8)), -np.log(24), 1e-12)


def test_the_direction_of_a_subclass_is_found():
    expected = [stats.norm.cdf(3), stats.norm.sf(-0.8)]
    assert_allclose(Cube([1, -2], [-1, 0.4])(NORMAL).cdf(8.0), expected)


@pytest.mark.parametrize(
    ("bijector", "outside"),
    [
        (Logistic(), [-1.0, 2.0]),
        (b.Chain([b.Shift(1.0), b.Scale(-2.0), Logistic()]), [-3.0, 2.0]),
        (b.Invert(b.Inline(ops.log, ops.exp, lambda y: y)), [-3.0]),
        (
            b.Inline(lambda x: x / (1 + abs(x)), lambda y: y / (1 - abs(y)), lambda y: -2 * ops.log(abs(1 - abs(y)))),
            [2],
        ),
    ],
)
def test_nothing_maps_outside_the_image(bijector, outside):
    def log_prob(loc, y):
        return bijector(distributions.Normal(loc, 1.0)).log_prob(y)

    assert (log_prob(0.0, outside) == -np.inf).all()
    assert np.isnan(log_prob(0.0, np.nan))
    inner = pa.grad(log_prob)(0.2, 0.5)
    assert_allclose(pa.grad(lambda loc: log_prob(loc, [0.5, *outside])[0])(0.2), inner)


def test_a_vector_subclass_is_impossible_where_its_inverse_is_nan():
    exp = b.Inline(ops.exp, ops.log, lambda y: -ops.sum(ops.log(y), -1), forward_min_event_ndims=1)
    log_probs = exp(distributions.MultivariateNormalDiag([0.0, 0.0])).log_prob([[1.0, 2.0], [1.0, -2.0], [1, np.nan]])
    assert_allclose(log_probs, [stats.lognorm(1).logpdf([1, 2]).sum(), -np.inf, np.nan])


def test_a_missing_method_is_named():
    with pytest.raises(NotImplementedError, match="neither _forward_log_det_jacobian"):
        b.Inline(ops.exp, ops.log).inverse_log_det_jacobian(1.0)
    with pytest.raises(NotImplementedError, match="does not define _inverse"):
        b.Inline(ops.exp).inverse(1.0)


def test_chains_run_from_right_to_left():
    assert b.Chain([b.Shift(1), b.Scale(2)])(3) == b.Shift(1)(b.Scale(2))(3) == 7
    assert b.Chain([])(3) == b.Chain()(3) == 3
    assert_allclose(b.Chain([]).forward_log_det_jacobian([1, 2]), [0, 0], strict=False)


def test_a_chain_follows_changes_of_rank():
    chain = b.Chain([b.Scale([2.0, 3.0]), b.Reshape([2, 2]), b.IteratedSigmoidCentered(), b.Shift(1.0)])
    assert (chain.forward_min_event_ndims, chain.inverse_min_event_ndims, chain.batch_shape) == (1, 2, ())
    assert (chain.forward_event_shape([3]), chain.inverse_event_shape([5, 2, 2])) == ((2, 2), (5, 3))
    log_det = chain.forward_log_det_jacobian(-np.ones((5, 3)), event_ndims=2)
    assert_allclose(log_det, 5 * (4 * np.log(0.25) + 2 * np.log(6)))


def test_absolute_value_has_two_inverses():
    assert b.AbsoluteValue().inverse(2.0) == (-2, 2)
    assert b.AbsoluteValue().inverse_log_det_jacobian(2.0) == (0, 0)
    for wrapped in (b.Chain([b.AbsoluteValue(), b.Exp()]).inverse, b.Invert(b.AbsoluteValue()).forward):
        with pytest.raises(NotImplementedError, match="AbsoluteValue maps several points to one"):
            wrapped(1.0)


class Layer(Parameterized):
    weight = parameter(constraints.real_matrix, batched=False)

    def __call__(self, x, count=None):
        return ops.matvec(ops.tril(self.weight, -(count is None)), x), ops.tanh(
            ops.matvec(ops.tril(self.weight, -1), x)
        )


@pytest.mark.parametrize("flow", [b.MaskedAutoregressiveFlow, lambda layer: b.RealNVP(2, None, layer)])
def test_the_weights_of_a_flows_function_are_its_parameters(flow):
    size = 4 if flow is b.MaskedAutoregressiveFlow else 2
    weight, y = np.full((size, size), 0.3), np.array([0.5, -1.0, 2.0, 0.1])
    base = distributions.MultivariateNormalDiag(np.zeros(4))
    (by_tree,) = trees.flatten(pa.grad(lambda bijector: bijector(base).log_prob(y))(flow(Layer(weight))))[0]
    by_closure = pa.grad(lambda weight: flow(lambda *given: Layer(weight)(*given))(base).log_prob(y))(weight)
    assert_allclose(by_tree, by_closure)
    assert by_tree.any()
    assert flow(Layer(weight)).to(dtype="float32")(y.astype("float32")).dtype == "float32"


@pytest.mark.parametrize(
    "flow",
    [
        b.RealNVP(fraction_masked=-0.4, bijector_fn=lambda kept, count: b.SinhArcsinh(kept[..., :1], 1.5)),
        b.RealNVP(1, None, lambda kept, count: (ops.sin(kept), None), is_constant_jacobian=True),
        b.MaskedAutoregressiveFlow(bijector_fn=lambda y: b.SinhArcsinh(ops.sin(ops.cumulative_sum(y, -1) - y))),
        b.MaskedAutoregressiveFlow(
            lambda y: ops.stack([ops.cumulative_sum(y, -1) - y, 0 * y + 1], -1), unroll_loop=True
        ),
    ],
)
def test_flows_score_their_own_draws(flow):
    distribution = flow(distributions.MultivariateNormalDiag(np.zeros(5)))
    draws, log_probs = distribution.sample_and_log_prob(7, seed=0)
    assert_allclose(distribution.log_prob(draws), log_probs, 1e-9)
    with pytest.raises(NotImplementedError, match="no mean"):
        distribution.mean()


def test_a_flow_that_holds_no_arrays_follows_each_argument(backend):
    layer = b.RealNVP(1, shift_and_log_scale_fn=lambda kept, _: (kept, 2 * kept))
    flow, x = b.Chain([b.Invert(layer), layer, layer]), np.array([0.25, 3.0])
    for dtype in ("float32", "float64"):
        y, log_det = flow.forward_and_log_det(ops.asarray(x, dtype=dtype))
        assert (pa.backend_of(y), ops.dtype_of(y), ops.dtype_of(log_det)) == (backend, dtype, dtype)
        np.testing.assert_allclose([*pa.to_numpy(y), float(log_det)], [0.25, 3 * np.exp(0.5) + 0.25, 0.5], 1e-6)
