"""Lookup, supports, combinators and the estimator."""

import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import bijectors, distributions as d, ops

kl = pa.kl_divergence
P, Q = d.Normal([[0.0, 1.0, 2.0], [3.0, 4.0, 5.0]], 0.5), d.Normal(1.0, 2.0)
TERMS = np.log(4) + (0.25 + (P.loc - 1) ** 2) / 8 - 0.5


def test_the_most_specific_pair_wins():
    class Child(d.Normal):
        pass

    class Grandchild(Child):
        pass

    assert kl(Child(0.0, 1.0), Grandchild(1.0, 1.0)) == 0.5
    pa.register_kl(d.Normal, Grandchild)(lambda p, q: 1.0)
    pa.register_kl(Child, d.Normal)(lambda p, q: 2.0)
    pa.register_kl(Grandchild, (Child, d.Gamma))(lambda p, q: 3 * p.scale)
    members = [family(0.0, 1.0) for family in (d.Normal, Child, Grandchild)]
    assert [[kl(p, q) for q in members] for p in members] == [[0, 0, 1], [2, 2, 2], [2, 3, 3]]
    assert kl(members[2], d.Gamma(1.0, 1.0)) == 3


def test_a_users_class_is_not_judged_by_a_support_that_it_never_declared():
    class Waiting(d.Distribution):
        def _log_prob(self, x):
            return -x

    with pytest.raises(NotImplementedError, match="monte_carlo"):
        kl(Waiting(), d.Exponential(1.0))


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (Q, d.Cauchy(0.0, 1.0)),
        (d.Laplace(0.0, 1.0), d.Gumbel(0.0, 1.0)),
        (d.MixtureSameFamily(d.Categorical(probs=[1.0, 1.0]), d.Normal([0.0, 1.0], 1.0)), Q),
        (bijectors.Shift(1.0)(Q), bijectors.Shift(2.0)(Q)),
        (bijectors.Exp()(Q), bijectors.Softplus()(Q)),
        (d.Sample(d.Laplace(0.0, 1.0), 2), d.MultivariateNormalDiag([0.0, 0.0])),
    ],
)
def test_a_pair_without_a_formula_points_to_the_estimator(p, q):
    with pytest.raises(NotImplementedError, match=r"pa\.kl\.monte_carlo"):
        kl(p, q)


def test_mismatches_are_named():
    with pytest.raises(ValueError, match="equal event shapes"):
        kl(d.Dirichlet([1.0, 1.0]), d.Dirichlet([1.0, 1.0, 1.0]))
    with pytest.raises(ValueError, match="batch shapes that broadcast"):
        kl(P, d.Normal([0.0, 1.0], 1.0))
    with pytest.raises(ValueError, match="2 shares"):
        kl(d.Beta(1.0, 1.0), d.Dirichlet([1.0, 1.0, 1.0]))
    with pytest.raises(TypeError, match="two probabstract distributions"):
        kl(Q, stats.norm())
    with pytest.raises(ValueError, match="2 or more"):
        pa.kl.monte_carlo(Q, Q, samples=1)


def test_infinity_is_decided_for_each_member_and_spoils_no_gradient():
    def first(high):
        values = kl(d.Uniform([1.0, -1.0], high), d.Gamma(2.0, 1.0))
        assert pa.to_numpy(values[1]) == np.inf
        return values[0]

    assert pa.grad(first)(3.0) == pytest.approx(pa.grad(lambda h: kl(d.Uniform(1.0, h), d.Gamma(2.0, 1.0)))(3.0))
    np.testing.assert_allclose(kl(d.Uniform(0.0, 1.0), d.Uniform([0.0, 0.5], 2.0)), [np.log(2), np.inf])
    np.testing.assert_allclose(kl(d.Pareto(2.0, [2.0, 0.5]), d.Pareto(2.0, 1.0)), [np.log(4), np.inf])
    np.testing.assert_allclose(kl(d.Poisson([0.0, 1e-300]), d.Bernoulli(probs=0.5)), [np.log(2), np.inf])


