"""Families of whole numbers, and others with separate outcomes."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special, stats

from probabstract import distributions, ops
from probabstract_conformance.builders import ORDINARY, family
from probabstract_conformance.listed import Listed
from probabstract_conformance.rows import Draws, Instance, Row

COUNTS = np.arange(600.0)[:, None]
SEARCHED = ("quantile", "entropy")
"""What the numerical routines supply. They are slow to compile, so only some families' rows repeat them."""
ONE_TAIL = ("survival_function", "log_cdf")


def listed(
    build: Callable[..., Any],
    parameters: Mapping[str, Sequence[Any]],
    masses: Callable[..., Any],
    *,
    outcomes: Any = None,
    kind: type = float,
    **options: Any,
) -> list[Row]:
    """The rows of a scalar family, from the masses of all the outcomes that matter."""

    def oracle(**given: Any) -> Listed:
        return Listed(masses(**given), outcomes)

    def mode(**given: Any) -> Any:
        return oracle(**given).mode().astype(kind)

    return family(build, parameters, oracle, **{"mode": mode, "discrete": True, **options})


def vectors(
    build: Callable[..., Any],
    parameters: Mapping[str, Any],
    outcomes: Any,
    mass: Callable[..., Any],
    *,
    at: Any,
    methods: Sequence[str],
    name: str | None = None,
    kind: type = float,
) -> list[Row]:
    """The rows of a family of vectors. `mass(x, **parameters)` is for one member, and `outcomes` are all there are."""
    name, outcomes, points = name or build.__name__, np.asarray(outcomes, float), np.asarray(at, float)[:, None]

    def masses(events: Any, given: dict[str, Any]) -> Any:
        members = [dict(zip(given, row, strict=True)) for row in zip(*given.values(), strict=True)]
        is_outcome = [(outcomes == x).all(-1).any() for x in events]
        return np.array(
            [[mass(x, **one) if ok else 0 for one in members] for x, ok in zip(events, is_outcome, strict=True)]
        )

    def theirs(x: Any, **given: Any) -> dict[str, Any]:
        table = masses(outcomes, given)
        gaps = outcomes[:, None] - table.T @ outcomes
        answers = {
            "mean": table.T @ outcomes,
            "variance": np.einsum("nb,nbi->bi", table, gaps**2),
            "covariance": np.einsum("nb,nbi,nbj->bij", table, gaps, gaps),
            "mode": outcomes[table.argmax(0)].astype(kind),
            "entropy": special.entr(table).sum(0),
        }
        return {"log_prob": np.log(masses(x[:, 0], given)), **{method: answers[method] for method in methods}}

    def ours(x: Any, **given: Any) -> dict[str, Any]:
        instance = build(**given)
        return {"log_prob": instance.log_prob(x), **{method: getattr(instance, method)() for method in methods}}

    code = 10.0 ** np.arange(outcomes.shape[-1])

    def shares(**given: Any) -> dict[str, Any]:
        edges, table = np.unique(outcomes @ code)[:-1], masses(outcomes, given)
        cdf = (outcomes @ code <= edges[:, None]) @ table
        return {"edges": np.broadcast_to(edges[:, None], cdf.shape), "cdf": cdf}

    def coded_draws(key: Any, count: int, **given: Any) -> Any:
        draws = ops.astype(build(**given).sample(count, seed=key), float)
        return ops.sum(ops.multiply(draws, code), -1)

    return [
        Row(
            f"{name}.values", ours, {"x": points, **parameters}, theirs, gradients=list(parameters), tolerance=ORDINARY
        ),
        Draws(f"{name}.sample", coded_draws, parameters, shares),
        Instance(name, build, parameters, lambda instance: instance.log_prob(points), tolerance=ORDINARY),
    ]


def _chances(p: Any) -> Any:
    return [1 - p, p]


def _zipf(power: Any) -> Any:
    frozen = stats.zipf(power)
    frozen.entropy = lambda: np.log(special.zeta(power)) - power * np.imag(np.log(special.zeta(power + 1e-20j))) * 1e20
    return frozen


def _stopping(cutpoints: Any, loc: Any) -> Any:
    stops = np.vstack([special.expit(cutpoints[:, None] - loc), np.ones_like(loc)])
    return stops * np.vstack([np.ones_like(loc), np.cumprod(1 - stops, 0)[:-1]])


def _hard(
    name: str, build: Callable[..., Any], method: str, inputs: Mapping[str, Any], truth: Callable[..., Any]
) -> Row:
    """One method at points where the usual formulas fail. `truth(mp, x, **parameters)` takes mpmath's numbers."""

    def oracle(**given: Any) -> Any:
        import mpmath

        def one(*values: float) -> float:
            with mpmath.workdps(60):
                return float(truth(mpmath, **dict(zip(given, map(mpmath.mpf, values), strict=True))))

        return np.vectorize(one)(*given.values())

    return Row(name, lambda x, **given: getattr(build(**given), method)(x), inputs, oracle)


