"""Hidden Markov models, against the enumeration of all paths."""

from typing import Any

import numpy as np
from scipy import stats

from probabstract import distributions
from probabstract.ops import Array
from probabstract_conformance.builders import ORDINARY
from probabstract_conformance.enumeration import Paths
from probabstract_conformance.rows import Row

GAUSSIAN = {
    "initial": [0.5, 0.3, 0.2],
    "transition": [[0.7, 0.2, 0.1], [0.3, 0.6, 0.1], [0.25, 0.25, 0.5]],
    "loc": [-1.0, 0.5, 2.0],
    "x": [0.3, -1.2, 1.9, 2.4, 0.1],
}


def gaussian(initial: Array, transition: Array, loc: Array, **options: Any) -> Any:
    return distributions.HiddenMarkovModel(
        distributions.Categorical(probs=initial),
        distributions.Categorical(probs=transition),
        distributions.Normal(loc, 1.0),
        **options,
    )


def paths(initial: Any, transition: Any, loc: Any, x: Any) -> Paths:
    return Paths(initial, transition, stats.norm(loc).logpdf(np.asarray(x)[:, None]))


ROWS = [
    Row(
        "HiddenMarkovModel.log_prob",
        lambda x, **given: gaussian(**given).log_prob(x),
        GAUSSIAN,
        lambda **given: paths(**given).log_likelihood,
        gradients=list(GAUSSIAN),
        tolerance=ORDINARY,
        quick=True,
    ),
]
