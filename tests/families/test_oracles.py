import numpy as np
import pytest
from scipy import stats

from probabstract_conformance.oracles import from_log_density

CASES = {
    "logpdf": (
        from_log_density(lambda mp, x, a: (a - 1) * mp.log(x) - x - mp.loggamma(a), lambda a: [0, a, np.inf]),
        stats.gamma,
    ),
    "logpmf": (
        from_log_density(
            lambda mp, x, a: x * mp.log(a) - a - mp.loggamma(x + 1), lambda a: [0, 30, np.inf], discrete=True
        ),
        stats.poisson,
    ),
}


@pytest.mark.parametrize("density", CASES)
def test_an_oracle_from_a_log_density_agrees_with_scipy(density):
    oracle, family = CASES[density]
    ours, theirs, x = oracle(a=np.array([2.5])), family([2.5]), np.array([-1, 1, 6.5])
    for method in density, "logcdf", "logsf":
        np.testing.assert_allclose(getattr(ours, method)(x), getattr(theirs, method)(x), 1e-12)
    np.testing.assert_allclose(ours.ppf([0.02, 0.9]), theirs.ppf([0.02, 0.9]), 1e-12)
    for method in "mean", "var", "entropy":
        np.testing.assert_allclose(getattr(ours, method)(), getattr(theirs, method)(), 1e-12)
