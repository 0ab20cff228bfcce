"""A familiar call skips the steps that decide where it computes, and must notice all that they would."""

import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import bijectors, distributions as d, ops
from probabstract.parameters import methods


def often(call):
    for _ in range(methods.FAMILIAR + 2):
        result = call()
    return result


def test_a_familiar_call_decides_nothing(backend, monkeypatch):
    x = ops.asarray([0.5, 1.5])
    often(lambda: d.Independent(d.Gamma(x, 2.0), 1).log_prob(x))
    monkeypatch.setattr(methods, "decide", None)
    found = d.Independent(d.Gamma(x + 1, 3.0), 1).log_prob(x)
    assert float(found) == pytest.approx(stats.gamma.logpdf([0.5, 1.5], [1.5, 2.5], scale=1 / 3).sum())


def test_settings_and_dtypes_still_decide(backend):
    x = np.array([0.5, 1.5])
    for _ in range(2):
        for name, dtype in [(backend, "float64"), (backend, "float32"), ("numpy", "float32"), ("numpy", "float64")]:
            with pa.using(backend=name, dtype=dtype):
                found = often(lambda: d.Normal(0.0, 2.0).log_prob(x))
            assert (pa.backend_of(found), ops.dtype_of(found)) == (name, dtype)
    for dtype in ("float32", "float64", "float32"):
        normal = d.Normal(ops.asarray(x, dtype=dtype), 2.0)
        assert ops.dtype_of(often(normal.mean)) == dtype


def test_options_constants_and_parts_are_told_apart():
    x = np.arange(6.0).reshape(2, 3) / 7
    for _ in range(2):
        for ndims in (0, 1, 2):
            assert often(lambda n=ndims: d.Independent(d.Normal(x, 1.0), n).log_prob(x)).shape == x.shape[: 2 - ndims]
            assert often(lambda n=ndims: bijectors.Exp().forward_log_det_jacobian(x, n)).shape == x.shape[: 2 - ndims]
        for family, theirs in [(d.Normal, stats.norm), (d.Cauchy, stats.cauchy)]:
            found = often(lambda family=family: d.Independent(family(x, 2.0), 1).log_prob(2 * x))
            np.testing.assert_allclose(found, theirs.logpdf(2 * x, x, 2).sum(1))
        assert often(lambda: d.Bernoulli(probs=0.25).mean()) == 0.25
        assert often(lambda: d.Bernoulli(logits=0.0).mean()) == 0.5
    assert np.isnan(often(lambda: d.Cauchy(0.0, 1.0).mean()))
    with pytest.raises(ValueError, match="has no mean"):
        d.Cauchy(0.0, 1.0, allow_nan_stats=False).mean()


def test_a_familiar_call_is_still_differentiated(backend):
    def score(loc):
        return ops.sum(d.Normal(loc, 2.0).log_prob(x))

    x = ops.asarray([0.5, 1.5])
    for _ in range(2):
        often(lambda: score(x + 1))
        np.testing.assert_allclose(pa.to_numpy(often(lambda: pa.grad(score)(x + 1))), [-0.25, -0.25])
    assert float(pa.jit(score)(x + 1)) == pytest.approx(2 * stats.norm.logpdf(1, 0, 2))


def test_torch_modes_and_devices_are_noticed():
    torch = pytest.importorskip("torch")
    loc = torch.ones(2, requires_grad=True)
    with torch.no_grad():
        assert not often(d.Normal(loc, 1.0).mean).requires_grad
    assert often(d.Normal(loc, 1.0).mean).requires_grad
    often(d.Normal(torch.ones(2), 1.0).mean)
    assert d.Normal(torch.ones(2, device="meta"), 1.0).mean().is_meta
    assert torch.func.vmap(lambda loc: d.Normal(loc, 1.0).mean())(torch.eye(2)).tolist() == [[1, 0], [0, 1]]


def test_a_composite_refuses_parts_of_two_frameworks():
    torch, jnp = pytest.importorskip("torch"), pytest.importorskip("jax.numpy")
    with pytest.raises(TypeError, match="cannot mix"):
        d.MixtureSameFamily(d.Categorical(logits=torch.zeros(2)), d.Independent(d.Normal(jnp.zeros((2, 3)), 1.0), 1))


def test_an_unknown_keyword_is_refused_however_often_it_comes():
    for _ in range(methods.FAMILIAR + 2):
        with pytest.raises(TypeError, match="unexpected keyword"):
            d.Normal(0.0, 1.0).log_prob(0.5, **{"not a name": 1.0})
