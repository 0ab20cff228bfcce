import json
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import distributions as d, ops
from probabstract.infer.mcmc import sampling

EXAMPLES = Path(__file__).parents[2] / "examples"
COVARIANCE = np.array([[100.0, 0.0999], [0.0999, 1e-4]])
pytestmark = pytest.mark.filterwarnings("ignore::probabstract.infer.SamplingWarning")
on_jax = pytest.mark.parametrize("backend", ["jax"], indirect=True)
matplotlib.use("Agg")


def ridge(loc):
    pa.rv("x", d.MultivariateNormalTriL(loc, np.linalg.cholesky(COVARIANCE)))


def test_nuts_learns_a_narrow_ridge(backend):
    trace = pa.infer.sample(pa.Model(ridge, [50.0, -3.0]), 200, tune=125, chains=1, seed=0)
    white = np.linalg.solve(np.linalg.cholesky(COVARIANCE), (trace["x"] - [50, -3]).T)
    np.testing.assert_allclose(white.mean(1), 0, atol=0.3)
    np.testing.assert_allclose(np.cov(white), np.eye(2), atol=0.4)
    assert trace.stats["n_steps"].mean() < 8 and trace.divergences == 0


def test_every_backend_takes_the_same_first_steps(backend):
    def first_draws():
        return pa.infer.sample(pa.Model(lambda: pa.rv("x", d.Gamma([2, 5], 1))), 5, tune=0, chains=1, seed=3)["x"]

    found = first_draws()
    with pa.using(backend="numpy"):
        np.testing.assert_allclose(found, first_draws(), rtol=1e-8)


SEEN = []


def centred(y):
    pa.rv("y", d.Normal(pa.rv("mu", d.Normal(0, 1)), y.sum()), observed=y)


def with_a_flat_prior(y):
    pa.rv("y", d.Normal(0, pa.rv("mu", d.ImproperUniform(pa.constraints.positive, (), ()))), observed=y)


def by_a_tensor_method(y):
    pa.rv("y", d.Normal(pa.rv("mu", d.Normal(0, 1)).exp(), 1), observed=y)


def by_a_method_that_differs(y):
    pa.rv("y", d.Normal(pa.rv("mu", d.Normal(0, 1)), y.std()), observed=y)


def with_an_effect(y):
    SEEN.append(y)
    centred(y)


@pytest.mark.parametrize("backend", ["torch"], indirect=True)
@pytest.mark.parametrize(
    "function", [centred, with_a_flat_prior, by_a_tensor_method, by_a_method_that_differs, with_an_effect]
)
def test_a_torch_model_moves_to_numpy_only_if_that_cannot_show(backend, function, monkeypatch):
    def draws():
        return pa.infer.sample(model, 5, tune=0, chains=1, seed=3, init={"mu": ops.asarray(0.5)})["mu"]

    model, twins, find = pa.Model(function, ops.asarray([0.5, 2.0, 1.0])), [], sampling.twin_on_host
    monkeypatch.setattr(sampling, "twin_on_host", lambda *given: twins.append(find(*given)) or twins[-1])
    found = draws()
    monkeypatch.setattr(sampling, "twin_on_host", lambda *_: None)
    np.testing.assert_allclose(found, draws(), rtol=1e-8)
    assert (twins[0] is not None) == (function in (centred, with_a_flat_prior))


def nested():
    """The support of one variable is set by another, and both are skewed."""
    top = pa.rv("top", d.Gamma(2, 1))
    pa.rv("under", d.Uniform(0, top))


@on_jax
@pytest.mark.parametrize(
    "step", [pa.infer.NUTS(), pa.infer.HMC(), pa.infer.Metropolis(), pa.infer.Metropolis(["top"])], ids=repr
)
def test_each_step_leaves_its_target_invariant(backend, step):
    trace = pa.infer.sample(pa.Model(nested), 5000, tune=500, chains=2, step=step, seed=1)
    # A Gamma(2) split at a uniform point gives two independent exponentials.
    for draws in (trace["under"], trace["top"] - trace["under"]):
        assert stats.kstest(draws[::5], "expon").pvalue > 1e-3
    assert trace.problems() == []


