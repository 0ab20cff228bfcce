import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import distributions as d

COVARIANCE = np.array([[12.0, 10.0], [10.0, 12.0]])


def gaussian():
    pa.rv("x", d.MultivariateNormalTriL([120.0, 4.0], np.linalg.cholesky(COVARIANCE)))


def test_full_rank_recovers_a_gaussian(backend):
    fitted = pa.infer.variational(pa.Model(gaussian), "full_rank", samples=4, seed=0)
    assert fitted.converged and fitted.elbo == pytest.approx(0, abs=1e-6)
    np.testing.assert_allclose(pa.to_numpy(fitted.distribution.covariance()), COVARIANCE, rtol=1e-3)
    np.testing.assert_allclose(fitted.sample(100, seed=0)["x"].mean(0), [120, 4], atol=1.5)


def test_mean_field_matches_the_precision():
    fitted = pa.infer.variational(pa.Model(gaussian), samples=4, seed=0)
    np.testing.assert_allclose(fitted.distribution.variance(), 1 / np.diag(np.linalg.inv(COVARIANCE)), rtol=1e-3)


def test_the_mode_is_that_of_the_constrained_variable(backend):
    def rate(y):
        pa.deterministic("twice", 2 * pa.rv("y", d.Poisson(pa.rv("rate", d.Gamma(3, 1))), observed=y))

    mode = pa.infer.find_map(pa.Model(rate, [4.0, 6.0]))
    assert mode.converged and mode["rate"] == pytest.approx(12 / 3, rel=1e-4)
    assert mode.log_prob == pytest.approx(stats.gamma(3).logpdf(4) + stats.poisson(4).logpmf([4, 6]).sum())


def test_forward_kl_without_a_closed_form_matches_moments():
    fitted = pa.infer.fit_kl(d.Normal(0, 1), d.Weibull(3, 2), "forward").distribution
    assert [fitted.mean(), fitted.variance()] == pytest.approx(stats.weibull_min(3, scale=2).stats(), rel=0.04)


def test_discrete_variables_are_refused():
    with pytest.raises(ValueError, match="site 'k' is discrete"):
        pa.infer.variational(pa.Model(lambda: pa.rv("k", d.Poisson(2))))