@pytest.mark.parametrize(
    ("p", "q"),
    [
        (d.Cauchy(0.0, 1.0), Q),
        (d.Pareto(1.5), Q),
        (d.Pareto(0.5), d.Gamma(2.0, 1.0)),
        (d.Poisson(1.0), Q),
        (Q, d.Poisson(1.0)),
        (d.Bernoulli(probs=0.5), d.ContinuousBernoulli(probs=0.5)),
    ],
)
def test_heavy_tails_and_different_kinds_are_infinite(p, q):
    assert kl(p, q) == np.inf


@pytest.mark.parametrize(("n", "m"), [(0, 3), (5, 8), (140, 200), (5000, 10_000), (8, 5)])
def test_binomials_with_different_counts(n, m):
    p, q, k = stats.binom(n, 0.5), stats.binom(m, 0.25), np.arange(n + 1)
    expected = np.sum(p.pmf(k) * (p.logpmf(k) - q.logpmf(k)))
    assert kl(d.Binomial([n, m], probs=0.5), d.Binomial(m, probs=0.25))[0] == pytest.approx(expected, rel=1e-8)


def test_products_sum_their_parts():
    whole, nested = d.Independent(P, 2), d.Independent(d.Independent(P, 1), 1)
    priors = [d.Sample(Q, (2, 3)), d.Sample(d.Sample(Q, 3), 2), d.Independent(d.BatchBroadcast(Q, (2, 3)), 2)]
    for p in (whole, nested):
        np.testing.assert_allclose([kl(p, q) for q in priors], TERMS.sum())
    np.testing.assert_allclose(kl(d.Independent(P, 1), d.Sample(d.Normal([1.0, 1.0], 2.0), 3)), TERMS.sum(-1))
    np.testing.assert_allclose(kl(d.Sample(P, (4, 5)), d.Sample(Q, (4, 5))), 20 * TERMS)
    np.testing.assert_allclose(kl(d.MultivariateNormalDiag(P.loc, [0.5] * 3), d.Sample(Q, 3)), TERMS.sum(-1))


def test_other_combinators():
    np.testing.assert_allclose(kl(d.BatchBroadcast(P, (4, 1, 1)), Q), np.broadcast_to(TERMS, (4, 2, 3)))
    np.testing.assert_allclose(kl(P, d.BatchBroadcast(Q, (4, 1, 1))), np.broadcast_to(TERMS, (4, 2, 3)))
    np.testing.assert_allclose(kl(d.Blockwise([P[0], P[1]]), d.Blockwise([Q, Q])), TERMS.sum(0))
    masked = kl(d.Masked(P[0], [True, True, False]), d.Masked(Q, [True, False, False]))
    np.testing.assert_allclose(masked, [TERMS[0, 0], np.nan, 0])
    np.testing.assert_allclose(kl(*[bijectors.Shift(2.0)(bijectors.Exp())(one) for one in (P, Q)]), TERMS)
    np.testing.assert_allclose(kl(d.Deterministic(0.5), d.BatchBroadcast(Q, (2,))), [-stats.norm.logpdf(0.5, 1, 2)] * 2)
    np.testing.assert_array_equal(kl(d.Deterministic(0.5), d.Deterministic([0.5, 1.0])), [0, np.inf])


def test_cross_entropy():
    np.testing.assert_allclose(P.cross_entropy(Q), TERMS + stats.norm(0, 0.5).entropy())


def test_monte_carlo_reports_its_own_error():
    estimate, error = pa.kl.monte_carlo(d.Normal(0.0, 0.5), d.Normal(np.ones(2000), 2.0), samples=200, seed=0)
    assert np.mean(estimate) == pytest.approx(TERMS[0, 0], abs=5 * np.mean(error) / np.sqrt(2000))
    assert np.std(estimate) == pytest.approx(np.mean(error), rel=0.08)
    assert pa.kl.monte_carlo(d.Poisson(1.0), Q, seed=0) == (np.inf, 0)


@pytest.mark.parametrize("build", [d.Poisson, lambda a: d.Gamma(a, 1.0)], ids=["discrete", "continuous"])
def test_monte_carlo_gradients_are_unbiased(build):
    slopes = pa.grad(lambda a: ops.sum(pa.kl.monte_carlo(build(a), build(5.0), 4, seed=0).estimate))(np.full(5000, 2.0))
    exact = pa.grad(lambda a: kl(build(a), build(5.0)))(2.0)
    assert slopes.mean() == pytest.approx(exact, abs=5 * slopes.std() / np.sqrt(5000))
