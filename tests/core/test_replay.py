"""Recordings must give what the formulas give, whatever was called before."""

import gc
import multiprocessing
import tracemalloc

import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import bijectors, distributions as d, ops
from probabstract.families import divergence
from probabstract.parameters import methods
from probabstract.runtime.settings import step_by_step
from probabstract_conformance.rows import Instance, all_rows
from probabstract_numpy import long_arrays, pointwise, programs, threads

BATCHES = {
    row.name: row.function(**row.arrays()) for rows in all_rows().values() for row in rows if isinstance(row, Instance)
}
SCALARS = {
    name: one
    for name, one in BATCHES.items()
    if isinstance(one, d.Distribution) and one._cost == "elements" and not one.event_shape and len(one.batch_shape) == 1
}


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(pointwise, "BLOCK", 100)
    monkeypatch.setattr(threads, "available", lambda: 3)


def both_ways(call):
    with step_by_step():
        expected = call()
    return call(), expected


@pytest.mark.parametrize("name", SCALARS)
def test_blocks_give_the_draws_and_densities_of_one_pass(name, small_blocks):
    batch = SCALARS[name]
    members = batch[np.random.default_rng(0).integers(batch.batch_shape[0], size=450)]
    for family, shape in [(batch, (151,)), (batch[0], (7, 61)), (members, ())]:
        draws, expected = both_ways(lambda family=family, shape=shape: family.sample(shape, seed=3))
        np.testing.assert_allclose(draws, expected, 1e-10)
        np.testing.assert_allclose(*both_ways(lambda family=family, x=expected: family.log_prob(x)), 1e-10, 1e-12)


@pytest.mark.parametrize("dtype, tolerance", [("float32", 2e-5), ("float64", 1e-12)])
def test_long_arrays_against_scipy(backend, dtype, tolerance):
    generator = np.random.default_rng(0)
    a, x = generator.uniform(0.1, 11, (2, 140_000)).astype(dtype)
    x[::1001] = -1
    a64, x64 = a.astype(float), x.astype(float)
    with pa.using(dtype=dtype):
        found = [d.Gamma(ops.asarray(a), 1.5).log_prob(x), d.Normal(ops.asarray(a), 2.0).cdf(x), pa.special.digamma(a)]
    expected = [stats.gamma.logpdf(x64, a64, scale=1 / 1.5), stats.norm.cdf(x64, a64, 2), special.digamma(a64)]
    for ours, theirs in zip(found, expected, strict=True):
        assert (pa.backend_of(ours), ops.dtype_of(ours)) == (backend, dtype)
        np.testing.assert_allclose(pa.to_numpy(ours), theirs, tolerance, tolerance)


def test_a_result_does_not_depend_on_earlier_calls():
    generator = np.random.default_rng(1)
    edges = [0.0, 1e-300, 0.3, 1.0, 2.5, 40.0, 3e6, np.inf, -1.0, np.nan]
    cases = [(generator.choice(edges[2:7], 2), generator.choice(edges, 2)) for _ in range(60)]
    for build in (
        lambda a: d.Gamma(a, 2.0),
        d.Poisson,
        lambda a: d.Categorical(logits=a),
        lambda a: d.Beta(a, a[::-1]),
    ):
        for a, x in cases * 2:
            np.testing.assert_array_equal(*both_ways(lambda a=a, x=x, build=build: build(a).log_prob(x)))


def test_a_parameter_changed_in_place_is_checked_again():
    scale = np.ones(3)
    normal = d.Normal(0.0, scale)
    assert normal.log_prob(0.0) == pytest.approx(stats.norm.logpdf(0))
    scale[1] = -2
    with pytest.raises(ValueError, match=r"scale must be .* got -2.0 at index \(1,\)"):
        normal.log_prob(0.0)
    scale[1] = 2
    assert normal.log_prob(0.0) == pytest.approx(stats.norm.logpdf(0, 0, scale))


def test_results_share_no_memory_with_arguments_or_later_results():
    rate = np.array([1.0, 2.0])
    for call in (d.Poisson(rate).mean, d.Cauchy(0.0, 1.0).variance, lambda: bijectors.Identity().forward(rate)):
        before = np.array(call())
        np.asarray(call())[...] = 7
        np.testing.assert_array_equal(call(), before)


def test_second_derivatives(backend):
    def slope(a):
        return pa.grad(lambda a: ops.sum(d.Gamma(a, 2.0).log_prob([0.5, 3.0])))(a)

    assert float(slope(2.5)) == pytest.approx(np.log(6) - 2 * special.digamma(2.5))
    assert float(pa.grad(slope)(2.5)) == pytest.approx(-2 * special.polygamma(1, 2.5))


