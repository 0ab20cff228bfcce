"""Families of whole numbers."""

import numpy as np
from scipy import special, stats

from probabstract import distributions
from probabstract_conformance.builders import family
from probabstract_conformance.rows import Draws, Instance, Row

WEIGHTS = {"logits": [[0.3, -1.0, 2.0, 0.5], [-0.5, 1.5, 0.1, -2.0]]}
LABELS = np.array([[0.0], [2.0], [3.0]])

ROWS = [
    Row(
        "Categorical.log_prob",
        lambda logits: distributions.Categorical(logits=logits).log_prob(LABELS),
        WEIGHTS,
        lambda logits: special.log_softmax(logits, -1).T[[0, 2, 3]],
        gradients=["logits"],
        quick=True,
    ),
    Draws(
        "Categorical.sample",
        lambda key, count, logits: distributions.Categorical(logits=logits).sample(count, seed=key),
        WEIGHTS,
        lambda logits: {
            "edges": np.tile(np.arange(3.0)[:, None], 2),
            "cdf": special.softmax(logits, -1).cumsum(-1).T[:3],
        },
        quick=True,
    ),
    Instance("Categorical", distributions.Categorical, WEIGHTS, lambda instance: instance.log_prob(LABELS)),
    *family(
        distributions.Bernoulli,
        {"logits": [-2.0, 0.4, 3.0]},
        lambda logits: stats.bernoulli(special.expit(logits)),
        at=[-1, 0, 0.5, 1, 2],
        mode=lambda logits: (logits > 0).astype(int),
        discrete=True,
    ),
    *family(
        distributions.Poisson,
        {"rate": [0.3, 4.5, 60.5]},
        lambda rate: stats.poisson(rate),
        at=[-1, 0, 1.5, 3, 70],
        mode=lambda rate: np.floor(rate),
        lacks=["cdf", "log_cdf", "survival_function", "log_survival_function", "quantile", "entropy"],
        discrete=True,
    ),
]