@on_jax
def test_discrete_variables_get_metropolis_beside_nuts(backend):
    counts = np.array([5, 7, 4, 6, 1, 0, 2, 1, 0])

    def change_point(counts):
        switch, rates = pa.rv("switch", d.Categorical(probs=np.ones(8))), pa.rv("rates", d.Exponential(0.5), shape=2)
        pa.rv(
            "counts", d.Poisson(ops.take(rates, ops.astype(ops.greater(ops.arange(9), switch), int))), observed=counts
        )

    def evidence(part):
        return special.gammaln(part.sum() + 1) - (part.sum() + 1) * np.log(len(part) + 0.5)

    trace = pa.infer.sample(pa.Model(change_point, counts), 4000, tune=500, chains=2, seed=0)
    exact = special.softmax([evidence(counts[: k + 1]) + evidence(counts[k + 1 :]) for k in range(8)])
    np.testing.assert_allclose(np.bincount(trace["switch"], minlength=8) / 8000, exact, atol=0.03)


@on_jax
def test_counts_with_a_fixed_total_move_in_pairs(backend):
    model = pa.Model(lambda: pa.rv("counts", d.Multinomial(6, probs=[[0.2, 0.3, 0.5], [0.7, 0.2, 0.1]])))
    counts = pa.infer.sample(model, 4000, tune=100, chains=1, seed=0)["counts"]
    np.testing.assert_allclose(counts.mean(0), [[1.2, 1.8, 3], [4.2, 1.2, 0.6]], atol=0.15)


def test_a_start_is_found_far_out_when_the_data_demand_it():
    model = pa.Model(lambda: pa.rv("y", d.Uniform(0, pa.rv("top", d.Exponential(1e-4))), observed=[50.0, 8000.0]))
    assert pa.infer.sample(model, 1, tune=0, chains=1, step=pa.infer.Metropolis(), seed=0)["top"] >= 8000


@on_jax
def test_simulation_based_calibration_and_no_recompilation(backend):
    traces = []

    def location_scale(y):
        traces.append(1)
        pa.rv("y", d.Normal(pa.rv("loc", d.Normal(0, 2)), pa.rv("scale", d.LogNormal(0, 0.5))), observed=y)

    generator, ranks, calls = np.random.default_rng(0), [], set()
    for seed in range(120):
        loc, scale = generator.normal(0, 2), generator.lognormal(0, 0.5)
        trace = pa.infer.sample(
            pa.Model(location_scale, generator.normal(loc, scale, 4)), 95, tune=100, chains=1, seed=seed
        )
        ranks.append([(trace["loc"][::5] < loc).sum(), (trace["scale"][::5] < scale).sum()])
        calls.add(len(traces))
    assert len(calls) == 1
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 4, minlength=5)).pvalue > 1e-3


@on_jax
def test_data_that_a_model_closes_over_is_never_stale(backend):
    centre = np.zeros(1)

    def closure():
        pa.rv("x", d.Normal(centre, 0.1))

    for value in (0.0, 5.0):
        centre[0] = value
        assert pa.infer.sample(pa.Model(closure), 50, tune=50, chains=1, seed=0)["x"].mean() == pytest.approx(
            value, abs=0.1
        )


def test_a_model_on_numpy_may_branch_in_python():
    def kinked():
        x = pa.rv("x", d.Normal(0, 1))
        if x > 0:
            pa.factor("penalty", -3 * x)

    def masked():
        x = pa.rv("x", d.Normal(0, 1))
        pa.factor("penalty", ops.where(x > 0, -3 * x, 0))

    first, second = (pa.infer.sample(pa.Model(f), 50, tune=0, chains=1, seed=0)["x"] for f in (kinked, masked))
    np.testing.assert_allclose(first, second)
    assert first.min() < 0 < first.max()


def test_an_invalid_parameter_is_a_divergence_and_is_reported():
    def careless():
        pa.rv("y", d.Normal(0, pa.rv("scale", d.Normal(0.2, 1))), observed=0.05)

    with pytest.warns(pa.infer.SamplingWarning) as caught:
        trace = pa.infer.sample(pa.Model(careless), 50, tune=25, chains=2, seed=0)
    messages = " ".join(str(warning.message) for warning in caught)
    assert (
        trace["scale"].min() > 0
        and f"{trace.divergences} of 100 transitions diverged" in messages
        and "(ESS)" in messages
    )