def test_gradients_of_blocks_sum_over_what_was_broadcast(small_blocks):
    x = np.random.default_rng(0).normal(size=(300, 2))
    loc, scale = np.array([0.5, -1.0]), 2.0
    found = pa.grad(lambda p: ops.sum(d.Normal(*p).log_prob(x)))((loc, scale))
    np.testing.assert_allclose(found[0], ((x - loc) / scale**2).sum(0))
    np.testing.assert_allclose(found[1], ((x - loc) ** 2 / scale**3 - 1 / scale).sum())


@pytest.mark.parametrize("shapes", [((3, 1), (401,)), ((2, 1, 3), (401, 1)), ((2, 401), (401,))])
def test_a_few_long_rows_are_cut_along_their_length(shapes, small_blocks):
    loc, x = (np.random.default_rng(0).normal(size=shape) for shape in shapes)
    np.testing.assert_allclose(d.Cauchy(loc, 2.0).log_prob(x), stats.cauchy.logpdf(x, loc, 2))


def test_the_slopes_of_one_result_do_not_touch_those_of_another(backend):
    def part(x, which):
        return ops.sum(bijectors.Log().forward_and_log_det(x)[which] * ops.asarray([1.0, 2.0]))

    def power(x):
        return ops.sum(bijectors.Square().forward_and_log_det(x)[0])  # whose log-determinant has a pole at 0

    for _ in range(3):
        np.testing.assert_allclose(pa.to_numpy(pa.grad(part)([2.0, 8.0], 0)), [0.5, 0.25])
        np.testing.assert_allclose(pa.to_numpy(pa.grad(part)([2.0, 8.0], 1)), [-0.5, -0.25])
        np.testing.assert_allclose(pa.to_numpy(pa.grad(power)([0.0, 3.0])), [0, 6])


def test_a_settled_call_is_still_checked_and_may_take_another_path(monkeypatch):
    monkeypatch.setattr(programs, "REPAYS_COMPILING", 0)
    methods.forget()
    rate, x = np.array([1.0, 2.0, 3.0]), np.array([0.5, 1.0, 4.0])
    family = d.Exponential(rate)
    for values in [*[x] * 15, x - 0.7, x[::-1], x.astype(np.float32), np.stack([x, -x]), x]:
        np.testing.assert_allclose(family.log_prob(values), stats.expon.logpdf(values, scale=1 / rate), 1e-12)
    rate[2] = 0
    with pytest.raises(ValueError, match="rate must be"):
        family.log_prob(x)


def test_torch_tensors_may_be_overwritten_before_the_backward_pass():
    torch = pytest.importorskip("torch")
    loc, x = torch.zeros(2, requires_grad=True), torch.tensor([1.0, -3.0])
    scores = d.Normal(loc, 1.0).log_prob(x)
    scores += 1
    x.zero_()
    scores.sum().backward()
    assert loc.grad.tolist() == [1, -3]


def test_torch_marks_only_what_depends_on_a_parameter():
    torch = pytest.importorskip("torch")
    rate = torch.ones(2, requires_grad=True)
    draws, scores = d.Poisson(rate).sample_and_log_prob(seed=0)
    assert (draws.requires_grad, scores.requires_grad) == (False, True)
    with torch.no_grad():
        assert not d.Poisson(rate).log_prob(1.0).requires_grad


def test_a_vectorised_jacobian_on_torch():
    torch = pytest.importorskip("torch")
    x = torch.tensor([1.0, -3.0])
    found = torch.autograd.functional.jacobian(
        lambda loc: d.Normal(loc, 1.0).log_prob(x), torch.zeros(2), vectorize=True
    )
    assert found.tolist() == [[1, 0], [0, -3]]


def test_tensorflow_variables_and_jacobians():
    tf = pytest.importorskip("tensorflow")
    loc = tf.Variable([0.0, 0.0])
    with tf.GradientTape(persistent=True) as tape:
        scores = d.Normal(loc, 1.0).log_prob([1.0, -3.0])
    assert tape.gradient(scores, loc).numpy().tolist() == [1, -3]
    assert tape.jacobian(scores, loc).numpy().tolist() == [[1, 0], [0, -3]]


def test_new_lengths_compile_nothing_on_jax():
    jax = pytest.importorskip("jax")
    inputs, compilations = [jax.device_put(np.ones(length, "float32")) for length in range(1, 40)], []

    def listen(event, *_, **__):
        compilations.append(event) if "compile" in event else None

    chain = d.HiddenMarkovModel(d.Categorical(probs=[1, 1]), d.Categorical(probs=np.eye(2)), d.Poisson([1, 2]))
    jax.monitoring.register_event_duration_secs_listener(listen)
    for x in inputs:
        assert isinstance(d.Gamma(2.0, x).log_prob(x), jax.Array)
        assert d.Dirichlet(jax.device_put(np.ones((len(x), 2)))).sample(seed=0).shape == (len(x), 2)
        assert isinstance(chain.posterior_mode(x), jax.Array)
        assert isinstance(d.GaussianProcess(pa.kernels.Linear(), np.ones(len(x)), 0.0, 1.0).log_prob(x), jax.Array)
    assert compilations == []
    jax.jit(lambda x: x + 1)(inputs[-1])
    jax.monitoring.unregister_event_duration_listener(listen)
    assert compilations


