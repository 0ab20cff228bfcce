import numpy as np
import pandas as pd
import pytest
from autograd import jacobian
from scipy import stats

import probabstract as pa
from probabstract import bijectors, distributions, ops
from probabstract.bijectors import Conditioner
from probabstract.bijectors.conditioners import dense
from probabstract.runtime import trees


def flows(bins):
    role = "bijector_fn" if bins else "shift_and_log_scale_fn"
    coupling = bijectors.RealNVP(1, **{role: Conditioner.coupling(1, 2, (8,), bins=bins)})
    return [coupling, bijectors.MaskedAutoregressiveFlow(**{role: Conditioner.autoregressive(3, (8, 8), bins=bins)})]


@pytest.mark.parametrize("flow", [*flows(None), *flows(4)])
def test_a_flow_starts_as_the_identity_and_stays_triangular(flow):
    generator, x = np.random.default_rng(0), np.array([0.3, -1.0, 2.0])
    np.testing.assert_allclose(flow.forward(x), x)
    flow = trees.map_leaves(lambda leaf: generator.normal(0, 0.5, leaf.shape), flow)
    (y, log_det), slopes = flow.forward_and_log_det(x), jacobian(flow.forward)(x)
    np.testing.assert_allclose(flow.inverse(y), x)
    assert not np.triu(slopes, 1).any() and slopes[2, 0] and log_det == pytest.approx(np.linalg.slogdet(slopes)[1])


@pytest.mark.parametrize("backend", ["torch", "tfp"], indirect=True)
def test_a_flow_follows_the_updates_of_a_framework(backend):
    network = Conditioner.autoregressive(2, (4,)).with_variables()
    flow = bijectors.MaskedAutoregressiveFlow(network)(distributions.MultivariateNormalDiag([0.0, 0.0]))
    before, variables = float(pa.to_numpy(flow.log_prob([3.0, 1.0]))), network.trainable_variables
    if backend == "torch":
        flow.log_prob([3.0, 1.0]).backward()
        pytest.importorskip("torch").optim.SGD(variables, 0.01, maximize=True).step()
    else:
        with pytest.importorskip("tensorflow").GradientTape() as tape:
            log_prob = flow.log_prob([3.0, 1.0])
        for variable, slope in zip(variables, tape.gradient(log_prob, variables), strict=True):
            variable.assign_add(0.01 * slope)
    assert pa.to_numpy(flow.log_prob([3.0, 1.0])) > before + 0.3


def test_a_flow_beats_a_gaussian_on_held_out_eruptions(shared):
    rows = pd.read_csv(shared / "data" / "faithful.csv").to_numpy()
    train, test = ((part - rows[::2].mean(0)) / rows[::2].std(0) for part in (rows[::2], rows[1::2]))
    flow = bijectors.MaskedAutoregressiveFlow(bijector_fn=Conditioner.autoregressive(2, (2,), bins=4, bound=3.0))
    start = flow(distributions.MultivariateNormalDiag([0.0, 0.0], [1.0, 1.0]))
    fitted = pa.infer.fit(start, train, max_iterations=25).distribution
    gaussian = stats.multivariate_normal(train.mean(0), np.cov(train.T))
    assert fitted.log_prob(test).mean() > gaussian.logpdf(test).mean() + 0.2


@pytest.mark.parametrize("backend", ["torch", "jax"], indirect=True)
@pytest.mark.parametrize("bins", [None, 4])
def test_a_large_batch_has_the_values_and_gradients_of_numpy(backend, bins):
    def loss(flow, x):
        y, log_det = flow.inverse_and_log_det(x)
        return ops.mean(ops.sum(y * y, -1) - log_det)

    generator, role = np.random.default_rng(0), "bijector_fn" if bins else "shift_and_log_scale_fn"
    flow = bijectors.MaskedAutoregressiveFlow(**{role: Conditioner.autoregressive(3, (32, 40), bins=bins)})
    flow = trees.map_leaves(lambda leaf: generator.normal(0, 0.2, leaf.shape), flow)
    x = generator.normal(size=(3, 2400, 3))
    with pa.using(backend="numpy"):
        expected = trees.flatten(pa.value_and_grad(loss)(flow, x))[0]
    for ours, theirs in zip(trees.flatten(pa.jit(pa.value_and_grad(loss))(flow, x))[0], expected, strict=True):
        np.testing.assert_allclose(pa.to_numpy(ours), theirs, 1e-9, 1e-12)


@pytest.mark.parametrize("backend", ["torch", "jax"], indirect=True)
def test_a_wide_layer_has_the_tanh_and_slope_of_single_precision(backend):
    def total(z):
        units = dense(z, ops.ones((1, 1), like=z), ops.zeros(1, like=z), bends=True)
        return ops.sum(units), units

    z = np.float32([-np.inf, *np.linspace(-12, 12, 2**16), 1e30])[:, None]
    (_, units), slopes = pa.jit(pa.value_and_grad(total, has_aux=True))(z)
    np.testing.assert_allclose(pa.to_numpy(units), np.tanh(z, dtype=float), 0, 4e-7)
    np.testing.assert_allclose(pa.to_numpy(slopes), 1 - np.tanh(z, dtype=float) ** 2, 0, 8e-7)


