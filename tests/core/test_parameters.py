import inspect
import pickle

import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import bijectors, constraints, distributions, ops
from probabstract.parameters import parameter

Normal = distributions.Normal


class Rayleigh(distributions.Distribution):
    scale = parameter(constraints.positive)

    def _support(self):
        return constraints.nonnegative

    def _log_prob(self, x):
        return ops.log(x / self.scale**2) - (x / self.scale) ** 2 / 2


class Shifted(distributions.Distribution):
    """In TFP's manner."""

    def __init__(self, loc, validate_args=False, name="Shifted"):
        self.loc = np.asarray(loc, float)
        super().__init__(dtype="float32", validate_args=validate_args, parameters={"loc": loc}, name=name)

    def _log_prob(self, x):
        return Normal(self.loc, 1).log_prob(x)

    def _sample_n(self, n, seed=None):
        return Normal(self.loc, 1).sample(n, seed=seed)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Normal(0, -1), "Normal: scale must be .*positive, got -1"),
        (lambda: Normal(0, ops.asarray([1.0, 0.0])), r"scale must be .*positive, got 0.0 at index \(1,\)"),
        (lambda: Normal(np.nan, 1), "loc must be a finite number, got nan"),
        (lambda: Normal([0, 1], [1, 2, 3]), r"do not broadcast: loc \(2,\), scale \(3,\)"),
        (lambda: Normal([0, 1], 1).log_prob([1, 2, 3]), r"value has shape \(3,\).*loc \(2,\)"),
        (lambda: distributions.Categorical(probs=[0.5, 0.5], logits=[0, 0]), "exactly one of probs and logits"),
        (lambda: distributions.Categorical(probs=0.5), "probs needs 1 or more axes"),
        (lambda: distributions.MultivariateNormalTriL([0, 0], [[2, 1], [1, 2]]), "must be lower triangular"),
        (lambda: distributions.MultivariateNormalTriL([0, 0]).log_prob([1, 2, 3]), r"event shape \(2,\)"),
        (lambda: Rayleigh(-2), "Rayleigh: scale must be"),
    ],
)
def test_mistakes_are_named(backend, build, message):
    with pytest.raises(ValueError, match=message):
        build()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: distributions.Categorical([0.5, 0.5]), "by keyword: .*probs, logits"),
        (lambda: Normal(0, scal=1), "Did you mean 'scale'"),
        (lambda: Normal(0), "needs scale"),
        (lambda: Normal("zero", 1), "loc must be an array of numbers"),
    ],
)
def test_wrong_calls_are_named(build, message):
    with pytest.raises(TypeError, match=message):
        build()


@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
def test_an_invalid_parameter_that_cannot_be_seen_gives_nan(backend):
    def everything(scale):
        normal = Normal(0.0, scale)
        joint = distributions.Independent(Normal(0.0, scale[:, None]), 1)
        methods = [
            normal.mean(),
            normal.cdf(np.inf),
            normal.sample(seed=0),
            normal.log_prob(np.inf),
            joint.log_prob([0]),
        ]
        return ops.stack([*methods, normal.kl_divergence(Normal(0, 1))])

    assert np.isnan(pa.to_numpy(pa.jit(everything)([1.0, -1.0]))).tolist() == [[False, True]] * 6


def test_an_array_changed_after_construction_is_checked_again():
    scale = np.ones(2)
    normal = Normal(0, scale)
    scale[1] = -1
    with pytest.raises(ValueError, match="scale"):
        normal.mean()


@pytest.mark.parametrize(
    "index", [1, -1, (0, 2), np.s_[:, ::-2], np.s_[..., None], [1, 1, 0], (..., np.array([True, False, True]))]
)
def test_slicing_follows_numpy(backend, index):
    loc, scale = np.arange(24.0).reshape(2, 3, 4), np.arange(1.0, 4.0)[:, None]
    joint = distributions.Independent(Normal(ops.asarray(loc), scale), 1)
    expected = stats.norm(loc, scale).logpdf(1).sum(-1)[index]
    assert joint[index].batch_shape == expected.shape
    np.testing.assert_allclose(pa.to_numpy(joint[index].log_prob(np.ones(4))), expected)


def test_objects_are_immutable_and_describe_themselves():
    normal = Normal(np.zeros((5, 2)), 2, name="prior")
    with pytest.raises(AttributeError, match="immutable"):
        normal.scale = 3
    assert repr(normal.copy(scale=[1, 3])) == "Normal(loc=<float64 (5, 2)>, scale=[1, 3], name='prior')"
    assert (normal.parameters["scale"], normal.parameters["name"]) == (2, "prior")
    assert list(inspect.signature(Normal).parameters)[:2] == ["loc", "scale"]


def test_a_subclass_with_a_table_gets_everything(backend):
    rayleigh = pickle.loads(pickle.dumps(Rayleigh([1.0, 2.0])))
    np.testing.assert_allclose(
        pa.to_numpy(pa.jit(lambda d: d[1].log_prob([-1, 3]))(rayleigh)), stats.rayleigh(0, 2).logpdf([-1, 3])
    )


def test_a_subclass_with_plain_attributes_works_too(backend):
    shifted = Shifted([0, 100])
    assert shifted.batch_shape == (2,)
    assert float(pa.jit(lambda d: d.log_prob(100))(shifted[1])) == pytest.approx(stats.norm.logpdf(0))
    draws = pa.to_numpy(bijectors.Scale([[1.0], [1.0]])(shifted).sample(3, seed=0))
    assert draws.shape == (3, 2, 2) and len(np.unique(draws)) == 12
    assert np.abs(draws - [0, 100]).max() < 5
