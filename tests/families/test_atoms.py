"""Bounds and folds on a base that gives mass to single points."""

import numpy as np
import pytest
from scipy import stats

from probabstract import bijectors, distributions as pd

FEW = pd.FiniteDiscrete([-1.5, 0.0, 0.25, 1.5, 4.0], probs=[0.1, 0.2, 0.3, 0.15, 0.25])
CLIPPED = pd.Censored(pd.Normal(0.0, 1.0), -1.0, 2.0)
NORMAL = stats.norm()


def test_a_window_keeps_the_atoms_on_its_bounds(sweep):
    window = pd.Truncated(FEW, 0.0, 1.5)
    np.testing.assert_allclose(window.prob([-1.5, 0, 0.25, 1, 1.5]), np.array([0, 0.2, 0.3, 0, 0.15]) / 0.65, 1e-6)
    np.testing.assert_allclose(window.cdf([-1, 0, 1, 1.5]), np.array([0, 0.2, 0.5, 0.65]) / 0.65, 1e-6)
    np.testing.assert_allclose(window.quantile([0.1, 0.5, 0.9]), [0, 0.25, 1.5], sweep.tolerance)
    values, counts = np.unique(window.sample(4000, seed=0), return_counts=True)
    np.testing.assert_array_equal(values, [0, 0.25, 1.5])
    np.testing.assert_allclose(counts / 4000, np.array([0.2, 0.3, 0.15]) / 0.65, atol=0.03)


def test_a_window_on_an_atom_and_a_density(sweep):
    window, total = pd.Truncated(CLIPPED, -1.0, 1.0), NORMAL.cdf(1)
    np.testing.assert_allclose(window.prob([-1, 0.5]), np.array([NORMAL.cdf(-1), NORMAL.pdf(0.5)]) / total, 1e-6)
    np.testing.assert_allclose(window.quantile([0.1, 0.8]), [-1, NORMAL.ppf(0.8 * total)], sweep.tolerance)


def test_censoring_twice(sweep):
    twice = pd.Censored(CLIPPED, -0.5, 2.0)
    np.testing.assert_allclose(
        twice.prob([-0.5, 1, 2]), [NORMAL.cdf(-0.5), NORMAL.pdf(1), NORMAL.sf(2)], sweep.tolerance
    )
    np.testing.assert_allclose(pd.Censored(FEW, 0.0, 1.5).prob([0, 0.25, 1.5]), [0.3, 0.3, 0.4], sweep.tolerance)


def test_folding_adds_atoms_to_atoms_and_densities_to_densities(sweep):
    np.testing.assert_allclose(pd.Folded(FEW).prob([0, 0.25, 1, 1.5]), [0.2, 0.3, 0, 0.25], sweep.tolerance)
    np.testing.assert_allclose(pd.Folded(FEW).cdf([0, 1, 1.5]), [0.2, 0.5, 0.75], sweep.tolerance)
    expected = [2 * NORMAL.pdf(0), 2 * NORMAL.pdf(0.5), NORMAL.cdf(-1), NORMAL.pdf(1.5), NORMAL.sf(2)]
    np.testing.assert_allclose(pd.Folded(CLIPPED).prob([0, 0.5, 1, 1.5, 2]), expected, sweep.tolerance)


def test_what_atoms_rule_out_is_named():
    with pytest.raises(ValueError, match="transformed atom"):
        pd.Truncated(bijectors.Shift(0.1)(FEW), low=0.1)
    for distribution in pd.Truncated(CLIPPED, 0.0), pd.Censored(CLIPPED, 0.0), pd.Folded(CLIPPED):
        with pytest.raises(NotImplementedError, match="has no"):
            distribution.mean()
