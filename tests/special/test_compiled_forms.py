"""The forms that long arrays take in compiled code, against the eager ones that other tests hold to mpmath."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, log_expit

import probabstract as pa
from probabstract import distributions as pd, ops, special
from probabstract.special.logarithms import log_ratio

LENGTH = 8192


def _compare(function, *arrays, gradient=False, rtol=1e-10):
    """Each array is repeated along its first axis until it is long."""
    pytest.importorskip("jax")
    function = pa.grad(lambda *each, of=function: ops.sum(of(*each))) if gradient else function
    arrays = [np.array(x, float) for x in arrays]
    with pa.using(backend="jax", dtype="float64"):
        found = pa.jit(function)(*[ops.asarray(np.resize(x, (LENGTH, *x.shape[1:]))) for x in arrays])
    assert_allclose(pa.to_numpy(found)[: len(arrays[0])], function(*arrays), rtol)


@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
def test_short_rows_keep_nan_and_share_ties(backend):
    rows = np.resize([[1.0, 1.0, 1.0], [0.0, np.nan, 2.0], [-np.inf, 3.0, -1.0]], (LENGTH, 3))
    with pa.using(dtype="float64"):
        x = ops.asarray(rows)
        found = pa.jit(lambda x: [ops.max(x, -1), ops.sum(x, -1), ops.any(x > 2, -1)])(x)
        slopes = pa.jit(pa.grad(lambda x: ops.sum(ops.max(x, -1))))(x)
    for one, expected in zip(found, [rows.max(-1), rows.sum(-1), (rows > 2).any(-1)], strict=True):
        assert_allclose(pa.to_numpy(one), expected)
    assert_allclose(pa.to_numpy(slopes)[[0, 2]], [[1 / 3] * 3, [0, 1, 0]])


@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
def test_a_pick_from_short_rows_ignores_the_other_entries(backend):
    rows = np.resize([[1.0, np.nan, -np.inf], [np.inf, 5.0, 2.0], [0.0, 3.0, -1.0]], (LENGTH, 3))
    indices = np.resize([0, 2, 1, 1], (LENGTH, 1))
    with pa.using(dtype="float64"):
        found = pa.jit(ops.take_along_axis)(ops.asarray(rows), ops.asarray(indices))
        slopes = pa.jit(pa.grad(lambda x: ops.sum(ops.take_along_axis(x, indices))))(ops.asarray(rows))
    assert_allclose(pa.to_numpy(found), np.take_along_axis(rows, indices, -1))
    assert_allclose(pa.to_numpy(slopes), indices == np.arange(3))


@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_softplus_and_its_slope(backend, dtype):
    sizes = np.geomspace(1e-12, 80, LENGTH // 2)
    x = np.concatenate([sizes, -sizes, [0, 1e30, -1e30, np.inf, -np.inf, np.nan]]).astype(dtype)
    with pa.using(dtype=dtype):
        found = pa.jit(ops.softplus)(ops.asarray(x))
        slopes = pa.jit(pa.grad(lambda x: ops.sum(ops.softplus(x))))(ops.asarray(x))
    exact, rtol = x.astype(float), 4 * np.finfo(dtype).eps
    assert_allclose(pa.to_numpy(found), -log_expit(-exact), rtol)
    assert_allclose(pa.to_numpy(slopes), expit(exact), rtol)


def test_dirichlet_densities_of_short_rows():
    def log_density(a, x):
        return pd.Dirichlet(a).log_prob(x)

    concentrations, points = [[0.01, 2, 5], [1e7, 2e7, 1e7]], [[0.125, 0.375, 0.5], [0.25, 0.5, 0.25]]
    _compare(log_density, concentrations, points)
    _compare(log_density, concentrations[:1], points[:1], gradient=True)


def test_divergence_on_the_circle():
    def divergence(a, b):
        return pa.kl_divergence(pd.VonMises(0.0, a), pd.VonMises(1e-7, b))

    a = np.geomspace(1e-3, 1e8, 24)
    _compare(divergence, a, a * np.resize([1 + 1e-9, 0.6, 1.4, 30], 24))


def test_polya_masses():
    def log_mass(a, b, x):
        return pd.BetaNegativeBinomial(a, b, 2.5).log_prob(x)

    _compare(log_mass, [1e-6, 0.6, 14, 1e7], [16, 16, 28, 1e7], [0, 0, 9, 3])


@pytest.mark.parametrize("noncentrality", [3.0, 0.0])
def test_a_short_cut_is_left_if_one_element_needs_care(noncentrality):
    def log_density(noncentrality, x):
        return pd.NoncentralChi2(3.0, noncentrality).log_prob(x)

    _compare(log_density, [1.5, 90.0, noncentrality], [0.2, 100.0, 4.0], gradient=not noncentrality)


@pytest.mark.parametrize("backend", ["jax"], indirect=True)
@pytest.mark.parametrize(("dtype", "rtol"), [("float64", 1e-11), ("float32", 3e-5)])
def test_incomplete_beta_by_its_continued_fraction(backend, dtype, rtol):
    generator = np.random.default_rng(0)
    with pa.using(dtype=dtype):
        log_mass = pa.jit(special.log_betainc)
        for largest in 0.5, 3, 20, 150, 1000, 5000:
            a, b = np.minimum(np.exp(generator.uniform(np.log(0.25), np.log(3 * largest), (2, LENGTH))), largest)
            a, b, x = [one.astype(dtype).astype(float) for one in (a, b, generator.beta(a, b).clip(1e-30, 0.999))]
            found = pa.to_numpy(log_mass(a, b, x)).astype(float)
            assert_allclose(np.exp(found), stats.beta.cdf(x, a, b), rtol)
            assert_allclose(-np.expm1(found), stats.beta.sf(x, a, b), rtol)


def test_slopes_of_short_rows_of_logits():
    def scores(logits, counts):
        tally = pd.Multinomial(5.0, logits=logits).log_prob(counts)
        return tally + pd.Categorical(logits=logits).log_prob(0 * counts[..., 0]) + ops.log_softmax(logits)[..., 0]

    _compare(scores, [[40, 0, -1], [0.3, -1, 2]], [[5, 0, 0], [1, 1, 3]], gradient=True)


@pytest.mark.parametrize("backend", ["numpy", "jax"], indirect=True)
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_logarithm_of_a_ratio_beyond_the_floats(backend, dtype):
    limits = np.finfo(dtype)
    least = limits.smallest_subnormal if backend == "numpy" else limits.smallest_normal  # XLA flushes the others to 0
    sizes = np.array([0, least, limits.smallest_normal, 1e-20, 0.3, 5, 1e20, limits.max, np.inf], dtype)
    a, b = np.meshgrid(sizes, sizes)
    with np.errstate(all="ignore"), pa.using(dtype=dtype):
        expected = np.log(a, dtype=float) - np.log(b, dtype=float)
        assert_allclose(pa.to_numpy(pa.jit(log_ratio)(a, b)), expected, 4 * limits.eps)


@pytest.mark.parametrize("backend", ["jax"], indirect=True)
def test_a_formula_that_reuses_its_quotients_is_one_loop(backend):
    jax, x = pytest.importorskip("jax"), np.ones(2**20, np.float32)
    compiled = jax.jit(lambda a, b: pd.Laplace(a, b).kl_divergence(pd.Laplace(b, a))).lower(x, x).compile()
    assert compiled.as_text().count(" fusion(") == 1
