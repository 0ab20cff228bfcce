import numpy as np
import pytest
from scipy import optimize

import probabstract as pa
from probabstract import constraints, distributions, ops
from probabstract.infer import minimize
from probabstract.optimize import Minimizer


def rosenbrock(p):
    return ops.sum(100 * (p[1:] - p[:-1] ** 2) ** 2 + (1 - p[:-1]) ** 2)


@pytest.mark.parametrize("size", [2, 60])
def test_finds_the_bottom_of_a_curved_valley(size):
    found = minimize(rosenbrock, np.full(size, -0.5 if size == 2 else 1.3))
    assert found.converged
    np.testing.assert_allclose(found.parameters, 1, atol=1e-4)


def test_a_tree_with_objects_constraints_and_fixed_leaves(backend):
    def loss(p, target):
        return pa.kl_divergence(p["q"], target) + (p["w"][0] + 1) ** 2 + (p["w"][1] - p["held"]) ** 2

    start = {"q": distributions.Normal(0, 1), "w": (1, 0.0), "held": 4.0}
    limits = {"w.0": constraints.Interval(0.5, 3)}
    found = minimize(loss, start, distributions.Normal(2.0, 0.1), fixed=["held"], constraints=limits)
    q, w = found.parameters["q"], found.parameters["w"]
    assert found.converged and found.parameters["held"] == 4.0 and pa.backend_of(q.loc) == backend
    np.testing.assert_allclose([pa.to_numpy(x) for x in (q.loc, q.scale, *w)], [2, 0.1, 0.5, 4], rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-12, 1.0, 1e12])
def test_the_units_of_the_loss_do_not_matter(unit):
    found = minimize(lambda p: unit * (1 + rosenbrock(p)), np.array([-1.2, 1.0]))
    assert found.converged
    np.testing.assert_allclose(found.parameters, 1, atol=1e-4)


def test_running_out_of_iterations_is_not_convergence():
    found = minimize(rosenbrock, np.array([-1.2, 1.0]), max_iterations=3)
    assert not found.converged and "max_iterations" in found.message


@pytest.mark.parametrize("loss", [lambda x: x, lambda x: -x * x, lambda x: -ops.exp(x)])
def test_a_loss_without_a_bottom_is_not_convergence(loss):
    assert not minimize(loss, 1.0).converged


def test_restarts_leave_a_local_minimum():
    def loss(x):
        return (x * x - 1) ** 2 + 0.3 * x

    assert minimize(loss, 0.9).parameters > 0
    best = optimize.minimize_scalar(loss, bounds=(-2, 0), options={"xatol": 1e-9}).x
    assert minimize(loss, 0.9, restarts=8).parameters == pytest.approx(best, abs=1e-5)


def test_minibatches_reach_least_squares():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 3))
    y = x @ [1.0, -2.0, 0.5] + 0.3 * rng.normal(size=400)
    batches = list(zip(np.split(x, 8), np.split(y, 8), strict=True))

    def run(steps):
        return minimize(
            lambda w, x, y: ops.mean((ops.matvec(x, w) - y) ** 2), np.zeros(3), batches=batches, max_iterations=steps
        )

    found = run(800)
    np.testing.assert_allclose(found.parameters, np.linalg.lstsq(x, y)[0], atol=0.01)
    assert found.converged and not run(40).converged


def test_the_loss_is_traced_once():
    pytest.importorskip("jax")
    traces = []

    def loss(x, target):
        traces.append(x)
        return ops.cosh(x - target)

    minimizer = Minimizer(loss)
    with pa.using(backend="jax"):
        assert [round(float(minimizer(0.0, target).parameters), 5) for target in (1.0, 2.0)] == [1, 2]
    assert len(traces) == 1


def test_progress_is_shown_on_request(capsys):
    minimize(rosenbrock, np.zeros(2))
    assert not capsys.readouterr().err
    minimize(rosenbrock, np.zeros(2), progress=True)
    assert "loss" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["scael"]}, "Did you mean.*scale"),
        ({"fixed": ["scale"]}, "nothing to fit"),
        ({"constraints": {"scale": constraints.positive}}, "scale must start as"),
        ({"restarts": -1}, "restarts"),
        ({}, "not finite at the start"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        minimize(lambda p: ops.log(p["scale"]), {"scale": -1.0}, **options)
