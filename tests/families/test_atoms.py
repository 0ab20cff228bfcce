"""Bounds and folds on a base that gives mass to single points."""

from itertools import pairwise

import numpy as np
import pytest
from scipy import integrate, stats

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
    np.testing.assert_allclose(pd.Folded(FEW).quantile([0.1, 0.4, 0.6, 0.9]), [0, 0.25, 1.5, 4], sweep.tolerance)
    expected = [2 * NORMAL.pdf(0), 2 * NORMAL.pdf(0.5), NORMAL.cdf(-1), NORMAL.pdf(1.5), NORMAL.sf(2)]
    np.testing.assert_allclose(pd.Folded(CLIPPED).prob([0, 0.5, 1, 1.5, 2]), expected, sweep.tolerance)


def test_a_transformed_atom_is_refused():
    with pytest.raises(ValueError, match="transformed atom"):
        pd.Truncated(bijectors.Shift(0.1)(FEW), low=0.1)


def _statistics(atoms, density=None, edges=()):
    """The mean, variance and entropy of unnormalised `{point: mass}` and a density that is smooth between the edges."""

    def total(function):
        parts = [integrate.quad(lambda x: density(x) * function(x, density(x)), *ends)[0] for ends in pairwise(edges)]
        return sum(parts) + sum(mass * function(x, mass) for x, mass in atoms.items() if mass)

    whole = total(lambda *_: 1)
    mean = total(lambda x, _: x) / whole
    return [mean, total(lambda x, _: (x - mean) ** 2) / whole, -total(lambda _, p: np.log(p / whole)) / whole]


def _mixed(*components):
    return pd.Mixture(pd.Categorical(probs=[0.25, 0.75]), list(components))


COUNTS = {k: 0.75 * stats.poisson.pmf(k, 3) for k in range(60)}
TWO_NORMALS = stats.norm([0, 1], 1)
WITH_ATOMS = {
    "window on outcomes": (pd.Truncated(FEW, 0.0, 1.5), 0.25, {0: 0.2, 0.25: 0.3, 1.5: 0.15}),
    "window to a rounded outcome": (
        pd.Truncated(pd.FiniteDiscrete([0.1, 3 * 0.1, 0.5], probs=[0.2, 0.5, 0.3]), high=0.3),
        0.3,
        {0.1: 0.2, 0.3: 0.5},
    ),
    "clipped outcomes": (pd.Censored(FEW, 0.0, 1.5), 1.5, {0: 0.3, 0.25: 0.3, 1.5: 0.4}),
    "folded outcomes": (pd.Folded(FEW), 0.25, {0: 0.2, 0.25: 0.3, 1.5: 0.25, 4: 0.25}),
    "folded samples": (pd.Folded(pd.Empirical([-2.0, 0.5, 2.0, 2.0, -0.5, 3.0])), 2, {0.5: 2, 2: 3, 3: 1}),
    "window on a clipped": (pd.Truncated(CLIPPED, 0.0), 0, {2: NORMAL.sf(2)}, NORMAL.pdf, [0, 2]),
    "clipped twice": (pd.Censored(CLIPPED, 0.5), None, {0.5: NORMAL.cdf(0.5), 2: NORMAL.sf(2)}, NORMAL.pdf, [0.5, 2]),
    "folded clipped": (
        pd.Folded(CLIPPED),
        0,
        {1: NORMAL.cdf(-1), 2: NORMAL.sf(2)},
        lambda x: NORMAL.pdf(x) * (1 + (x < 1)),
        [0, 1, 2],
    ),
    "clipped hurdle": (
        pd.Censored(pd.Hurdle(pd.Exponential(0.5), 0.6), high=3.0),
        0,
        {0: 0.6, 3: 0.4 * np.exp(-1.5)},
        lambda x: 0.2 * np.exp(-x / 2),
        [0, 3],
    ),
    "window on a point among counts": (
        pd.Truncated(_mixed(pd.Deterministic(5.0), pd.Poisson(3.0)), 0.5),
        5,
        COUNTS | {0: 0, 5: COUNTS[5] + 0.25},
    ),
    "mixture of two clipped": (
        pd.MixtureSameFamily(pd.Categorical(probs=[0.25, 0.75]), pd.Censored(pd.Normal([0.0, 1.0], 1.0), 0.5)),
        None,
        {0.5: TWO_NORMALS.cdf(0.5) @ [0.25, 0.75]},
        lambda x: TWO_NORMALS.pdf(x) @ [0.25, 0.75],
        [0.5, 12],
    ),
    "inflated clipped": (
        pd.Inflated(CLIPPED, inflated_loc_probs=0.5),
        0,
        {-1: NORMAL.cdf(-1), 0: 1, 2: NORMAL.sf(2)},
        NORMAL.pdf,
        [-1, 2],
    ),
    "stretched clipped": (
        bijectors.Scale(3.0)(CLIPPED),
        None,
        {-3: NORMAL.cdf(-1), 6: NORMAL.sf(2)},
        stats.norm(0, 3).pdf,
        [-3, 6],
    ),
    "exponential of a clipped": (
        bijectors.Exp()(CLIPPED),
        None,
        {np.exp(-1): NORMAL.cdf(-1), np.exp(2): NORMAL.sf(2)},
        stats.lognorm(1).pdf,
        np.exp([-1, 2]),
    ),
}


@pytest.mark.parametrize("name", WITH_ATOMS)
def test_statistics_count_atoms_and_densities(name):
    ours, mode, *theirs = WITH_ATOMS[name]
    np.testing.assert_allclose([ours.mean(), ours.variance(), ours.entropy()], _statistics(*theirs), 1e-9)
    if mode is not None:
        np.testing.assert_allclose(ours.mode(), mode, 1e-9, 1e-9)


def test_a_spike_on_a_density_has_only_its_own_mass():
    np.testing.assert_allclose(
        pd.Inflated(CLIPPED, inflated_loc_probs=0.25, inflated_loc=[0, 2]).prob([0, 2]),
        [0.25, 0.25 + 0.75 * NORMAL.sf(2)],
    )


def test_a_window_that_opens_on_a_density_starts_from_nothing(sweep):
    window, low = pd.Truncated(CLIPPED, 1.0), 1 + 2.0**-16
    np.testing.assert_allclose(window.cdf([1, low]), [0, (NORMAL.cdf(low) - NORMAL.cdf(1)) / NORMAL.sf(1)], 1e-4)


@pytest.mark.parametrize("scale", [2.0, -2.0, -0.3])
def test_the_quantiles_of_stretched_outcomes_lead_back(scale):
    stretched = bijectors.Shift(0.3125)(bijectors.Scale(scale)(FEW))
    masses = FEW.probs[:: int(np.sign(scale))]
    points = stretched.quantile(np.cumsum(masses) - 0.05)
    np.testing.assert_allclose([stretched.prob(points), stretched.cdf(points)], [masses, np.cumsum(masses)])