def _log_choose(mp: Any, k: Any, m: Any) -> Any:
    return mp.loggamma(k + m + 1) - mp.loggamma(k + 1) - mp.loggamma(m + 1)


WEIGHTS = [[0.3, -1.0, 2.0, 0.5], [-0.5, 1.5, 0.1, -2.0]]
OUTCOMES = np.array([-1.5, 0.25, 2.0, 7.0])
CUTS = {"cutpoints": [-1.0, 0.5, 0.75], "loc": [-2.0, 0.25, 3.0]}
SAMPLES = np.array([2.0, -1.0, 0.5, 2.0, 4.0, 0.5, 2.0])
TALLIES = [x for x in itertools.product(range(6), repeat=3) if sum(x) == 5]
SOME_TALLIES = [[2, 0, 3], [0, 5, 0], [1, 1, 1], [0.5, 2.5, 2]]

ROWS = [
    *listed(
        distributions.Categorical,
        {"logits": WEIGHTS},
        lambda logits: special.softmax(logits, -1).T,
        at=[-1, 0, 1.5, 2, 3, 4],
        kind=int,
        quick=True,
    ),
    *listed(
        distributions.Bernoulli,
        {"logits": [-2.0, 0.4, 3.0]},
        lambda logits: _chances(special.expit(logits)),
        at=[-1, 0, 0.5, 1, 2],
        kind=int,
    ),
    *listed(
        distributions.ProbitBernoulli,
        {"probits": [-1.5, 0.4, 2.0]},
        lambda probits: _chances(special.ndtr(probits)),
        at=[-1, 0, 1],
        kind=int,
    ),
    *listed(
        distributions.Poisson,
        {"rate": [0.3, 4.5, 60.5]},
        lambda rate: stats.poisson.pmf(COUNTS, rate),
        at=[-1, 0, 1.5, 3, 40],
        lacks=["entropy"],
    ),
    *listed(
        distributions.Binomial,
        {"total_count": [1, 12, 90], "probs": [0.3, 0.85, 0.4]},
        lambda total_count, probs: stats.binom.pmf(COUNTS, total_count, probs),
        at=[-1, 0, 1, 9.5, 12, 40],
        fixed=["total_count"],
        lacks=[*ONE_TAIL, *SEARCHED],
    ),
    *listed(
        distributions.NegativeBinomial,
        {"total_count": [0.4, 3.5, 40.0], "logits": [1.0, -0.7, 0.2]},
        lambda total_count, logits: stats.nbinom.pmf(COUNTS, total_count, special.expit(-logits)),
        at=[-1, 0, 2, 45],
        lacks=["cdf", *ONE_TAIL, *SEARCHED],
    ),
    *listed(
        distributions.Geometric,
        {"probs": [0.12, 0.4, 0.93]},
        lambda probs: stats.geom.pmf(COUNTS + 1, probs),
        at=[-1, 0, 1.5, 3, 20],
    ),
    *listed(
        distributions.BetaBinomial,
        {"total_count": [3, 12, 90], "concentration1": [0.4, 2.5, 30.0], "concentration0": [0.7, 1.5, 55.0]},
        lambda total_count, concentration1, concentration0: stats.betabinom.pmf(
            COUNTS, total_count, concentration1, concentration0
        ),
        at=[-1, 0, 3, 11, 40],
        fixed=["total_count"],
        lacks=["cdf", "log_survival_function", *ONE_TAIL, *SEARCHED],
    ),
    *listed(
        distributions.BetaNegativeBinomial,
        {"concentration1": [0.6, 14.0], "concentration0": [16.0, 28.0], "n": [2.5, 7.0]},
        lambda concentration1, concentration0, n: (
            np.exp(special.betaln(concentration1 + COUNTS, concentration0 + n) - special.betaln(n, COUNTS + 1))
            / (n + COUNTS)
        ),
        at=[-1, 0, 3, 40],
        lacks=["cdf", "log_survival_function", *ONE_TAIL, *SEARCHED],
    ),
    *listed(
        distributions.Skellam,
        {"rate1": [0.3, 6.0, 40.0], "rate2": [1.5, 2.25, 55.5]},
        lambda rate1, rate2: stats.skellam.pmf(COUNTS[:240] - 120, rate1, rate2),
        outcomes=COUNTS[:240, 0] - 120,
        at=[-12, -1, 0, 2.5, 9],
        lacks=["cdf", "survival_function", "log_survival_function", *SEARCHED],
    ),
    *family(
        distributions.Zipf,
        {"power": [1.75, 2.5, 4.5]},
        _zipf,
        at=[0, 1, 2.5, 7, 40],
        mode=lambda power: np.ones(3),
        lacks=["quantile", *ONE_TAIL],
        discrete=True,
    ),
    *listed(
        distributions.DiscreteUniform,
        {"low": [-3, 2, 4], "high": [3, 2, 40]},
        lambda low, high: (low <= COUNTS - 5) & (high >= COUNTS - 5),
        outcomes=COUNTS[:, 0] - 5,
        at=[-4, -3, 2, 2.5, 39],
        fixed=["low", "high"],
        kind=int,
    ),
    *listed(
        lambda probs: distributions.FiniteDiscrete(OUTCOMES, probs=probs),
        {"probs": np.exp(WEIGHTS).tolist()},
        lambda probs: probs.T,
        outcomes=OUTCOMES,
        at=[-2, -1.5, 0, 2, 7, 8],
        name="FiniteDiscrete",
    ),
    *listed(
        distributions.OrderedLogistic,
        CUTS,
        lambda cutpoints, loc: np.diff(special.expit(cutpoints[:, None] - loc), axis=0, prepend=0, append=1),
        at=[-1, 0, 1, 2, 3],
        kind=int,
    ),
    *listed(distributions.StoppingRatioLogistic, CUTS, _stopping, at=[-1, 0, 1, 2, 3], kind=int),
    *listed(
        distributions.Deterministic,
        {"loc": [0.25, 7.0]},
        lambda loc: OUTCOMES[:, None] == loc,
        outcomes=OUTCOMES,
        at=[0, 0.25, 7, 8],
        fixed=["loc"],
    ),
    *listed(
        distributions.Empirical,
        {"samples": [SAMPLES.tolist(), (1 - SAMPLES).tolist()]},
        lambda samples: (np.unique(samples)[:, None, None] == samples).sum(-1),
        outcomes=np.unique([SAMPLES, 1 - SAMPLES]),
        at=[-4, -1, 0.5, 1, 2, 4],
        fixed=["samples"],
    ),
    Row(
        "VectorDeterministic.log_prob",
        lambda loc, x: distributions.VectorDeterministic(loc, atol=0.25).log_prob(x),
        {"loc": [1.0, -2.0], "x": [[1.0, -2.0], [1.125, -2.25], [1.0, 2.0]]},
        lambda loc, x: np.array([0, 0, -np.inf]),
    ),
    *vectors(
        distributions.OneHotCategorical,
        {"logits": WEIGHTS},
        np.eye(4),
        lambda x, logits: special.softmax(logits) @ x,
        at=[[0, 0, 1, 0], [1, 0, 0, 0], [1, 1, 0, 0]],
        methods=["mean", "variance", "covariance", "mode", "entropy"],
        kind=int,
    ),
    *vectors(
        lambda logits: distributions.Multinomial(5, logits=logits),
        {"logits": np.array(WEIGHTS)[:, :3]},
        TALLIES,
        lambda x, logits: stats.multinomial.pmf(x, 5, special.softmax(logits)),
        at=SOME_TALLIES,
        methods=["mean", "variance", "covariance", "mode"],
        name="Multinomial",
    ),
    *vectors(
        lambda concentration: distributions.DirichletMultinomial(5, concentration),
        {"concentration": [[0.3, 1.0, 2.5], [40.0, 15.0, 22.0]]},
        TALLIES,
        lambda x, concentration: stats.dirichlet_multinomial.pmf(x, concentration, 5),
        at=SOME_TALLIES,
        methods=["mean", "variance", "covariance", "mode"],
        name="DirichletMultinomial",
    ),
    _hard(
        "Poisson.log_prob at extreme log rates",
        distributions.Poisson,
        "log_prob",
        {"x": [3.0, 0.0, 2.0, 3269017.0], "log_rate": [-2000.0, -60.0, -120.0, 15.0]},
        lambda mp, x, log_rate: x * log_rate - mp.exp(log_rate) - mp.loggamma(x + 1),
    ),
    _hard(
        "Binomial.log_prob at extreme logits",
        distributions.Binomial,
        "log_prob",
        {"x": [3.0, 0.0, 7.0, 1e7], "total_count": [10.0, 10.0, 10.0, 2e7], "logits": [-900.0, -60.0, 200.0, 0.0]},
        lambda mp, x, total_count, logits: (
            _log_choose(mp, x, total_count - x) + x * logits - total_count * mp.log1p(mp.exp(logits))
        ),
    ),
    _hard(
        "BetaBinomial.log_prob at extreme sizes",
        lambda n, a, b: distributions.BetaBinomial(n, a, b),
        "log_prob",
        {"x": [3.0, 4e6, 500.0], "n": [10.0, 1e7, 1e3], "a": [1e12, 2.0, 1e-6], "b": [3e12, 3.0, 1e-6]},
        lambda mp, x, n, a, b: _log_choose(mp, x, n - x) + mp.log(mp.beta(a + x, b + n - x) / mp.beta(a, b)),
    ),
    Row(
        "Bernoulli.log_prob at the edges",
        lambda x, probs: distributions.Bernoulli(probs=probs).log_prob(x),
        {"x": [0.0, 1.0], "probs": [0.0, 1.0]},
        lambda x, probs: np.zeros(2),
        slopes={"probs": [-1.0, 1.0]},
    ),
]
