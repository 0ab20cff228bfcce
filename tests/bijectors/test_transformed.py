"""TransformedDistribution, against the SciPy families that it can build."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import probabstract as pa
from probabstract import bijectors as b, distributions as d

NORMAL = d.Normal(0.0, 1.0)
METHODS = {"log_prob": "logpdf", "cdf": "cdf", "log_cdf": "logcdf", "survival_function": "sf"}
LEVELS = np.array([0, 1e-30, 1e-6, 0.04, 0.3, 0.5, 0.97, 1])


def affine(shift, scale):
    return b.Shift(shift)(b.Scale(scale))


SCALARS = {
    "log-normal": (b.Exp()(d.Normal(0.5, 0.8)), stats.lognorm(0.8, scale=np.exp(0.5)), np.exp(0.5 - 0.64)),
    "mirrored normal": (affine(1.0, -2.0)(NORMAL), stats.norm(1, 2), 1),
    "inverse gamma": (b.Reciprocal()(d.Gamma(5.0, 2.0)), stats.invgamma(5, scale=2), 1 / 3),
    "gumbel": (b.Chain([b.Scale(-1.0), b.Log()])(d.Exponential(1.0)), stats.gumbel_r(), 0),
    "weibull": (b.Power(0.5)(d.Exponential(1.0)), stats.weibull_min(2), 0.5**0.5),
    "logit-normal": (b.Sigmoid()(d.Normal(0.0, 0.5)), stats.johnsonsb(0, 2), 0.5),
    "logistic": (b.Invert(b.Sigmoid())(d.Uniform(0.0, 1.0)), stats.logistic(), 0),
    "by an inverted chain": (b.Invert(b.Chain([b.Scale(-1.0), b.Log()]))(NORMAL), stats.lognorm(1), np.exp(-1)),
}


@pytest.mark.parametrize("name", SCALARS)
def test_every_method_of_a_monotone_scalar(name):
    ours, theirs, mode = SCALARS[name]
    y = np.array([-np.inf, -3, -0.5, 0.01, 0.4, 0.9, 2.5, 9, np.inf, np.nan])
    for method, their_method in METHODS.items():
        with np.errstate(all="ignore"):
            expected = getattr(theirs, their_method)(y)
        expected = np.where(np.isinf(y) & (method == "log_prob"), -np.inf, expected)
        assert_allclose(getattr(ours, method)(y), expected, 1e-9, 1e-300, err_msg=method)
    assert_allclose(ours.quantile(LEVELS), theirs.ppf(LEVELS), 1e-9, 1e-15)
    found = [ours.median(), ours.mean(), ours.variance(), ours.entropy(), ours.mode()]
    assert_allclose(found, [theirs.median(), theirs.mean(), theirs.var(), theirs.entropy(), mode], 1e-7, 1e-9)


def test_a_batch_may_go_both_ways_and_be_sliced():
    both = b.Scale([[2.0], [-3.0]])(d.Gamma([2.0, 3.0, 4.0], 1.0))
    gamma = stats.gamma([2, 3, 4])
    assert both.batch_shape == (2, 3)
    assert_allclose(both.cdf([[4.0], [-6.0]]), [gamma.cdf(2), gamma.sf(2)])
    assert_allclose(both.quantile(1e-20), [2 * gamma.ppf(1e-20), -3 * gamma.isf(1e-20)])
    assert_allclose(both[1, 1:].log_prob(-6.0), gamma.logpdf(2)[1:] - np.log(3))
    assert np.unique(b.Shift([0.0, 0.0])(NORMAL).sample(seed=0)).size == 2


def test_moments_where_the_draws_saturate():
    def moment(power):
        return integrate.quad(
            lambda x: (3 * special.expit(x)) ** power * stats.norm.pdf(x, 5, 30), -300, 300, points=[0]
        )[0]

    squeezed = b.Sigmoid(0.0, [3.0, 3.0])(d.Normal(5.0, 30.0))
    assert_allclose([squeezed.mean(), squeezed.variance()], [[moment(1)] * 2, [moment(2) - moment(1) ** 2] * 2], 1e-4)
    assert_allclose(b.Softplus()(d.Normal(0.0, 1000.0)).mean(), 1000 / np.sqrt(2 * np.pi), 1e-5)
    assert np.isfinite(b.Tanh()(d.Normal(0.0, 100.0)).sample_and_log_prob(50, seed=0)[1]).all()


def test_an_affine_map_of_vectors():
    rng = np.random.default_rng(0)
    matrices, loc, scales = rng.normal(size=(2, 3, 3)), rng.normal(size=3), np.array([1.0, 2.0, 0.5])
    ours = b.Chain([b.Shift(1e8), b.ScaleMatvec(matrices)])(d.MultivariateNormalDiag(loc, scales))
    theirs = stats.multivariate_normal(1e8 + matrices[1] @ loc, matrices[1] * scales**2 @ matrices[1].T)
    assert_allclose([ours.mean()[1], ours.mode()[1]], [theirs.mean] * 2, 1e-15)
    assert_allclose(ours.covariance()[1], theirs.cov, 1e-12)
    assert_allclose(ours.stddev()[1], np.sqrt(np.diag(theirs.cov)), 1e-12)
    assert_allclose(ours.entropy()[1], theirs.entropy(), 1e-12)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(("shift", "scale"), [(1, 1), (0, 0.1), (-0.3, 0.1), (1000, -0.7), (4, -2)])
def test_a_discrete_base_keeps_its_masses(dtype, shift, scale):
    ours, poisson, k = affine(shift, scale)(d.Poisson(3.0)), stats.poisson(3), np.arange(-2, 9)
    y, is_rising = np.round(shift + scale * k, 6), scale > 0
    with pa.using(dtype=dtype):
        assert_allclose(ours.prob(y), poisson.pmf(k), 1e-5)
        assert (ours.prob(y + 0.3 * scale) == 0).all()
        assert_allclose(ours.cdf(y), poisson.cdf(k) if is_rising else poisson.sf(k - 1), 1e-5)
        at_atoms = ours.cdf(y[2:])
        assert_allclose(ours.quantile(at_atoms)[at_atoms < 1], y[2:][at_atoms < 1], 1e-5, 1e-6)
        assert_allclose([ours.mean(), ours.entropy()], [shift + 3 * scale, poisson.entropy()], 1e-5, 1e-6)
        draws, log_probs = ours.sample_and_log_prob(20, seed=0)
        assert_allclose(ours.log_prob(draws), log_probs, 1e-5)
    assert ours.support.is_discrete == isinstance(scale, int)


def test_a_curved_map_of_a_discrete_base():
    ours = b.Exp()(d.Binomial(4, probs=0.25))
    assert_allclose(ours.prob(np.exp([0, 1.5, 3])), stats.binom(4, 0.25).pmf([0, 1.5, 3]))
    assert_allclose([ours.mean(), ours.mode()], [(0.75 + np.e / 4) ** 4, np.e])


def test_discrete_vectors():
    ours = b.Scale([0.1, 0.7])(d.Independent(d.Poisson([1.0, 2.0]), 1))
    assert ours.support.is_discrete
    assert_allclose(ours.prob([[0.3, 2.1], [0.3, 2.0]]), [stats.poisson([1, 2]).pmf(3).prod(), 0])


def test_the_ends_of_a_support_survive_rounding():
    rng = np.random.default_rng(0)
    shift, scale, high = rng.normal(0, 100, 200), rng.normal(size=200), rng.uniform(0.1, 3, 200)
    ours, ends = affine(shift, scale)(d.Uniform(0.0, high)), shift + scale * high
    assert_allclose(ours.log_prob(ends), -np.log(high * abs(scale)))
    assert (ours.log_prob(np.nextafter(ends, np.inf * scale)) == -np.inf).all()


def test_folds_count_every_preimage():
    y = np.array([-1, 0.2, 3])
    assert_allclose(b.AbsoluteValue()(d.Normal(1.0, 1.0)).log_prob(y), stats.foldnorm(1).logpdf(y))
    for square in (b.Square(), b.Power(2.0)):
        assert_allclose(square(NORMAL).log_prob(y), stats.chi2(1).logpdf(y))
        assert_allclose([square(NORMAL).mean(), square(NORMAL).variance()], [1, 2])
        assert_allclose(square(d.Exponential(1.0)).cdf(y), stats.weibull_min(0.5).cdf(y))
    chain = b.Chain([b.Scale(2.0), b.AbsoluteValue(), b.Shift(-2.0)])
    draws, log_probs = chain(NORMAL).sample_and_log_prob(5, seed=0)
    assert_allclose(log_probs, stats.foldnorm(2, scale=2).logpdf(draws))
    assert_allclose(chain(d.Poisson(3.0)).prob([0, 2]), [stats.poisson(3).pmf(2), stats.poisson(3).pmf([1, 3]).sum()])


@pytest.mark.parametrize("bijector", [b.AbsoluteValue(), b.Square(), b.Reciprocal()])
def test_a_map_that_turns_has_no_tails(bijector):
    assert np.isfinite(bijector(NORMAL).log_prob(0.5))
    with pytest.raises(NotImplementedError, match="not monotone"):
        bijector(NORMAL).cdf(0.5)


@pytest.mark.parametrize(
    ("bijector", "outside"),
    [
        (b.Chain([b.ScaleMatvecTriL([[1, 0, 0], [1, 1, 0], [0, 0, 1]]), b.Exp()]), [2.0, 1.0, 1.0]),
        (b.Chain([b.Shift(1.0), b.Ascending()]), [1.0, 0.5, 2.0]),
        (b.Blockwise([b.Identity(), b.Tanh()], [2, 1]), [0.0, 0.0, 2.0]),
        (b.SoftmaxCentered(), [0.5, 0.5, 0.5, 0.5]),
        (b.IteratedSigmoidCentered(), [0.5, 0.5, 0.0, 0.0]),
        (b.FillScaleTriL(), [[1.0, 0.0], [0.5, -1.0]]),
        (b.FillScaleTriL(), [[1.0, 0.5], [0.5, 1.0]]),
        (b.Chain([b.CholeskyOuterProduct(), b.FillScaleTriL()]), [[1.0, 2.0], [2.0, 1.0]]),
    ],
)
def test_vectors_outside_the_image_leave_gradients_alone(bijector, outside):
    def log_prob(loc, y):
        return bijector(d.MultivariateNormalDiag(loc)).log_prob(y)

    loc = np.array([0.1, 0.2, 0.3])
    inside, expected = bijector(d.MultivariateNormalDiag(loc)).sample_and_log_prob(seed=0)
    both = np.stack([inside, outside])
    assert_allclose(log_prob(loc, both), [expected, -np.inf])
    assert_allclose(pa.grad(lambda loc: log_prob(loc, both)[0])(loc), pa.grad(log_prob)(loc, inside))


def test_shapes_that_do_not_fit_are_named():
    with pytest.raises(ValueError, match="Wrap it in Independent"):
        b.Ascending()(NORMAL)
    with pytest.raises(ValueError, match="does not fit events"):
        b.Scale([1.0, 2.0, 3.0])(d.MultivariateNormalDiag([0.0, 0.0]))
    with pytest.raises(ValueError, match="vectors of length 3"):
        b.ScaleMatvecDiag([1.0, 2.0, 3.0])(d.MultivariateNormalDiag([0.0, 0.0]))


def test_gradients_follow_the_ends_of_the_support():
    assert_allclose(pa.grad(lambda a: b.Exp()(d.Uniform(0.0, a)).mean())(2.0), (np.exp(2) + 1) / 4, 1e-7)
    assert_allclose(pa.grad(lambda a: b.Chain([b.Scale(a), b.Shift(3.0), b.Exp()])(NORMAL).support.low)(2.0), 3)
    assert_allclose(pa.grad(lambda a: b.Chain([b.Shift(a), b.Exp()])(NORMAL).mean())(2.0), 1, 1e-7)
    for bijector in (b.Power, b.KumaraswamyCDF, b.WeibullCDF, b.Softplus):
        slopes = pa.grad(lambda a, to=bijector: pa.ops.sum(to(a)(d.Uniform(0.0, 1.0)).quantile([0, 0.5])))(0.5)
        assert np.isfinite(slopes)


@pytest.mark.parametrize("scale", [0.1, -0.7])
def test_atoms_keep_their_mass_beside_a_density(scale):
    ours, tail = affine(0.3, scale)(d.Censored(NORMAL, -1.0, 30.0)), stats.norm.logcdf
    y = np.round(0.3 + scale * np.array([-1.5, -1, 0.5, 30]), 6)
    assert_allclose(ours.log_prob(y), [-np.inf, tail(-1), stats.norm.logpdf(0.5) - np.log(abs(scale)), tail(-30)])
    points = b.Scale(scale)(d.Empirical([0.3, 0.7, 0.7, 1.9]))
    y = np.round(scale * np.array([0.3, 0.5, 0.7, 1.9]), 6)
    assert_allclose(points.prob(y), [0.25, 0, 0.5, 0.25])
    assert_allclose(points.cdf(y), [0.25, 0.25, 0.75, 1] if scale > 0 else [1, 0.75, 0.75, 0.25])
    assert_allclose(points.quantile([0.25, 0.3, 0.75, 0.8]), np.sort(y[[0, 2, 2, 3]]))
    assert_allclose(points.mean(), y[[0, 2, 2, 3]].mean())
    assert_allclose(b.Exp()(points).mean(), np.exp(y[[0, 2, 2, 3]]).mean())
