"""The gradients of a mixture's draws in its weights."""

import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions as pd, ops

LOGITS = np.array([0.3, -0.4, 0.0])
WEIGHTS = np.exp(LOGITS) / np.exp(LOGITS).sum()
LOCS = np.array([[0.0, 1.0, -0.5], [1.0, -0.5, 0.5], [-0.5, 0.0, 1.0]])
SCALES = np.array([[1.0, 0.8, 1.2], [0.9, 1.3, 1.0], [1.1, 1.0, 0.8]])
FACTORS = SCALES[..., None] * np.eye(3) + np.tril(np.cos(np.arange(27.0)).reshape(3, 3, 3), -1) / 2
DIAGONAL = SCALES[..., None] ** 2 * np.eye(3)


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
    components, means, covariances = COMPONENTS[name]
    form = np.array([[0.5, 1.0, -2.0], [0.0, -0.25, 1.5], [0.0, 0.0, 1.0]])
    each = np.sum((covariances + means[:, :, None] * means[:, None, :]) * form, (1, 2))

    def total(logits):
        x = _draws(logits, components)
        return ops.sum(ops.matmul(x, form) * x)

    slopes = pa.grad(total)(np.tile(LOGITS, (20_000, 1)))
    errors = slopes.std(0) / np.sqrt(len(slopes))
    assert (errors < 0.02).all()
    assert (abs(slopes.mean(0) - WEIGHTS * (each - WEIGHTS @ each)) < 4 * errors).all()


@pytest.mark.parametrize(
    "components",
    [
        pd.Dirichlet(SCALES),
        pd.Independent(pd.Uniform(LOCS, LOCS + 3), 1),
        pd.Uniform([0.0, 0.5, 2.0], [1.0, 1.5, 3.0]),
    ],
)
def test_a_slope_that_would_be_biased_is_nan_unless_declined(components):
    assert np.isfinite(_draws(LOGITS, components, 5)).all()
    assert np.isnan(pa.grad(lambda logits: ops.sum(_draws(logits, components, 5)))(LOGITS)).all()
    assert not pa.grad(lambda logits: ops.sum(_draws(logits, components, 5, reparameterize=False)))(LOGITS).any()
