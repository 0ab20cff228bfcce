"""The gradients of a mixture's draws in its weights."""

import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import bijectors, distributions as pd, ops

LOGITS = np.array([0.3, -0.4, 0.0])
WEIGHTS = np.exp(LOGITS) / np.exp(LOGITS).sum()
LOCS = np.array([[0.0, 1.0, -0.5], [1.0, -0.5, 0.5], [-0.5, 0.0, 1.0]])
SCALES = np.array([[1.0, 0.8, 1.2], [0.9, 1.3, 1.0], [1.1, 1.0, 0.8]])
FACTORS = SCALES[..., None] * np.eye(3) + np.tril(np.cos(np.arange(27.0)).reshape(3, 3, 3), -1) / 2
DIAGONAL = SCALES[..., None] ** 2 * np.eye(3)
DF, COUNTS = np.array([30.0, 7.0, 12.0]), np.exp(LOCS + 0.5)
HEAVY = (DF / (DF - 2))[:, None, None] * FACTORS @ np.swapaxes(FACTORS, 1, 2)


class Own(pd.Normal):
    pass


COMPONENTS = {
    "diagonal": (pd.MultivariateNormalDiag(LOCS, SCALES), LOCS, DIAGONAL),
    "correlated": (pd.MultivariateNormal(LOCS, FACTORS), LOCS, FACTORS @ np.swapaxes(FACTORS, 1, 2)),
    "independent": (pd.Independent(pd.Gamma(4 * SCALES, 2.0), 1), 2 * SCALES, SCALES[..., None] * np.eye(3)),
    "a user's": (pd.Independent(Own(LOCS, SCALES), 1), LOCS, DIAGONAL),
    "repeated": (pd.Sample(pd.Normal(LOCS[0], 1.0), 3), LOCS[0][:, None] + np.zeros(3), np.eye(3)),
    "blocks": (
        pd.Blockwise([pd.Normal(LOCS[:, 0], SCALES[:, 0]), pd.MultivariateNormalDiag(LOCS[:, 1:], SCALES[:, 1:])]),
        LOCS,
        DIAGONAL,
    ),
    "heavy": (pd.MultivariateStudentT(DF, LOCS, FACTORS), LOCS, HEAVY),
    "heavy and light": (
        [
            pd.MultivariateNormalDiag(LOCS[0], SCALES[0]),
            *[pd.MultivariateStudentT(DF[k], LOCS[k], FACTORS[k]) for k in (1, 2)],
        ],
        LOCS,
        np.concatenate([DIAGONAL[:1], HEAVY[1:]]),
    ),
    "shares": (
        pd.Dirichlet(COUNTS),
        *zip(*[(one.mean(), one.cov()) for one in map(stats.dirichlet, COUNTS)], strict=True),
    ),
    "mapped": (
        bijectors.ScaleMatvecTriL(FACTORS[0])(pd.MultivariateNormalDiag(LOCS, SCALES)),
        LOCS @ FACTORS[0].T,
        FACTORS[0] @ DIAGONAL @ FACTORS[0].T,
    ),
    "listed": (
        [
            pd.Independent(pd.Normal(LOCS[0], SCALES[0]), 1),
            *[pd.MultivariateNormal(LOCS[k], FACTORS[k]) for k in (1, 2)],
        ],
        LOCS,
        np.concatenate([DIAGONAL[:1], (FACTORS @ np.swapaxes(FACTORS, 1, 2))[1:]]),
    ),
}


def _draws(logits, components, count=(), **options):
    kind = pd.Mixture if isinstance(components, list) else pd.MixtureSameFamily
    return kind(pd.Categorical(logits=logits), components, **options).sample(count, seed=0)


@pytest.mark.parametrize("name", COMPONENTS)
def test_vector_draws_give_the_slope_of_a_second_moment(name):
    components, means, covariances = COMPONENTS[name][0], *map(np.array, COMPONENTS[name][1:])
    form = np.array([[0.5, 1.0, -2.0], [0.0, -0.25, 1.5], [0.0, 0.0, 1.0]])
    each = np.sum((covariances + means[:, :, None] * means[:, None, :]) * form, (1, 2))

    def total(logits):
        x = _draws(logits, components)
        return ops.sum(ops.matmul(x, form) * x)

    slopes = pa.grad(total)(np.tile(LOGITS, (20_000, 1)))
    errors = slopes.std(0) / np.sqrt(len(slopes))
    assert (errors < 0.02).all()
    assert (abs(slopes.mean(0) - WEIGHTS * (each - WEIGHTS @ each)) < 4 * errors).all()


REFUSED = {
    "none is known for VonMisesFisher": pd.VonMisesFisher(np.eye(3), 2.0),
    "jump between": pd.Independent(pd.Uniform(LOCS, LOCS + 3), 1),
    "have to jump": pd.Uniform([0.0, 0.5, 2.0], [1.0, 1.5, 3.0]),
    "would have to": pd.MixtureSameFamily(pd.Categorical(probs=[0.5, 0.5]), pd.Uniform([[0.0, 2.0]] * 3, [1.0, 3.0])),
}


@pytest.mark.parametrize("backend", ["numpy", "torch"], indirect=True)
@pytest.mark.parametrize("reason", REFUSED)
def test_a_slope_that_would_be_biased_is_refused_when_asked_for(backend, reason):
    def total(logits, **options):
        return ops.sum(_draws(logits, REFUSED[reason], 5, **options))

    assert np.isfinite(pa.to_numpy(pa.grad(lambda logits: logits[0] * ops.stop_gradient(total(logits)))(LOGITS))).all()
    assert not pa.to_numpy(pa.grad(lambda logits: total(logits, reparameterize=False))(LOGITS)).any()
    for _ in range(3):  # a later call is recorded
        with pytest.raises(NotImplementedError, match=reason):
            pa.grad(total)(LOGITS)


@pytest.mark.parametrize("backend", ["jax"], indirect=True)
def test_compiled_code_refuses_a_family(backend):
    components = pd.MatrixNormal(FACTORS, np.eye(3), np.eye(3))
    with pytest.raises(NotImplementedError, match="none is known for MatrixNormal"):
        pa.jit(pa.grad(lambda logits: ops.sum(_draws(logits, components))))(LOGITS)


@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
@pytest.mark.parametrize("wrapped", [pa.jit, lambda function: function], ids=["compiled", "eager"])
def test_a_gap_is_refused_when_the_program_runs(backend, wrapped):
    def mean(logits, low):
        return ops.mean(_draws(logits, pd.Uniform(low, low + 1), 4000))

    slopes, low = wrapped(pa.grad(mean)), np.array([0.0, 0.5, 1.0])
    np.testing.assert_allclose(pa.to_numpy(slopes(LOGITS, low)), WEIGHTS * (low - WEIGHTS @ low), atol=0.01)
    with pytest.raises(Exception, match="mass would have to jump"):  # each framework wraps it in an error of its own
        pa.to_numpy(slopes(LOGITS, 3 * low))
