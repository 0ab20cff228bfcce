"""Formulas that the NumPy plugin compiles whole, and its other ways with long arrays."""

import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import distributions as d, ops
from probabstract_numpy.long_arrays import LONG

EDGES = [0.0, np.inf, np.nan, -1.0]


def decades(generator, low, high):
    return 10 ** generator.uniform(low, high, LONG)


@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 3e-12), ("float32", 1e-7)])
@pytest.mark.parametrize("name", ["gammainc", "gammaincc"])
def test_incomplete_gamma_functions_of_long_arrays(name, dtype, tolerance):
    generator = np.random.default_rng(0)
    a = decades(generator, -4, 3)
    x = np.choose(np.arange(LONG) % 3, [generator.gamma(a) + 1e-30, a + 1, decades(generator, -5, 3)])
    a, x = a.astype(dtype), np.r_[EDGES, x[len(EDGES) :]].astype(dtype)
    expected = getattr(special, name)(a, x, dtype=float)
    np.testing.assert_allclose(getattr(pa.special, name)(a, x), expected, tolerance, 1e3 * np.finfo(dtype).tiny)


def test_the_incomplete_beta_function_of_long_arrays():
    generator = np.random.default_rng(0)
    a, b = decades(generator, -1, 2.5), decades(generator, -1, 2.5)
    x = np.where(np.arange(LONG) % 2, generator.beta(a, b), generator.random(LONG))
    x[: len(EDGES) + 1] = *EDGES, 1.0
    np.testing.assert_allclose(pa.special.betainc(a, b, x), special.betainc(a, b, x), 3e-12, 1e-200)


def test_rejected_elements_draw_alike_gathered_or_in_their_lanes():
    rates = np.random.default_rng(0).uniform(5, 15, 16 * LONG)
    np.testing.assert_array_equal(pa.random.poisson(3, rates)[:100], pa.random.poisson(3, rates[:100]))


def test_a_recording_notices_when_any_element_needs_the_other_side_of_a_cond():
    levels = pa.random.uniform(5, 50)
    for low in (0.0, 0.0, 30.0, 0.0):  # the remote window takes further steps
        lows = np.r_[low, np.zeros(49)]
        draws = d.TruncatedNormal(0.0, 1.0, lows, lows + 1).sample(seed=5)
        np.testing.assert_allclose(draws, stats.truncnorm.ppf(levels, lows, lows + 1), 1e-10)


def test_quantiles_whose_plain_steps_fail_are_searched_for():
    df, shift, p = np.array([[3.0, 3.0, 0.5], [2.0, 3000.0, 1.0], [0.3, 0.3, 0.99]])
    np.testing.assert_allclose(d.NoncentralChi2(df, shift).quantile(p), stats.ncx2.ppf(p, df, shift), 1e-10)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_many_tiny_matrices(size):
    roots, others = np.random.default_rng(0).normal(size=(2, 300, size, size))
    matrices = roots @ roots.mT + np.eye(size)
    factors = np.linalg.cholesky(matrices)
    np.testing.assert_allclose(ops.matmul(roots[:, None], others[..., :1]), roots[:, None] @ others[..., :1], 0, 1e-13)
    np.testing.assert_allclose(ops.cholesky_inverse(factors), np.linalg.inv(matrices), 0, 1e-13)
    matrices[0, 0, 0], matrices[1, -1, -1], matrices[2], matrices[3, -1, 0], factors[:4] = -1, -1, 0, np.nan, np.nan
    np.testing.assert_allclose(ops.cholesky_or_nan(np.tril(matrices)), factors, 0, 1e-13)
