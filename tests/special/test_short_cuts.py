"""Batches in which only some elements need a careful formula."""

import mpmath as mp
import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import distributions as d, ops
from probabstract.special.short_cuts import short_cut

LIMITS = {"float64": 1e-11, "float32": 1e-5}


def gamma_divergence(a, b):
    return mp.loggamma(b) - mp.loggamma(a) + (a - b) * mp.digamma(a)


def test_only_the_elements_that_cancel_reach_the_careful_formula():
    @short_cut(lambda x: (ops.exp(x) - 1, 1.0))
    def marked(x):
        return ops.full_like(x, -1.0)

    np.testing.assert_allclose(marked(np.log([2.0, 1 + 1e-9, 3.0])), [1, -1, 2])


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("repeats", [1, 30_000])
def test_far_near_and_equal_parameters_together(dtype, repeats):
    a, b = np.array([[2, 3, 3, 1e6, 0.5], [5, 3 + 2**-20, 3, 1e6 + 1, 0.25]], dtype)
    with mp.workdps(50):
        pairs = [[mp.mpf(float(x)) for x in pair] for pair in zip(a, b, strict=True)]
        gammas = [float(gamma_divergence(x, y)) for x, y in pairs]
        betas = [float(2 * gamma_divergence(x, y) - gamma_divergence(2 * x, 2 * y)) for x, y in pairs]
    a, b = np.tile(a, (repeats, 1)), np.tile(b, (repeats, 1))
    for build, expected in [
        (lambda x: d.Gamma(x, 2.0), gammas),
        (lambda x: d.Dirichlet(np.stack([x, x], -1)), betas),
    ]:
        for _ in range(3 if repeats == 1 else 1):  # later calls are replayed
            found = pa.kl_divergence(build(a), build(b))
            assert found.dtype == dtype
            np.testing.assert_allclose(found[[0, -1]], [expected] * 2, LIMITS[dtype])


def test_an_edge_in_the_batch_spoils_no_gradient():
    x, b = np.array([0.0, 0.25, 0.5]), np.array([3.0, 4.0, 2e6])
    slopes = pa.grad(lambda b: ops.sum(d.Beta(1.0, b).log_prob(x)))(b)
    np.testing.assert_allclose(slopes, 1 / b + np.log1p(-x), 1e-11)


@pytest.mark.parametrize("noncentrality", [0.0, 3.9, 9.9, 31.0, 120.0, 900.0])
def test_noncentral_tails_with_each_number_of_terms(noncentrality):
    theirs = stats.ncx2(3.5, noncentrality) if noncentrality else stats.chi2(3.5)
    x, ours = theirs.ppf(special.expit(np.linspace(-25, 25, 11))), d.NoncentralChi2(3.5, noncentrality)
    np.testing.assert_allclose(ours.cdf(x), theirs.cdf(x), 1e-11)
    np.testing.assert_allclose(ours.survival_function(x), theirs.sf(x), 1e-11)
    np.testing.assert_allclose(ours.prob(x), theirs.pdf(x), 1e-11)
