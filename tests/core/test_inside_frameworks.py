"""Our objects in each framework's own transformations, with the settings left at their defaults."""

import textwrap

import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import bijectors, distributions

Normal, Gamma = distributions.Normal, distributions.Gamma
X = np.array([0.5, 1.0, 4.0], np.float32)


def test_jax_jit_vmap_and_forward_mode():
    jax = pytest.importorskip("jax")
    batch = jax.vmap(lambda a: Gamma(a, 2.0))(jax.numpy.asarray(X))
    np.testing.assert_allclose(
        jax.jit(jax.vmap(lambda d: d.log_prob(1)))(batch), stats.gamma(X, 0, 0.5).logpdf(1), 1e-5
    )
    assert jax.jit(lambda d, x: d.log_prob(x))(Normal(0, 1), X).dtype == "float32"
    assert jax.hessian(lambda x: Gamma(3, 1).log_prob(x))(2.0) == pytest.approx(-0.5)
    keys = pa.random.split(0, 3)
    draws = jax.vmap(lambda key: Gamma(2, 1).sample(seed=key))(keys)
    np.testing.assert_allclose(draws, [Gamma(2, 1).sample(seed=key) for key in keys], 1e-5)
    assert isinstance(Normal(0, 1).sample(seed=jax.random.key(0)), jax.Array)
    with pytest.raises(RuntimeError, match="frozen"):
        jax.jit(lambda: Normal(0, 1).sample())()


def test_both_modes_through_a_long_xla_function_of_tensorflow():
    tf = pytest.importorskip("tensorflow")
    x, a = np.resize(X, 10_007), tf.constant(2.0)

    def score(family, a):
        return tf.reduce_mean(family(a, 1.0).log_prob(tf.constant(x)))

    def forwards(family, a):
        with tf.autodiff.ForwardAccumulator(a, 1.0) as accumulator:
            value = score(family, a)
        return accumulator.jvp(value)

    def compiled(function, family):
        return tf.function(lambda a: function(family, a), jit_compile=True)(a)

    with tf.GradientTape() as tape:
        tape.watch(a)
        value = compiled(score, Gamma)
    np.testing.assert_allclose(tape.gradient(value, a), np.log(x).mean() - special.digamma(2), 1e-4)
    np.testing.assert_allclose(compiled(forwards, Normal), x.mean() - 2, 1e-4)
    with pytest.raises(NotImplementedError, match="GradientTape"):
        compiled(forwards, Gamma)


def test_tf_function_with_an_unknown_batch_size():
    tf = pytest.importorskip("tensorflow")

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def everything(loc):
        joint = distributions.Independent(bijectors.Exp()(Normal(loc, 1.0)), 1)
        with tf.GradientTape() as tape:
            tape.watch(loc)
            scores = joint.log_prob(X) + tf.reduce_sum(Gamma(loc + 2, 1.0).log_prob(X), -1)
        counts = distributions.Categorical(logits=loc).sample(2, seed=0)
        return scores, tape.gradient(scores, loc), Gamma(loc + 2, 1.0).sample(4, seed=0), counts, joint[0].log_prob(X)

    for count in (2, 5):
        for traced, eager in zip(
            everything(tf.ones((count, 3))), everything.python_function(tf.ones((count, 3))), strict=True
        ):
            np.testing.assert_allclose(traced, eager, 1e-5)


def test_objects_cross_tf_function_and_unseeded_draws_stay_fresh():
    tf = pytest.importorskip("tensorflow")
    doubled = tf.function(lambda d: Normal(d.loc * 2, d.scale))
    assert [float(doubled(Normal(tf.constant(loc), 1.0)).mean()) for loc in (1.0, 2.0)] == [2, 4]
    assert doubled.experimental_get_tracing_count() == 1
    draw = tf.function(lambda: Normal(0, 1).sample())
    assert float(draw()) != float(draw())