def test_memory_stays_flat():
    def calls(lengths):
        for length in lengths:
            for _ in range(3):
                d.Normal(np.zeros(length), 1.0).log_prob(0.5)
                d.Categorical(logits=np.zeros(length)).log_prob(0)
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    methods.forget()
    for _ in range(long_arrays.REPAYS_COMPILING // long_arrays.LONG + 2):
        d.Normal(np.zeros(200), 1.0).log_prob(0.5)  # so that it does not compile while memory is counted
    full_caches = 2 * programs.MOST_LAYOUTS
    tracemalloc.start()
    try:
        before, after = calls(range(20, 20 + full_caches)), calls(range(200, 200 + full_caches))
    finally:
        tracemalloc.stop()
    assert after < 1.5 * before + 100_000


def draw_in_blocks():
    return d.Normal(0.0, 1.0).sample(1000, seed=0)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_has_threads_of_its_own(small_blocks):
    expected = draw_in_blocks()
    context = multiprocessing.get_context("fork")
    results = context.SimpleQueue()
    worker = context.Process(target=lambda: results.put(draw_in_blocks()))
    worker.start()
    worker.join(30)
    assert worker.exitcode == 0
    np.testing.assert_array_equal(results.get(), expected)


def test_the_first_draws_need_no_numba_and_are_those_of_compiled_code(run_python):
    script = """
        import sys
        import numpy as np
        import probabstract as pa
        from probabstract import distributions as d

        def draws():
            found = []
            for dtype in ("float32", "float64"):
                with pa.using(dtype=dtype):
                    found += [one.sample(500, seed=1) for one in (d.Normal(0, 1), d.Uniform(), d.Poisson(4))]
            return found

        first = draws()
        assert "numba" not in sys.modules
        for _ in range(450):
            np.testing.assert_array_equal(draws(), first)
    """
    assert run_python(script).stderr == ""


def test_numba_without_a_folder_to_write_in(run_python):
    script = """
        from numba.core import caching
        import probabstract as pa
        caching._CacheLocator.ensure_cache_path = lambda self: open("/", "w")
        from probabstract_numpy.caching import ON_DISK

        print(pa.distributions.Poisson(4.0).sample(seed=0), ON_DISK)
    """
    assert run_python(script).stdout.split() == [str(d.Poisson(4.0).sample(seed=0)), "False"]


def test_a_large_whole_takes_its_parts_in_blocks(backend):
    loc, x = np.random.default_rng(0).normal(size=(2, 200, 700))
    score = pa.value_and_grad(lambda loc: ops.sum(d.Independent(d.Normal(loc, 2.0), 1).log_prob(x)))
    value, gradient = score(loc)
    assert float(value) == pytest.approx(stats.norm.logpdf(x, loc, 2).sum(), 1e-12)
    np.testing.assert_allclose(pa.to_numpy(gradient), (x - loc) / 4, 1e-12)


def test_forward_mode_on_tensorflow():
    tf = pytest.importorskip("tensorflow")
    loc = tf.zeros(2)
    with tf.autodiff.ForwardAccumulator(loc, tf.ones(2)) as accumulator:
        scores = d.Normal(loc, 1.0).log_prob([1.0, -3.0])
    assert accumulator.jvp(scores).numpy().tolist() == [1, -3]


def test_a_new_kl_formula_reaches_what_was_recorded(monkeypatch):
    p, q = d.Independent(d.Laplace([0.0, 1.0], 1.0), 1), d.Independent(d.Laplace([0.0, 1.0], 1.0), 1)
    assert [p.kl_divergence(q) for _ in range(3)] == [0, 0, 0]
    monkeypatch.setattr(divergence, "_FORMULAS", dict(divergence._FORMULAS))
    pa.register_kl(d.Laplace, d.Laplace)(lambda p, q: p.scale + q.scale)
    assert p.kl_divergence(q) == 4
    methods.forget()


def test_a_sum_whose_length_depends_on_the_values():
    for loc in 1.0, 1.0, 1.0, 8.0, 30.0, 1e-3, 1.0:
        np.testing.assert_allclose(d.Folded(d.Normal(loc, 1.0)).mean(), stats.foldnorm.mean(loc), 1e-10)
    for count in 1.0, 1.0, 1.0, 300.0, 30.0, 1e-3:
        entropy = special.entr(stats.nbinom.pmf(np.arange(1000), count, 0.5)).sum()
        np.testing.assert_allclose(d.NegativeBinomial(count, probs=0.5).entropy(), entropy, 1e-10)


def chain_score(parameters, x):
    moves, rates = parameters
    model = d.HiddenMarkovModel(d.Categorical(probs=[0.5, 0.5]), d.Categorical(probs=moves), d.Poisson(rates))
    return ops.sum(model.log_prob(x) * [1.0, -2.0, 0.0])


def process_score(parameters, x):
    scales, noise = parameters
    kernel = pa.kernels.MaternThreeHalves(scales[0, 0], scales[0, 1]) + pa.kernels.Linear(scales[1, 0])
    return ops.sum(d.GaussianProcess(kernel, x[0], observation_noise_variance=noise[0]).log_prob(x))


@pytest.mark.parametrize("score", [chain_score, process_score])
def test_a_kept_gradient_follows_the_values_of_each_call(score):
    generator = np.random.default_rng(0)
    for call in range(8):
        matrix, vector = generator.uniform(0.1, 3, (2, 2)), generator.uniform(0.1, 3, 2)
        if call % 3 == 2 and score is chain_score:
            matrix[0, 1] = vector[1] = 0
        x = generator.poisson(2, (3, 7)).astype(float)
        found, expected = both_ways(lambda given=((matrix, vector), x): pa.value_and_grad(score)(*given))
        for ours, theirs in zip([found[0], *found[1]], [expected[0], *expected[1]], strict=True):
            np.testing.assert_allclose(ours, theirs, 1e-10, 1e-12)


def test_a_loss_that_is_kept_on_torch_holds_no_arrays():
    torch = pytest.importorskip("torch")
    loc, x, losses = torch.zeros((), requires_grad=True), torch.ones(10_000), []

    def train(steps):
        for _ in range(steps):
            losses.append(d.Normal(loc, 1.0).log_prob(x).sum())
            losses[-1].backward()

    train(2)
    tracemalloc.start()
    try:
        train(50)
        assert tracemalloc.get_traced_memory()[0] < 5 * x.nbytes
    finally:
        tracemalloc.stop()
    with pytest.raises(RuntimeError, match="second time"):
        losses[0].backward()


def test_a_graph_that_is_retained_on_torch_gives_the_same_gradient_again():
    torch = pytest.importorskip("torch")
    x = torch.tensor([0.0, 1.0], requires_grad=True)
    y = bijectors.Exp().forward(x)
    total = y.sum()
    y.detach().zero_()
    for _ in range(2):
        (gradient,) = torch.autograd.grad(total, x, retain_graph=True)
        np.testing.assert_allclose(gradient, np.exp([0, 1]), 1e-6)
        gradient.zero_()


def test_an_integrand_that_holds_arrays_keeps_their_gradient(backend):
    class Power(bijectors.Bijector):
        def __init__(self, power):
            self.power = power
            super().__init__(forward_min_event_ndims=0)

        def _forward(self, x):
            return x**self.power

        def _inverse(self, y):
            return y ** (1 / self.power)

        def _forward_log_det_jacobian(self, x):
            return ops.log(self.power) + (self.power - 1) * ops.log(x)

    value, slope = pa.value_and_grad(lambda power: d.TransformedDistribution(d.Uniform(), Power(power)).mean())(3.0)
    assert (float(value), float(slope)) == pytest.approx((1 / 4, -1 / 16))


@pytest.mark.parametrize("size", [1, 3, 17])
def test_inverses_from_a_stack_of_factors(size):
    factors = np.tril(np.random.default_rng(0).uniform(0, 0.3, (2, 4, size, size))) + np.eye(size)
    expected = np.linalg.inv(factors @ factors.mT)
    factors[1, 2, -1, -1], expected[1, 2] = 0, np.nan
    np.testing.assert_allclose(ops.cholesky_inverse(factors), expected, 1e-10, 1e-13)


def test_other_users_of_autograd_keep_their_derivatives():
    import autograd
    import autograd.numpy as anp

    pa.ops.exp(0.0)
    x, weights = np.array([1.0, 2.0]), np.array([[1 + 2j], [3 - 1j], [0.5j]])
    np.testing.assert_allclose(autograd.grad(lambda x: anp.sum(anp.real(weights / x)))(x), -4 / x**2)
    slope = autograd.grad(lambda x: anp.sum(weights.real * x * x * x))
    np.testing.assert_allclose(autograd.make_jvp(slope)(x)(np.ones(2))[1], 24 * x)
