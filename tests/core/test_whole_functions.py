"""`pa.jit` replays a pure function on the host, and nobody can tell but by its speed."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import distributions as d, kernels, ops
from probabstract.parameters import methods

X = np.linspace(0, 9, 40)
Y = np.sin(X)
SCALE = 2.0
uncompiled = pytest.mark.parametrize("backend", ["numpy", "torch"], indirect=True)


def score(noise, y):
    return d.GaussianProcess(kernels.ExponentiatedQuadratic(), X, observation_noise_variance=noise).log_prob(y)


def runs_of(function, call):
    """How often `call` enters `function`."""
    entered = []
    sys.setprofile(lambda frame, event, _: entered.append(event == "call" and frame.f_code is function.__code__))
    try:
        call()
    finally:
        sys.setprofile(None)
    return sum(entered)


@pytest.mark.parametrize("backend", ["numpy", "torch", "tfp"], indirect=True)
def test_a_likelihood_is_replayed_with_its_gradient_and_its_checks(backend, monkeypatch):
    both = pa.jit(pa.value_and_grad(score))
    first = both(0.3, Y)
    with monkeypatch.context() as patch:
        patch.setattr(ops.transforms, "_as_caller", None)  # by which the backend would be reached
        assert [float(x) for x in both(0.3, Y)] == [float(x) for x in first]
        value, slope = both(0.5, -2 * Y)
    covariance = np.exp(-0.5 * (X[:, None] - X) ** 2) + 0.5 * np.eye(40)
    inverse = np.linalg.inv(covariance)
    assert pa.backend_of(slope) == pa.backend_of(first[1])
    assert float(value) == pytest.approx(stats.multivariate_normal.logpdf(2 * Y, cov=covariance), 1e-10)
    assert float(slope) == pytest.approx((np.sum((2 * inverse @ Y) ** 2) - np.trace(inverse)) / 2, 1e-10)
    if backend == "tfp":
        assert np.isnan(both(-1.0, Y)[0])
    else:
        with pytest.raises(ValueError, match="observation_noise_variance"):
            both(-1.0, Y)
        assert float(pa.grad(pa.jit(score))(0.5, 2 * Y)) == pytest.approx(float(slope), 1e-10)


@uncompiled
def test_what_a_function_reads_is_never_stale(backend, monkeypatch):
    shift, weights = 1.0, np.ones(2)
    prior = d.Normal(np.zeros(()), 1.0)

    def helper(x):
        return SCALE * x

    def function(x):
        return helper(x) + shift + ops.sum(ops.multiply(weights, x)) + ops.multiply(prior.mean(), x)

    compiled = pa.jit(function)
    assert compiled(1.0) == 5 and runs_of(function, lambda: compiled(2.0)) == 0
    monkeypatch.setitem(globals(), "SCALE", 3.0)
    assert compiled(1.0) == 6
    weights[0] = 2
    assert compiled(1.0) == 7
    prior.loc[...] = 1
    assert compiled(1.0) == 8 and runs_of(function, lambda: compiled(2.0)) == 0
    methods.forget()
    assert runs_of(function, lambda: compiled(2.0))
    for shift in range(12):  # more often than it is recorded
        assert compiled(1.0) == 7 + shift


def _impure():
    state, table, log, count = SimpleNamespace(value=1.0), {"value": 1.0}, [], 0

    class Mine(d.Normal):
        pass

    def counting(x):
        nonlocal count
        count = count + 0
        return x

    def in_place(x):
        x *= 1
        return x

    def importing(x):
        import os

        return x * len(os.environ)

    def catching(x):
        try:
            return x * float(x[0])
        except Exception:
            return x

    def with_attribute(x):
        return x * with_attribute.value

    with_attribute.value = 1.0
    return [
        *(counting, in_place, importing, catching, with_attribute),
        lambda x: x * state.value,
        lambda x: x * table["value"],
        lambda x: log.append(1) or x,
        lambda x: print(end="") or x,
        lambda x: x + 0 * np.random.rand(),
        lambda x: x + 0 * (lambda module: module.rand())(np.random),
        lambda x: d.Bernoulli(probs=x).sample(),
        lambda x: Mine(x, 1.0).mean(),
        lambda x: x * float(x[0]),
    ]


@uncompiled
def test_any_other_function_runs_at_every_call(backend):
    for function in _impure():
        compiled = pa.jit(function)
        compiled(np.ones(2))
        assert runs_of(function, lambda compiled=compiled: compiled(np.ones(2))) == 1, function.__code__


@uncompiled
def test_arguments_that_hold_code_or_state_are_followed_too(backend):
    state = SimpleNamespace(value=1.0)
    by_object, by_function = pa.jit(lambda x, given: x * given.value), pa.jit(lambda x, given: x * given())

    def read():
        return state.value

    for state.value in (1.0, 2.0, 3.0):
        assert by_object(1.0, state) == by_function(1.0, read) == state.value


@uncompiled
def test_branches_shapes_and_results_of_its_own(backend):
    compiled = pa.jit(lambda x, power: {"y": x**power if ops.sum(x) > 0 else -x, "x": x})
    for x, power, expected in [
        ([1.0, 2], 2, [1, 4]),
        ([1.0, -2], 2, [-1, 2]),
        ([3.0], 2, [9]),
        ([1.0, 2], 3, [1, 8]),
    ] * 2:
        result = compiled(np.array(x), power)["y"]
        assert result.tolist() == expected
        result[...] = 0


def test_torch_keeps_its_own_meanings_and_its_graph():
    torch = pytest.importorskip("torch")
    largest, halved = pa.jit(lambda x: x.max(0)[0]), pa.jit(lambda x: x / 2)
    weight = torch.ones((), requires_grad=True)
    weighted = pa.jit(lambda x: x * weight)
    for _ in range(2):
        assert largest(torch.eye(2)).shape == (2,) and halved(torch.arange(2)).dtype == torch.float32
        assert not halved(torch.ones(())).requires_grad
        assert weighted(torch.ones(())).requires_grad and halved(weight).requires_grad