@pytest.mark.parametrize("backend", ["jax"], indirect=True)
@pytest.mark.parametrize("shape", [(2, 3), (3, 2)])
def test_a_layer_has_the_second_derivatives_of_its_formula(backend, shape):
    def hessian(layer):
        return jax.jit(jax.hessian(lambda b: (layer(a, b, b[0], bends=True) ** 2).sum()))(b)

    jax, generator = pytest.importorskip("jax"), np.random.default_rng(0)
    a, b = generator.normal(size=(5, shape[0])), generator.normal(size=shape)
    np.testing.assert_allclose(hessian(dense), hessian(lambda a, b, c, bends: jax.numpy.tanh(a @ b + c)), 1e-9, 1e-12)


@pytest.mark.parametrize("backend", ["tfp", "jax"], indirect=True)
def test_compiled_sums_of_many_short_rows_have_two_derivatives(backend):
    slope = pa.grad(lambda x: ops.sum(ops.sum(x, -1) ** 3))
    x = np.random.default_rng(0).normal(size=(3000, 3))
    curvature = pa.jit(pa.grad(lambda x: ops.sum(slope(x))))(x)
    np.testing.assert_allclose(pa.to_numpy(curvature), np.repeat(18 * x.sum(-1, keepdims=True), 3, -1), 1e-9, 1e-12)


@pytest.mark.parametrize("backend", ["torch"], indirect=True)
@pytest.mark.parametrize("method", ["forward_and_log_det", "inverse_and_log_det"])
@pytest.mark.parametrize(("batch", "bins"), [((), 1), ((0, 1), 3), ((1,), 3), ((5, 9), 8)])
@pytest.mark.parametrize("is_free", [True, False])
def test_the_loops_of_a_spline_agree_with_its_formula(backend, method, batch, bins, is_free):
    def given(numbers):
        widths, heights = (4 * ops.softmax(numbers[..., first : first + bins], -1) for first in (0, bins))
        return bijectors.RationalQuadraticSpline(widths, heights, ops.exp(numbers[..., 2 * bins :]), -2.0)

    def results(numbers, value):
        return getattr(bijectors.FreeSpline(numbers, 2.0) if is_free else given(numbers), method)(value)

    def loss(numbers, value):
        moved, log_det = results(numbers, value)
        return ops.sum(ops.tanh(moved) + log_det)

    def curvature(numbers, value):
        return ops.sum(ops.square(pa.grad(loss)(numbers, value)))

    numbers = np.random.default_rng(0).normal(0, 3, (*batch, 3 * bins - 1))
    values = np.array([-np.inf, -2.5, -1.999, -0.4, 0.01, 1.3, 1.999, 7.0, 1e300]) if batch else np.array(0.7)
    spoilt = np.where(np.arange(3 * bins - 1) == 0, np.nan, numbers)
    calls = [(results, numbers, values), (results, numbers, np.nan * values), *[(results, spoilt, values)] * is_free]
    calls += [(one, numbers, values) for one in (pa.grad(loss), pa.grad(loss, 1), pa.grad(curvature))]
    calls += [(lambda *given: pa.value_and_grad(loss)(*given)[0], numbers, one) for one in (values, np.nan * values)]
    for function, *arguments in calls:
        with pa.using(backend="numpy"):
            expected = function(*arguments)
        np.testing.assert_allclose(pa.to_numpy(ops.asarray(function(*arguments))), expected, 1e-9, 1e-10)


@pytest.mark.parametrize(("count", "bound"), [(6, 4.0), (5, 0.0)])
def test_a_free_spline_refuses_what_makes_no_bins(count, bound):
    with pytest.raises(ValueError, match="FreeSpline"):
        bijectors.FreeSpline(np.zeros(count), bound)


@pytest.mark.parametrize("backend", ["torch"], indirect=True)
def test_autocast_leaves_a_spline_in_single_precision(backend):
    torch = pytest.importorskip("torch")
    x = torch.linspace(-3, 3, 90_000).reshape(-1, 3)
    with torch.autocast("cpu"):
        torch.testing.assert_close(flows(7)[0].forward(x), x)


def test_a_spline_spreads_a_nan_from_its_network():
    y, log_det = flows(4)[0].forward_and_log_det([np.nan, 0.5, 9.0])
    assert np.isnan(y).all() and np.isnan(log_det)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (Conditioner.coupling(1, 1), "takes 1 entries and steers 1, not 2 and 1"),
        (Conditioner.coupling(2, 4), "takes 2 entries and steers 4, not 2 and 1"),
        (Conditioner.coupling(2, 1, bins=4), "must be passed as bijector_fn"),
        (lambda kept, count: (kept, None), "a function for the 1 entries that it moves"),
    ],
)
def test_a_network_that_does_not_fit_its_flow_is_named(function, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bijectors.RealNVP(2, shift_and_log_scale_fn=function).forward(np.ones((4, 3)))