def test_an_interruption_returns_the_draws_so_far():
    calls = []

    def interrupted():
        calls.append(1)
        if len(calls) == 30:
            raise KeyboardInterrupt
        pa.rv("x", d.Normal(0, 1))

    with pytest.warns(pa.infer.SamplingWarning, match="interrupted"):
        trace = pa.infer.sample(pa.Model(interrupted), 1000, tune=25, chains=2, seed=0)
    assert trace.num_chains == 2 and 0 < trace.num_draws < 1000


def test_draws_do_not_depend_on_where_a_chain_ran(monkeypatch):
    distributed = pytest.importorskip("distributed")
    model = pa.Model(lambda rate: pa.rv("x", pa.distributions.Exponential(rate)), 2.0)

    def draws(**options):
        return pa.infer.sample(model, 30, tune=50, chains=2, seed=0, **options).by_chain("x")

    here = draws()
    monkeypatch.setattr("probabstract.infer.mcmc.scheduling.WORTH_PROCESSES", 0)
    np.testing.assert_array_equal(draws(), here)
    with distributed.Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        np.testing.assert_array_equal(draws(executor=client.get_executor()), here)


def test_the_summary_the_plots_and_arviz():
    draws = np.random.default_rng(0).normal(size=(4, 500, 2)) + np.array([[0, 0], [0, 0], [0, 0], [0, 3]])[:, None]
    trace = pa.infer.Trace({"$x": draws}, {"diverging": draws[..., 0] > 3})
    summary = trace.summary()
    assert list(summary.index) == ["$x[0]", "$x[1]"] and summary["r_hat"].iloc[0] < 1.01 < summary["r_hat"].iloc[1]
    assert summary["mcse_mean"].iloc[0] == pytest.approx(2000**-0.5, rel=0.1)
    assert any("R-hat" in problem and "$x[1]" in problem for problem in trace.problems())
    tree = trace.to_arviz(log_likelihood={"y": np.zeros((2000, 3))})
    assert (tree["posterior"]["$x"].shape, tree["log_likelihood"]["y"].shape) == ((4, 500, 2), (4, 500, 3))
    for grid, shape in [(pa.plot.trace(trace), (2, 2)), (pa.plot.autocorrelation(trace), (2, 1))]:
        grid[0, 0].figure.canvas.draw()
        assert grid.shape == shape


@on_jax
@pytest.mark.parametrize("name", ["eight_schools", "earnings", "hmm_example"])
def test_reference_posteriors(backend, shared, name):
    example = runpy.run_path(str(EXAMPLES / "posteriors.py"))
    posterior = json.loads(next((shared / "data" / "posteriordb").glob(f"{name}*")).read_text())
    table = example["against_reference"](
        pa.infer.sample(example["model_of"](posterior), seed=0), posterior["reference"]
    )
    assert (
        table["error"].abs().max() < 0.1 and (table["sd_ratio"] - 1).abs().max() < 0.1 and table["r_hat"].max() < 1.01
    )


@on_jax
def test_the_kidney_cancer_example(backend, shared, tmp_path):
    example, counties = runpy.run_path(str(EXAMPLES / "kidney_cancer.py")), pd.read_csv(shared / "data" / "kcancer.csv")
    assert list(example["two_directions"](tmp_path).values()) == pytest.approx([11 / 3, 12], rel=1e-3)
    model = pa.Model(example["pooled"], counties["pop"], counties["dc"])
    exact = stats.gamma(10 + counties["dc"].sum(), scale=1 / (1000 + 5 * counties["pop"].sum()))
    for step in (pa.infer.Metropolis(), None):
        trace = pa.infer.sample(model, step=step, seed=0)
        assert trace["theta"].mean() == pytest.approx(exact.mean(), abs=exact.std() / 10)
        assert trace["theta"].std() == pytest.approx(exact.std(), rel=0.1) and trace.problems() == []
    example["predictive_check"](model, trace, tmp_path / "check.png")
    assert (tmp_path / "check.png").exists()
