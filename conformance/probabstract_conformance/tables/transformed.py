"""Distributions seen through bijectors."""

from typing import Any

import numpy as np
from scipy import stats

from probabstract import bijectors as b, distributions, ops
from probabstract.ops import Array
from probabstract_conformance.builders import ORDINARY, family
from probabstract_conformance.rows import Row


def mirrored(shift: Array, scale: Array) -> distributions.TransformedDistribution:
    return b.Shift(shift)(b.Scale(scale)(distributions.Normal(0.0, 1.0)))


def log_normal(y: Array, loc: Array) -> dict[str, Array]:
    instance = b.Shift(1.0)(b.Exp())(distributions.Normal(loc, 0.5))
    return {"log_prob": instance.log_prob(y), "cdf": instance.cdf(y), "median": instance.median()}


def their_log_normal(y: Any, loc: Any) -> dict[str, Any]:
    frozen = stats.lognorm(0.5, 1, np.exp(loc))
    return {"log_prob": frozen.logpdf(y), "cdf": frozen.cdf(y), "median": frozen.median()}


def tenths(k: Array, rate: Array) -> dict[str, Array]:
    instance = b.Scale(-0.1)(distributions.Poisson(rate))
    return {"log_prob": instance.log_prob(ops.divide(k, -10)), "mean": instance.mean()}


def mixed_exponentials(y: Array, loc: Array) -> Array:
    bijector = b.Chain([b.Cumsum(), b.Exp()])
    return bijector(distributions.MultivariateNormalDiag(loc)).log_prob(y)


ROWS = [
    *family(
        mirrored,
        {"shift": [0.0, 7.0], "scale": [-0.5, 4.7]},
        lambda shift, scale: stats.norm(shift, abs(scale)),
        at=[-1.2, 0.4, 2.0],
        mode=lambda shift, scale: shift,
        name="TransformedDistribution",
    ),
    Row(
        "TransformedDistribution with an edge",
        log_normal,
        {"y": [[0.5], [1.5], [4.0]], "loc": [0.25, -1.0]},
        their_log_normal,
        gradients=["y", "loc"],
        tolerance=ORDINARY,
    ),
    Row(
        "TransformedDistribution of counts",
        tenths,
        {"k": [-1.0, 0.0, 2.5, 3.0, 7.0], "rate": 3.0},
        lambda k, rate: {"log_prob": stats.poisson(rate).logpmf(k), "mean": rate / -10},
        gradients=["rate"],
    ),
    Row(
        "TransformedDistribution through a fold",
        lambda y, loc: b.Square()(distributions.Normal(loc, 1.0)).log_prob(y),
        {"y": [-1.0, 0.2, 3.0], "loc": 0.75},
        lambda y, loc: stats.ncx2(1, loc**2).logpdf(y),
        gradients=["y", "loc"],
        tolerance=ORDINARY,
    ),
    Row(
        "TransformedDistribution outside a chain's image",
        mixed_exponentials,
        {"y": [[1.0, 3.0], [2.0, 1.0]], "loc": [0.25, -1.0]},
        lambda y, loc: stats.lognorm(1, 0, np.exp(loc)).logpdf(np.diff(y, prepend=0)).sum(-1),
        gradients=["y", "loc"],
    ),
]
