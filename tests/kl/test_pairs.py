"""Every closed form against quadrature or summation, with its gradient."""

import itertools

import numpy as np
import pytest

import probabstract as pa
from probabstract_conformance.kl_oracles import FAMILIES, pair_row

ACROSS = {
    "Bernoulli": "Poisson ProbitBernoulli Binomial Geometric Categorical",
    "Beta": "ContinuousBernoulli Dirichlet Exponential Gamma Normal Uniform",
    "Binomial": "Poisson",
    "Categorical": "OrderedLogistic Poisson",
    "Chi2": "Gamma Exponential",
    "CirculantNormal": "Independent",
    "ContinuousBernoulli": "Exponential Normal Uniform",
    "Dirichlet": "Beta",
    "Exponential": "Gamma Gumbel Normal",
    "Gamma": "Chi2 Exponential Gumbel Normal",
    "GaussianProcess": "MultivariateNormalTriL",
    "Gumbel": "Normal",
    "Independent": "CirculantNormal MultivariateNormalTriL",
    "Kumaraswamy": "Beta Gamma",
    "Laplace": "Normal",
    "LogNormal": "Gamma Normal",
    "MultivariateNormalDiag": "MultivariateNormalDiagPlusLowRankCovariance",
    "MultivariateNormalDiagPlusLowRankCovariance": "MultivariateNormalTriL MultivariateNormalDiag",
    "MultivariateNormalTriL": "GaussianProcess MultivariateNormalDiagPlusLowRankCovariance",
    "Normal": "Gumbel Laplace",
    "Pareto": "Exponential Gamma Normal",
    "PowerSpherical": "SphericalUniform VonMisesFisher",
    "SphericalUniform": "VonMisesFisher",
    "Uniform": "Beta ContinuousBernoulli Exponential Gamma Gumbel Normal Pareto",
    "VonMisesFisher": "SphericalUniform",
    "Weibull": "Gamma",
}
NO_OWN_PAIR = {"Kumaraswamy", "PowerSpherical", "SphericalUniform"}
FINITE = [(name, name) for name in FAMILIES if name not in NO_OWN_PAIR]
FINITE += [(p, q) for p, others in ACROSS.items() for q in others.split()]

BOUNDED = ["Beta", "ContinuousBernoulli", "Pareto", "Uniform"]
INFINITE = [
    *itertools.product(["Beta", "ContinuousBernoulli"], ["Pareto"]),
    *itertools.product(["Exponential", "Gamma"], BOUNDED),
    *itertools.product(["Gumbel", "Laplace", "Normal"], [*BOUNDED, "Exponential", "Gamma"]),
    *itertools.product(["Pareto"], ["Beta", "ContinuousBernoulli", "Uniform"]),
    *itertools.product(["Poisson"], ["Bernoulli", "Binomial"]),
    ("Binomial", "Bernoulli"),
    ("Categorical", "Bernoulli"),
    ("Normal", "LogNormal"),
]


@pytest.mark.parametrize(("p", "q"), FINITE)
def test_finite_pair(p, q):
    row = pair_row(p, q)
    inputs = row.arrays()
    value, gradients = pa.value_and_grad(lambda inputs: row.function(**inputs))(inputs)
    assert value == pytest.approx(row.oracle(**inputs), rel=1e-9)
    rng = np.random.default_rng(0)
    moves = {name: x * rng.uniform(-1, 1, x.shape) for name, x in inputs.items()}
    ahead, behind = [row.oracle(**{name: x + h * moves[name] for name, x in inputs.items()}) for h in (1e-5, -1e-5)]
    slope = sum(np.sum(gradients[name] * move) for name, move in moves.items())
    assert slope == pytest.approx((ahead - behind) / 2e-5, rel=1e-6, abs=1e-8)


@pytest.mark.parametrize(("p", "q"), INFINITE)
def test_infinite_pair(p, q):
    row = pair_row(p, q)
    assert row.function(**row.arrays()) == row.oracle(**row.arrays()) == np.inf


@pytest.mark.parametrize("name", [p for p, q in FINITE if p == q])
def test_a_distribution_is_no_distance_from_itself(name):
    family = FAMILIES[name]
    value, gradients = pa.value_and_grad(lambda p: pa.kl_divergence(family.build(**p), family.build(**family.p)))(
        {name: np.array(value) for name, value in family.p.items()}
    )
    assert abs(value) < 1e-15
    if name not in ("Pareto", "Uniform"):  # their supports move, so the minimum is at an edge
        assert all(np.abs(gradient).max() < 1e-13 for gradient in gradients.values())
