import numpy as np
import pytest

import probabstract as pa
from probabstract import bijectors, distributions as d, ops

CASES = [
    (d.Weibull(2.0, 3.0), 1.5),
    (d.Pareto(2.0, 3.0), 4.0),
    (d.InverseGamma(2.0, 3.0), 1.5),
    (d.HalfCauchy(0.0, 3.0), 1.5),
    (d.HalfCauchy(1.0, 3.0), 1.5),
    (d.Bernoulli(logits=0.3), 1.0),
    (d.Binomial(5, probs=0.3), 2.0),
    (d.Geometric(probs=0.25), 2.0),
    (d.NegativeBinomial(5, probs=0.25), 2.0),
    (d.Categorical(probs=[1.0, 3.0]), 1),
    (d.Independent(d.Normal([0.0, 1.0], 2.0), 1), [1.0, 2.0]),
    (d.MixtureSameFamily(d.Categorical(logits=[0.0, 1.0]), d.Normal([0.0, 1.0], 2.0)), 1.0),
    (d.MultivariateNormalTriL([0.0, 1.0], [[2.0, 0.0], [1.0, 1.0]]), [1.0, 2.0]),
    (bijectors.Shift(1.0)(bijectors.Exp())(d.Normal(0.0, 1.0)), 3.0),
    (d.Folded(d.Normal(1.0, 1.0)), 0.5),
]
LIBRARIES = {"tfp": "tensorflow_probability", "torch": "torch", "jax": "numpyro"}
with_libraries = pytest.mark.parametrize("backend", LIBRARIES, indirect=True)


@with_libraries
def test_densities_survive_the_round_trip(backend):
    pytest.importorskip(LIBRARIES[backend])
    for ours, x in CASES:
        with pa.using(backend="numpy"):
            expected = pytest.approx(float(ours.log_prob(x)), 1e-6)
        native = pa.to_native(ours)
        assert any(cls.__module__.startswith(LIBRARIES[backend]) for cls in type(native).__mro__)
        assert float(native.log_prob(ops.asarray(x))) == expected, ours
        back = pa.from_native(native)
        assert type(back) is type(ours) and float(back.log_prob(x)) == expected, ours


def lacking(backend):
    if backend == "torch":
        torch = pytest.importorskip("torch")
        return torch.distributions.TransformedDistribution(
            torch.distributions.Gamma(2.0, 1.0), [torch.distributions.PowerTransform(torch.tensor(2.0))]
        )
    if backend == "jax":
        return pytest.importorskip("numpyro.distributions").Dagum(2.0, 3.0, 1.0)
    return pytest.importorskip("tensorflow_probability").distributions.Horseshoe(2.0)


@with_libraries
def test_a_distribution_that_we_lack_is_wrapped(backend):
    native = lacking(backend)
    wrapped = pa.from_native(native)
    draws = wrapped.sample(3, seed=0)
    np.testing.assert_array_equal(draws, wrapped.sample(3, seed=0))
    np.testing.assert_allclose(d.Sample(wrapped, 3).log_prob(draws), np.sum(pa.to_numpy(native.log_prob(draws))), 1e-5)
    assert pa.backend_of(draws) == backend and pa.to_native(wrapped) is native


def test_a_wrapped_distribution_over_vectors_keeps_its_support():
    torch = pytest.importorskip("torch")
    wrapped = pa.from_native(torch.distributions.LogisticNormal(torch.zeros(1), 1.0))
    np.testing.assert_allclose(
        wrapped.log_prob([[0.5, 0.5], [0.5, 0.7]]), [np.log(4 / np.sqrt(2 * np.pi)), -np.inf], 1e-6
    )


def test_what_cannot_be_converted_is_named():
    with pytest.raises(ValueError, match="numpy backend has no library"):
        pa.to_native(d.Normal(0, 1))
    with pytest.raises(TypeError, match="no plugin knows"):
        pa.from_native(3)


FOLDED, FOLDED_MEAN = d.Folded(d.Normal(0.0, 1.0)), pytest.approx(np.sqrt(2 / np.pi), abs=0.2)


def test_numpyro_samples_one_of_ours():
    numpyro, jax = pytest.importorskip("numpyro"), pytest.importorskip("jax")
    native = pa.to_native(FOLDED, "jax")
    mcmc = numpyro.infer.MCMC(
        numpyro.infer.NUTS(lambda: numpyro.sample("x", native)), num_warmup=100, num_samples=600, progress_bar=False
    )
    mcmc.run(jax.random.key(0))
    assert float(mcmc.get_samples()["x"].mean()) == FOLDED_MEAN


def test_pyro_scores_one_of_ours():
    pyro = pytest.importorskip("pyro")

    def model(ours):
        with pyro.plate("rows", 3):
            pyro.sample("x", pa.to_native(ours, "torch"))

    for ours in (d.Gamma(3.0, 2.0), FOLDED):
        trace = pyro.poutine.trace(model).get_trace(ours)
        draws = trace.nodes["x"]["value"]
        assert draws.shape == (3,) and float(trace.log_prob_sum()) == pytest.approx(float(ours.log_prob(draws).sum()))


def test_tfp_samples_one_of_ours():
    tfp, tf = pytest.importorskip("tensorflow_probability"), pytest.importorskip("tensorflow")
    kernel = tfp.mcmc.RandomWalkMetropolis(pa.to_native(FOLDED, "tfp").log_prob)
    draws = tf.function(
        lambda: tfp.mcmc.sample_chain(50, tf.ones(40, tf.float64), kernel=kernel, trace_fn=None, seed=[0, 1])
    )()
    assert float(tf.reduce_mean(draws)) == FOLDED_MEAN


def test_a_transformed_variable_trains_inside_its_constraint(backend):
    scale = pa.TransformedVariable(2.0, bijectors.Exp())
    assert float(d.Normal(0, scale).stddev()) == pytest.approx(2) == float(ops.multiply(scale, 1))
    assert float(pa.grad(lambda scale: d.Normal(0, scale).entropy())(scale).variable) == pytest.approx(1)
    normal = d.Normal(0, scale)
    if backend == "torch":
        normal.entropy().backward()
        scale.variable.data -= scale.variable.grad
    elif backend == "tfp":
        assert pytest.importorskip("tensorflow").nest.flatten(normal)[1] is scale.variable
        scale.variable.assign_sub(1.0)
    assert float(pa.to_numpy(normal.stddev())) == pytest.approx(2 / np.e if backend in ("torch", "tfp") else 2)
    with pytest.raises(ValueError, match="never gives the initial value"):
        pa.TransformedVariable(-1.0, bijectors.Exp())
