"""Linear Gaussian state-space models, against one dense Gaussian."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import stats

from probabstract import distributions, hmm, ops
from probabstract.ops import Array
from probabstract_conformance.builders import LEVELS, ORDINARY, with_portable
from probabstract_conformance.joint_gaussian import JointGaussian
from probabstract_conformance.rows import Draws, Instance, Row

MODEL = {"a": [[0.9, 0.3], [-0.2, 0.7]], "q": [0.5, 0.8], "h": [[1.0, 0.5], [0.2, -1.0]], "r": [[0.6, 0.0], [0.3, 0.9]]}
Y = np.array([[0.4, -0.3], [1.1, 0.2], [0.7, 0.9], [-0.5, 0.1]])
MASK = np.array([False, False, True, False])
START = np.array([1.0, -0.5]), np.eye(2)


def model(a: Array, q: Array, h: Array, r: Array) -> Any:
    return distributions.LinearGaussianStateSpaceModel(
        len(Y),
        a,
        distributions.MultivariateNormalDiag(scale_diag=q),
        h,
        distributions.MultivariateNormalTriL([0.25, 0.0], ops.tril(r)),
        distributions.MultivariateNormalDiag([1.0, -0.5]),
    )


def joint(a: Any, q: Any, h: Any, r: Any) -> JointGaussian:
    return JointGaussian(len(Y), START, (a, np.zeros(2), np.diag(q**2)), (h, [0.25, 0.0], np.tril(r) @ np.tril(r).T))


def named(arrays: Any) -> Any:
    return {f"result {i}": x for i, x in enumerate(arrays)} if isinstance(arrays, (tuple, list)) else arrays


def our_posterior(y: Array, mask: Array, **given: Array) -> Any:
    built = model(**given)
    return named([*built.posterior_marginals(y, mask), ops.unstack(built.forward_filter(y, mask).filtered_means)[1]])


def their_posterior(y: Any, mask: Any, **given: Any) -> Any:
    return named([*joint(**given).marginals(y, mask), joint(**given).marginals(y, np.arange(len(y)) > 1)[0][1]])


def shares(**given: Any) -> Any:
    truth = joint(**given)
    frozen = stats.norm(truth.mean.reshape(Y.shape), np.sqrt(np.diag(truth.covariance)).reshape(Y.shape))
    edges = frozen.ppf(np.array(LEVELS)[:, None, None])
    return {"edges": edges, "cdf": frozen.cdf(edges)}


SYSTEM = {
    "mean": START[0],
    "covariance": START[1],
    "a": [MODEL["a"]],
    "b": [[0.1, 0.0]],
    "q": [[[0.5, 0.0], [0.0, 0.0]]],
    "h": [[[1.0, 0.5]]],
    "r": [[0.4]],
    "y": Y[:, :1],
    "seen": 1.0 - MASK,
}


def dense(mean: Any, covariance: Any, a: Any, b: Any, q: Any, h: Any, r: Any, y: Any, seen: Any) -> Any:
    return JointGaussian(len(y), (mean, covariance), (a, b, q), (h, [0.0], r[..., None])), y, seen == 0


def filtered(truth: JointGaussian, y: Any, mask: Any) -> Any:
    masks = [mask | (np.arange(len(y)) > t) for t in range(len(y))]
    moments = [[moment[t] for moment in truth.marginals(y, one)] for t, one in enumerate(masks)]
    return [np.diff([truth.log_prob(y, one) for one in masks], prepend=0), *map(np.array, zip(*moments, strict=True))]


def slopes_in_values(truth: JointGaussian, y: Any, mask: Any) -> Any:
    slopes = np.zeros(y.shape)
    slopes[~mask, 0] = np.linalg.solve(truth.covariance[~mask][:, ~mask], (truth.mean - y[:, 0])[~mask])
    return slopes


def recursion(name: str, oracle: Callable[..., Any], pick: Callable[[Any], Any] = named) -> list[Row]:
    """The rows of a routine in `probabstract.hmm.kalman`."""

    def function(routine: Any, **given: Array) -> Any:
        return pick(routine(*[given[argument] for argument in SYSTEM], parallel=False))

    row = Row(name, function, SYSTEM, lambda **given: named(oracle(*dense(**given))), tolerance=ORDINARY)
    return with_portable(name, row, as_one_program=True)


ROWS = [
    Row(
        "LinearGaussianStateSpaceModel.log_prob",
        lambda y, mask, **given: model(**given).log_prob(y, mask),
        {**MODEL, "y": Y, "mask": MASK},
        lambda y, mask, **given: joint(**given).log_prob(y, mask),
        gradients=[*MODEL, "y"],
        tolerance=ORDINARY,
    ),
    Row(
        "LinearGaussianStateSpaceModel.posterior",
        our_posterior,
        {**MODEL, "y": Y, "mask": MASK},
        their_posterior,
        tolerance=ORDINARY,
    ),
    Draws(
        "LinearGaussianStateSpaceModel.sample",
        lambda key, count, **given: model(**given).sample(count, key),
        MODEL,
        shares,
        gradients=["q"],
    ),
    Instance("LinearGaussianStateSpaceModel", model, {**MODEL, "q": [[0.5, 0.8], [1.0, 0.2]]}, lambda m: m.log_prob(Y)),
    Draws(
        "SemidefiniteNormal.sample",
        lambda key, count, root: hmm.SemidefiniteNormal(covariance_matrix=ops.outer(root, root)).sample(count, key),
        {"root": [2.0, -1.0]},
        lambda root: {"edges": np.outer(stats.norm.ppf(LEVELS), abs(root)), "cdf": np.outer(LEVELS, [1, 1])},
    ),
    *recursion("kalman_forward", JointGaussian.log_prob),
    *recursion("kalman_filtered", filtered),
    *recursion("kalman_smoothed", JointGaussian.marginals),
    *recursion("kalman_slopes", slopes_in_values, lambda results: results[-1]),
]