def test_a_tf_variable_is_read_at_every_call():
    tf = pytest.importorskip("tensorflow")
    loc = tf.Variable(0.0)
    normal = Normal(loc, 1.0)
    score = tf.function(lambda: normal.log_prob(3.0))
    score()
    loc.assign(1.0)
    for call in (score, score.python_function):
        with tf.GradientTape() as tape:
            value = call()
        assert float(tape.gradient(value, loc)) == 2


def test_a_torch_parameter_is_read_at_every_call():
    torch = pytest.importorskip("torch")
    loc = torch.nn.Parameter(torch.zeros((), dtype=torch.bfloat16))
    normal, optimiser = Normal(loc, 1.0), torch.optim.SGD([loc], lr=0.5)
    for _ in range(2):
        optimiser.zero_grad()
        (-normal.log_prob(4.0)).backward()
        optimiser.step()
    assert normal.mean().item() == 3


def test_torch_func():
    torch = pytest.importorskip("torch")
    x = torch.tensor(X)
    np.testing.assert_allclose(
        torch.func.vmap(lambda d: d.log_prob(1))(Gamma(x, x)), stats.gamma(X, 0, 1 / X).logpdf(1), 1e-5
    )
    assert torch.func.hessian(lambda x: Gamma(3, 1).log_prob(x))(torch.tensor(2.0)).item() == pytest.approx(-0.5)


def test_torch_compile_takes_several_tables_of_constants():
    torch = pytest.importorskip("torch")

    def both(p):
        near = distributions.VonMises(0.0, p), distributions.VonMises(0.0, 1.2 * p)
        return distributions.Cauchy(0.0, 1.0).quantile(p), pa.kl_divergence(*near)

    p = np.array([0.1, 0.4, 0.9])
    quantiles, divergences = torch.compile(both, fullgraph=True, backend="aot_eager")(torch.tensor(p))
    np.testing.assert_allclose(quantiles, stats.cauchy.ppf(p), 1e-12)
    expected = np.log(special.i0(1.2 * p) / special.i0(p)) - 0.2 * p * special.i1(p) / special.i0(p)
    np.testing.assert_allclose(divergences, expected, 1e-9)


def test_torch_compile_in_a_process_that_has_not_called_us_yet(run_python):
    pytest.importorskip("torch")
    script = """
        import probabstract as pa, torch

        def compiled(function):
            return torch.compile(function, fullgraph=True, backend="aot_eager")

        cold = compiled(lambda x: pa.kl_divergence(pa.distributions.Normal(x, 1), pa.distributions.Normal(0, 1)))
        assert cold(torch.tensor(2.0)) == 2
        from probabstract.distributions import Gamma, Normal

        def score(a, x):
            return Gamma(a, [1.0, 2.0]).log_prob(x).sum() + Normal(0, a).sample(seed=3).sum()

        a, x = torch.tensor([2.0, 3.0], requires_grad=True), torch.ones(2)
        values = compiled(score)(a, x), score(a, x)
        torch.testing.assert_close(*values)
        torch.testing.assert_close(*[torch.autograd.grad(value, a) for value in values])
        assert compiled(score)(-a, x).isnan()
        assert compiled(lambda d: d.mean())(Normal(x, 1)).tolist() == [1, 1]
        draw = compiled(lambda x: Normal(x, 1).sample())
        assert (draw(x) != draw(x)).all()
        mean = compiled(lambda: Normal(0, 1).mean())
        for dtype in ("float32", "float64"):
            with pa.using(backend="torch", dtype=dtype):
                assert mean().dtype == getattr(torch, dtype)
    """
    result = run_python(script)
    assert result.returncode == 0, result.stderr


def test_tf_function_in_a_process_that_has_not_called_us_yet(run_python, tmp_path):
    pytest.importorskip("tensorflow")
    script = """
        import probabstract as pa, tensorflow as tf
        draw = tf.function(lambda x: pa.ops.exp(x) + pa.distributions.Normal(x, 1).sample())
        assert draw(tf.zeros(())) != draw(tf.zeros(()))
    """
    (tmp_path / "cold.py").write_text(textwrap.dedent(script))  # AutoGraph needs the source
    result = run_python("-m", "cold")
    assert result.returncode == 0 and "AutoGraph" not in result.stderr, result.stderr
