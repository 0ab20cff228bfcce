"""Distributions that mix, inflate, round or rearrange others."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import linalg, optimize, special, stats

from probabstract import distributions, ops
from probabstract_conformance.builders import ORDINARY, family, with_portable
from probabstract_conformance.rows import Draws, Instance, Row
from probabstract_conformance.tables.discrete import COUNTS, ONE_TAIL, SEARCHED, listed

NO_TAILS = ("cdf", "log_survival_function", *ONE_TAIL, *SEARCHED)


class Mixed:
    """A mixture of frozen SciPy distributions, with a row of weights for each."""

    def __init__(self, weights: Any, parts: Sequence[Any]) -> None:
        self.weights, self.parts = weights / np.sum(weights, 0), parts

    def _average(self, measure: Callable[[Any], Any]) -> Any:
        return sum(weight * measure(one) for weight, one in zip(self.weights, self.parts, strict=True))

    def logpdf(self, x: Any) -> Any:
        return np.log(self._average(lambda one: one.pdf(x)))

    def cdf(self, x: Any) -> Any:
        return self._average(lambda one: one.cdf(x))

    def sf(self, x: Any) -> Any:
        return self._average(lambda one: one.sf(x))

    def logcdf(self, x: Any) -> Any:
        return np.log(self.cdf(x))

    def logsf(self, x: Any) -> Any:
        return np.log(self.sf(x))

    def ppf(self, p: Any) -> Any:
        def root(level: float, member: int) -> float:
            return optimize.brentq(lambda x: self.cdf(x)[member] - level, -99, 99, xtol=1e-15)

        return np.vectorize(root)(p, np.arange(self.weights.shape[1]))

    def mean(self) -> Any:
        return self._average(lambda one: one.mean())

    def var(self) -> Any:
        return self._average(lambda one: one.var() + (one.mean() - self.mean()) ** 2)


def _normals(logits: Any, loc: Any, scale: Any) -> Any:
    return distributions.MixtureSameFamily(distributions.Categorical(logits=logits), distributions.Normal(loc, scale))


def _their_normals(logits: Any, loc: Any, scale: Any) -> Mixed:
    return Mixed(np.exp(logits).T, [stats.norm(*pair) for pair in zip(loc.T, scale.T, strict=True)])


def _with_zeros(masses: Any, gate: Any) -> Any:
    return gate * (COUNTS == 0) + (1 - gate) * masses / masses.sum(0)


def _clipped_steps(loc: Any, scale: Any) -> Any:
    return np.diff(stats.norm.cdf(np.arange(-3, 6)[:, None], loc, scale), axis=0, prepend=0, append=1)


def joint(
    name: str, build: Callable[..., Any], parameters: Mapping[str, Any], at: Any, theirs: Callable[..., dict[str, Any]]
) -> list[Row]:
    """Rows for a rearrangement. `theirs(x, **parameters)` gives `log_prob` at x and any statistics, by name."""
    points = np.asarray(at, float)
    arrays = {name: np.asarray(value, float) for name, value in parameters.items()}
    methods = [method for method in theirs(points, **arrays) if method != "log_prob"]

    def ours(x: Any, **given: Any) -> dict[str, Any]:
        instance = build(**given)
        return {"log_prob": instance.log_prob(x), **{method: getattr(instance, method)() for method in methods}}

    def score(instance: Any) -> Any:
        return instance.log_prob(ops.add(instance.mean(), 0.5))

    return [
        Row(f"{name}.values", ours, {"x": points, **arrays}, theirs, gradients=list(arrays), tolerance=ORDINARY),
        Instance(name, build, arrays, score, tolerance=ORDINARY),
    ]


def _their_vectors(x: Any, loc: Any, scale: Any) -> dict[str, Any]:
    """Independent normals along the last axis."""
    frozen, variance = stats.norm(*np.broadcast_arrays(loc, scale)), np.broadcast_to(scale**2, np.shape(loc))
    return {
        "log_prob": frozen.logpdf(x).sum(-1),
        "mean": frozen.mean(),
        "covariance": variance[..., None] * np.eye(variance.shape[-1]),
        "entropy": frozen.entropy().sum(-1),
    }


def _their_mixed_vectors(x: Any, logits: Any, loc: Any) -> dict[str, Any]:
    weights = special.softmax(logits)
    gaps = loc - weights @ loc
    return {
        "log_prob": np.log(stats.norm.pdf(x[:, None], loc).prod(-1) @ weights),
        "mean": weights @ loc,
        "covariance": np.eye(2) + gaps.T * weights @ gaps,
    }


def _blocks(rate: Any, loc: Any) -> Any:
    normals = distributions.Independent(distributions.Normal(loc, 2.0), 1)
    return distributions.Blockwise([distributions.Exponential(rate), normals])


def _their_blocks(x: Any, rate: Any, loc: Any) -> dict[str, Any]:
    return {
        "log_prob": stats.expon.logpdf(x[..., 0], scale=1 / rate) + stats.norm.logpdf(x[..., 1:], loc, 2).sum(-1),
        "mean": np.column_stack([1 / rate, loc]),
        "covariance": np.array([linalg.block_diag(one**-2, 4 * np.eye(2)) for one in rate]),
    }


def _normal_draws(name: str, build: Callable[..., Any], count_of_terms: int) -> Draws:
    """The sum over the last axis, whose spread shows that the terms are independent."""
    levels = np.array([[0.05], [0.4], [0.9]])
    return Draws(
        f"{name}.sample",
        lambda key, count, loc: ops.sum(build(loc).sample(count, seed=key), -1),
        {"loc": [0.5, -2.0]},
        lambda loc: {
            "edges": stats.norm.ppf(levels, count_of_terms * loc, np.sqrt(count_of_terms)),
            "cdf": np.tile(levels, 2),
        },
        gradients=["loc"],
    )


def _sums_of_mixed_vectors(key: Any, count: int, logits: Any, loc: Any) -> Any:
    components = distributions.MultivariateNormal(loc, [[1.0, 0.0], [0.5, 2.0]])
    mixture = distributions.MixtureSameFamily(distributions.Categorical(logits=logits), components)
    return ops.sum(mixture.sample(count, seed=key), -1)


def _their_sums_of_mixed_vectors(logits: Any, loc: Any) -> dict[str, Any]:
    edges = np.array([-4.0, 0.0, 1.5, 5.0])
    return {"edges": edges, "cdf": stats.norm.cdf(edges[:, None], loc.sum(-1), 2.5) @ special.softmax(logits)}


LOCS = [[-2.0, 0.5, 3.0], [1.0, 1.5, -0.75]]
VECTORS = [[[0.5, -1.0, 2.0]], [[3.0, 0.25, -4.0]]]
MASK = np.array([True, False, True])

ROWS = [
    *family(
        _normals,
        {"logits": [[0.3, -1.0, 0.6], [1.0, 0.2, -0.5]], "loc": LOCS, "scale": [[1.0, 0.4, 1.5], [0.7, 2.0, 1.0]]},
        _their_normals,
        at=[-6.0, -1.0, 0.6, 7.0],
        name="MixtureSameFamily",
        lacks=["entropy"],
    ),
    *joint(
        "MixtureSameFamily of vectors",
        lambda logits, loc: distributions.MixtureSameFamily(
            distributions.Categorical(logits=logits), distributions.Independent(distributions.Normal(loc, 1.0), 1)
        ),
        {"logits": [0.3, -1.0, 0.6], "loc": np.transpose(LOCS)},
        [[0.5, -1.0], [3.0, 2.0]],
        _their_mixed_vectors,
    ),
    Draws(
        "MixtureSameFamily.sample of vectors",
        _sums_of_mixed_vectors,
        {"logits": [0.3, -1.0, 0.6], "loc": np.transpose(LOCS)},
        _their_sums_of_mixed_vectors,
        gradients=["logits", "loc"],
    ),
    *family(
        lambda probs, loc, rate: distributions.Mixture(
            distributions.Categorical(probs=probs), [distributions.Normal(loc, 1.0), distributions.Exponential(rate)]
        ),
        {"probs": [[0.3, 0.7], [0.8, 0.2]], "loc": [-1.0, 2.0], "rate": [0.5, 3.0]},
        lambda probs, loc, rate: Mixed(probs.T, [stats.norm(loc), stats.expon(scale=1 / rate)]),
        at=[-2.0, 0.5, 6.0],
        name="Mixture",
        lacks=SEARCHED,
    ),
    *listed(
        lambda gate, probs: distributions.Inflated(
            distributions.Geometric(probs=probs), inflated_loc_probs=gate, inflated_loc=2.0
        ),
        {"gate": [0.1, 0.6], "probs": [0.7, 0.2]},
        lambda gate, probs: gate * (COUNTS == 2) + (1 - gate) * stats.geom.pmf(COUNTS + 1, probs),
        at=[-1, 0, 2, 2.5, 9],
        name="Inflated",
        lacks=["quantile"],
    ),
    *listed(
        distributions.ZeroInflatedPoisson,
        {"gate": [0.1, 0.6], "rate": [2.5, 14.5]},
        lambda gate, rate: _with_zeros(stats.poisson.pmf(COUNTS, rate), gate),
        at=[-1, 0, 2, 20],
        lacks=NO_TAILS,
    ),
    Row(
        "ZeroInflatedPoisson.log_prob with no inflation",
        lambda x, gate: distributions.ZeroInflatedPoisson(gate, 2.0).log_prob(x),
        {"x": [0.0, 3.0], "gate": [0.0, 0.0]},
        lambda x, gate: stats.poisson.logpmf(x, 2),
        slopes={"gate": [np.expm1(2), -1.0]},
    ),
    *listed(
        distributions.ZeroInflatedNegativeBinomial,
        {"inflated_loc_logits": [-2.0, 0.5], "total_count": [2.5, 9.0], "probs": [0.6, 0.35]},
        lambda inflated_loc_logits, total_count, probs: _with_zeros(
            stats.nbinom.pmf(COUNTS, total_count, 1 - probs), special.expit(inflated_loc_logits)
        ),
        at=[-1, 0, 2, 20],
        lacks=NO_TAILS,
    ),
    *listed(
        lambda gate, probs: distributions.Hurdle(distributions.Geometric(probs=probs), gate),
        {"gate": [0.1, 0.6], "probs": [0.7, 0.2]},
        lambda gate, probs: _with_zeros(stats.geom.pmf(COUNTS + 1, probs) * (COUNTS > 0), gate),
        at=[-1, 0, 1, 9],
        name="Hurdle",
        lacks=["quantile", *ONE_TAIL],
        mode=None,
    ),
    Row(
        "Hurdle.quantile over a density",
        lambda p, gate, rate: distributions.Hurdle(distributions.Exponential(rate), gate).quantile(p),
        {"p": [0.1, 0.5, 0.9, 1 - 2.0**-22], "gate": 0.3, "rate": 2.0},
        lambda p, gate, rate: np.maximum(np.log((1 - gate) / (1 - p)), 0) / rate,
        gradients=["gate", "rate"],
    ),
    *listed(
        lambda loc, scale: distributions.QuantizedDistribution(distributions.Normal(loc, scale), -3, 6),
        {"loc": [0.3, 4.0], "scale": [1.0, 2.5]},
        _clipped_steps,
        outcomes=np.arange(-3, 7),
        at=[-4, -3, 0, 0.5, 5, 6],
        name="QuantizedDistribution",
        lacks=[*SEARCHED, "mean", "variance"],
        mode=None,
    ),
    *joint(
        "Independent",
        lambda loc, scale: distributions.Independent(distributions.Normal(loc, scale), 1),
        {"loc": LOCS, "scale": [1.0, 0.4, 1.5]},
        VECTORS,
        _their_vectors,
    ),
    *joint(
        "Sample",
        lambda loc, scale: distributions.Sample(distributions.Normal(loc, scale), 3),
        {"loc": [0.5, -2.0], "scale": [1.0, 0.4]},
        VECTORS,
        lambda x, loc, scale: _their_vectors(x, np.tile(loc[:, None], 3), scale[:, None]),
    ),
    *joint("Blockwise", _blocks, {"rate": [0.5, 2.0], "loc": [[1.0, -1.0], [0.5, 3.0]]}, VECTORS, _their_blocks),
    *joint(
        "BatchBroadcast",
        lambda loc: distributions.BatchBroadcast(distributions.Normal(loc, 2.0), to_shape=(2, 3)),
        {"loc": [[0.5], [-2.0]]},
        [[[0.5]], [[-1.0]]],
        lambda x, loc: {"log_prob": stats.norm.logpdf(x, np.tile(loc, 3), 2), "mean": np.tile(loc, 3)},
    ),
    *joint(
        "Masked",
        lambda rate: distributions.Masked(distributions.Exponential(rate), MASK),
        {"rate": [0.5, 2.0, 3.0]},
        [[1.0, np.nan, 0.5], [-1.0, -1.0, 2.0]],
        lambda x, rate: {
            "log_prob": np.where(MASK, stats.expon.logpdf(x, scale=1 / rate), 0),
            "entropy": np.where(MASK, stats.expon.entropy(scale=1 / rate), 0),
        },
    ),
    *with_portable(
        "ones_or_refusal",
        Row(
            "ones_or_refusal",
            lambda check, is_allowed: check(is_allowed, message="refused"),
            {"is_allowed": np.ones((2, 3))},
            lambda is_allowed: np.ones_like(is_allowed),
        ),
    ),
    _normal_draws("Sample", lambda loc: distributions.Sample(distributions.Normal(loc, 1.0), 3), 3),
    _normal_draws("Blockwise", lambda loc: distributions.Blockwise([distributions.Normal(loc, 1.0)] * 2), 2),
    _normal_draws(
        "BatchBroadcast",
        lambda loc: distributions.BatchBroadcast(distributions.Normal(ops.expand_dims(loc, -1), 1.0), [4]),
        4,
    ),
]
