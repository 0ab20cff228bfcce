from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import probabstract as pa
from probabstract import distributions as d, kernels, ops
from probabstract.infer import graph

FRAME = pd.DataFrame({"group": [0, 1, 1, 0], "y": [0.5, 2.0, 3.0, -1.0]})


def grouped(group, y=None, mask=None):
    spread = pa.rv("spread", d.Exponential(1))
    effects = pa.rv("effects", d.Normal(0, spread), shape=2)
    means = pa.deterministic("means", ops.take(effects, group))
    pa.factor("penalty", -spread)
    pa.rv("y", d.Normal(means, 1), observed=y, mask=mask)


def test_the_joint_density(backend):
    y = FRAME["y"].where(FRAME.index != 2)
    found = pa.Model(grouped, FRAME["group"], y=y, mask=y.isna()).log_prob(spread=2.0, effects=[0.0, 1.0])
    expected = -4 + stats.norm(0, 2).logpdf([0, 1]).sum() + stats.norm([0, 1, 0]).logpdf([0.5, 2, -1]).sum()
    assert pa.backend_of(found) == backend and float(found) == pytest.approx(expected)


def test_predictions_and_pointwise_likelihood(backend):
    model = pa.Model(grouped, FRAME["group"], FRAME["y"])
    trace = pa.infer.Trace({"spread": np.ones((2, 20)), "effects": np.tile([-10.0, 10.0], (2, 20, 1))})
    replicated = pa.infer.sample_posterior_predictive(model, trace, seed=0)
    assert replicated.keys() == {"means", "y"} and len(np.unique(replicated["y"])) == 160
    np.testing.assert_allclose(replicated["y"].mean(0), [-10, 10, 10, -10], atol=0.6)
    predicted = pa.infer.sample_posterior_predictive(pa.Model(grouped, [1]), trace, samples=5, seed=0)["y"]
    assert predicted.shape == (5, 1) and predicted.min() > 5
    expected = stats.norm([-10, 10, 10, -10]).logpdf(FRAME["y"])
    np.testing.assert_allclose(pa.infer.log_likelihood(model, trace)["y"], np.tile(expected, (40, 1)))


def test_prior_draws_ignore_the_data():
    prior = pa.infer.sample_prior_predictive(pa.Model(grouped, FRAME["group"], FRAME["y"]), 500, seed=0)
    assert stats.kstest(prior["spread"], "expon").pvalue > 1e-4
    assert stats.kstest((prior["y"] - prior["means"]).ravel(), "norm").pvalue > 1e-4


def test_processes_and_chains_can_be_sites():
    x, y = np.linspace(0, 1, 4), np.array([0.1, np.nan, 0.3, 0.2])

    def chain(level):
        return d.HiddenMarkovModel(
            d.Categorical(probs=[1, 1]), d.Categorical(probs=[[9, 1], [1, 9]]), d.Normal([0.0, level], 1)
        )

    def process(level):
        return d.GaussianProcess(kernels.MaternThreeHalves(1, level), x, observation_noise_variance=0.1)

    def both(y, mask):
        level = pa.rv("level", d.Exponential(1))
        pa.rv("chain", chain(level), observed=y, mask=mask)
        pa.rv("process", process(level), observed=y, mask=mask)

    model, mask = pa.Model(both, y, np.isnan(y)), np.isnan(y)
    expected = -2 + chain(2.0).log_prob(y, mask) + process(2.0).log_prob(y, is_missing=mask)
    assert model.log_prob(level=2.0) == pytest.approx(expected)
    assert {x.shape for x in pa.infer.sample_prior_predictive(model, 3, seed=0).values()} == {(3,), (3, 4)}


def test_the_graph_has_direct_parents_only(backend):
    _, edges = graph.edges(pa.Model(grouped, FRAME["group"], FRAME["y"]))
    assert set(edges) == {("spread", "effects"), ("spread", "penalty"), ("effects", "means"), ("means", "y")}


def test_the_graph_shades_observations_and_keeps_names_as_text():
    def awkward():
        pa.rv('<b>a:"1"\\n&amp;</b>', d.Normal(pa.rv("<x>", d.Normal(0, 1)), 1), observed=[1.0, 2.0])

    lines = pa.Model(awkward).to_graphviz().source.splitlines()
    assert r'label="<x>\n~ Normal"' in lines[1] and "filled" not in lines[1]
    assert r'label="<b>a:\"1\"\\n&amp;amp;</b>\n~ Normal\n2"' in lines[2] and "filled" in lines[2]
    assert lines[3].strip() == "site0 -> site1"


def test_models_in_different_threads_do_not_mix():
    def named(name):
        for index in range(50):
            pa.rv(f"{name}{index}", d.Normal(0, 1))

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda name: pa.infer.sample_prior_predictive(pa.Model(named, name), 5), "ab"))
    assert [{site[0] for site in result} for result in results] == [{"a"}, {"b"}]


def repeated():
    pa.rv("a", d.Normal(pa.rv("a", d.Normal(0, 1)), 1))


def counts(y):
    pa.rv("y", d.Poisson(pa.rv("rate", d.Exponential([1.0, 2.0]))), observed=y)


def line(x):
    pa.rv("y", d.Normal(x * pa.rv("slope", d.Normal(0, 1)), 1), observed=1.0)


def hopeless():
    pa.factor("wall", ops.log(0 * pa.rv("x", d.Normal(0, 1))))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (pa.Model(repeated), {}, "two sites are named 'a'"),
        (pa.Model(counts, [1, -2]), {}, r"site 'y' has the value -2 at index \(1,\), outside the support of Poisson"),
        (pa.Model(counts, [1, np.nan]), {}, r"site 'y' has NaN in observed at index \(1,\)"),
        (pa.Model(counts, [[1], [2]]), {}, r"site 'y' has a batch of shape \(2,\).*\(2, 1\)"),
        (pa.Model(line, np.nan), {}, 'no start with a finite density.*loc must be.*pa.rv."y"'),
        (pa.Model(hopeless), {}, "no start with a finite density.*'wall'"),
        (pa.Model(counts, [1, 2]), {"init": {"rate": [1, -1]}}, "site 'rate' has the value -1"),
        (pa.Model(counts, [1, 2]), {"step": pa.infer.NUTS(["rat"])}, "Did you mean 'rate'"),
        (pa.Model(grouped, [0]), {"step": pa.infer.Metropolis(vars=["means"])}, "deterministic site 'means'"),
        (pa.Model(lambda: pa.rv("x", d.Deterministic(0.5))), {}, "site 'x' cannot be latent"),
        (pa.Model(counts, None), {"step": pa.infer.NUTS(["y"])}, "cannot move the discrete site 'y'"),
    ],
)
@pytest.mark.parametrize("backend", ["numpy", "jax"], indirect=True)
def test_mistakes_name_their_site(backend, model, options, message):
    with pytest.raises(ValueError, match=message):
        pa.infer.sample(model, 10, tune=10, chains=1, seed=0, **options)


def test_a_site_outside_a_model_is_an_error():
    with pytest.raises(RuntimeError, match=r"pa\.Model"):
        counts([1, 2])
