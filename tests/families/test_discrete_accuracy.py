"""Masses, tails and statistics of the discrete families against mpmath, far from ordinary parameters."""

import itertools

import mpmath as mp
import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions as d

TAILS = ["cdf", "log_cdf", "survival_function", "log_survival_function"]
LOGITS = np.array([-900, -120, -45, -20, -1.5, 0, 3, 20, 45, 120, 900.0])


def call(build, method):
    return lambda x=None, **given: getattr(build(**given), method)(*([] if x is None else [x]))


def log_sigmoid(x):
    return -mp.log1p(mp.exp(-x))


def log_choose(k, m):
    return mp.loggamma(k + m + 1) - mp.loggamma(k + 1) - mp.loggamma(m + 1)


def log_beta(a, b):
    return mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)


def tail(method, lower, upper):
    own, other = (lower, upper) if "cdf" in method else (upper, lower)
    return own if "log" not in method else mp.log(own) if own < 0.5 else mp.log1p(-other)


def check_tails(sweep, build, both, **inputs):
    """`both(**numbers)` gives the lower and upper tails."""
    known = {}

    def truth(method, **point):
        key = tuple(point.values())
        if key not in known:
            known[key] = both(**point)
        return tail(method, *known[key])

    for method in TAILS:
        sweep(call(build, method), lambda method=method, **point: truth(method, **point), **inputs)


def check_table(sweep, build, masses, x, **inputs):
    """Every method of a family over 0, 1, … whose `masses(**numbers)` are few."""

    def both(x, **given):
        table = masses(**given)
        return mp.fsum(table[: int(x) + 1]), mp.fsum(table[int(x) + 1 :])

    def log_mass(x, **given):
        table = masses(**given)
        return tail("log_cdf", table[int(x)], mp.fsum(table[: int(x)] + table[int(x) + 1 :]))

    def variance(**given):
        table = list(enumerate(masses(**given)))
        return mp.fsum(p * q * (i - j) ** 2 for i, p in table for j, q in table[:i])

    def entropy(**given):
        return -mp.fsum(p * log_mass(k, **given) for k, p in enumerate(masses(**given)) if p)

    x = np.asarray(x)[:, None]
    sweep(call(build, "log_prob"), log_mass, x=x, **inputs)
    check_tails(sweep, build, both, x=x, **inputs)
    sweep(call(build, "mean"), lambda **given: mp.fsum(k * p for k, p in enumerate(masses(**given))), **inputs)
    sweep(call(build, "variance"), variance, **inputs)
    sweep(call(build, "entropy"), entropy, **inputs)


def chances(logits):
    return [mp.exp(log_sigmoid(-logits)), mp.exp(log_sigmoid(logits))]


def test_two_outcomes(sweep):
    check_table(sweep, d.Bernoulli, chances, [0, 1], logits=LOGITS)
    check_table(sweep, d.Bernoulli, lambda probs: [1 - probs, probs], [0, 1], probs=[0, 1e-30, 0.5, 1 - 1e-7, 1])
    check_table(
        sweep,
        d.ProbitBernoulli,
        lambda probits: [mp.ncdf(-probits), mp.ncdf(probits)],
        [0, 1],
        probits=[-50, -9, 1, 12],
    )


def test_categorical_with_one_outcome_nearly_certain(sweep):
    def weights(t):
        return [mp.exp(t * power) / (1 + mp.exp(t) + mp.exp(2 * t)) for power in (1, 0, 2)]

    check_table(sweep, lambda t: d.Categorical(logits=np.stack([t, 0 * t, 2 * t], -1)), weights, [0, 1, 2], t=LOGITS)
    check_table(
        sweep,
        lambda t: d.Categorical(probs=np.stack([t, 0 * t, 1 + 0 * t, t], -1)),
        lambda t: [one / (1 + 2 * t) for one in (t, 0, 1, t)],
        [0, 1, 2, 3],
        t=[0, 1e-30, 1e-9, 1e-4, 1e9],
    )


def test_ordinal_families_far_from_their_cutpoints(sweep):
    cuts = [-1, 0.5, 0.5 + 2.0**-20]

    def ordered(loc):
        edges = [0, *[chances(cut - loc)[loc > 0] for cut in cuts], 1]
        edges = edges if loc > 0 else [1, *edges[1:-1], 0]
        return [abs(b - a) for a, b in itertools.pairwise(edges)]

    def stopping(loc):
        passed = [mp.fprod(chances(cut - loc)[0] for cut in cuts[:k]) for k in range(4)]
        return [passed[k] * chances(cut - loc)[1] for k, cut in enumerate(cuts)] + passed[3:]

    check_table(sweep, lambda loc: d.OrderedLogistic(cuts, loc), ordered, range(4), loc=LOGITS)
    check_table(sweep, lambda loc: d.StoppingRatioLogistic(cuts, loc), stopping, range(4), loc=LOGITS)


def test_binomial_at_extreme_chances(sweep):
    def masses(logits):
        q, p = chances(logits)
        return [mp.binomial(6, k) * p**k * q ** (6 - k) for k in range(7)]

    check_table(sweep, lambda logits: d.Binomial(6, logits=logits), masses, [0, 2, 5, 6], logits=LOGITS)
    check_table(
        sweep,
        lambda probs: d.Binomial(6, probs=probs),
        lambda probs: [mp.binomial(6, k) * probs**k * (1 - probs) ** (6 - k) for k in range(7)],
        [0, 2, 5, 6],
        probs=[0, 1e-20, 1 - 1e-6, 1],
    )


def test_binomial_at_large_counts(sweep):
    n, p = np.floor(sweep.magnitudes(10, 1e7, 40)), sweep.rng.uniform(0, 1, 40)
    sweep(
        call(d.Binomial, "log_prob"),
        lambda x, total_count, probs: (
            log_choose(x, total_count - x) + x * mp.log(probs) + (total_count - x) * mp.log1p(-probs)
        ),
        x=np.clip(np.round(n * p + sweep.rng.normal(size=40) * np.sqrt(n * p * (1 - p))), 0, n),
        total_count=n,
        probs=p,
    )


def test_poisson(sweep):
    def both(x, log_rate):
        rate = mp.exp(log_rate)
        return mp.gammainc(x + 1, rate, regularized=True), mp.gammainc(x + 1, 0, rate, regularized=True)

    points = {"x": np.array([0, 1, 14, 400.0])[:, None], "log_rate": [-2000, -800, -120, -45, -10, 0, 3, 6, 12]}
    check_tails(sweep, d.Poisson, both, **points)
    sweep(
        call(d.Poisson, "log_prob"), lambda x, log_rate: x * log_rate - mp.exp(log_rate) - mp.loggamma(x + 1), **points
    )


def test_entropy_of_wide_counts_nears_the_normal(sweep):
    rate = np.array([3e4, 1e6, 4e6])
    sweep(call(d.Poisson, "entropy"), lambda rate: mp.log(2 * mp.pi * mp.e * rate) / 2 - 1 / (12 * rate), rate=rate)
    sweep(lambda n: d.Binomial(n, probs=0.5).entropy(), lambda n: mp.log(mp.pi * mp.e * n / 2) / 2, n=rate)


def test_geometric(sweep):
    points = {"x": np.array([0, 1, 30, 1e6])[:, None], "logits": LOGITS}
    sweep(call(d.Geometric, "log_prob"), lambda x, logits: log_sigmoid(logits) + x * log_sigmoid(-logits), **points)
    check_tails(
        sweep,
        d.Geometric,
        lambda x, logits: (-mp.expm1((x + 1) * log_sigmoid(-logits)), mp.exp((x + 1) * log_sigmoid(-logits))),
        **points,
    )
    sweep(
        call(d.Geometric, "entropy"),
        lambda logits: -log_sigmoid(logits) - mp.exp(-logits) * log_sigmoid(-logits),
        logits=LOGITS,
    )


def test_negative_binomial(sweep):
    def log_mass(x, total_count, logits):
        return log_choose(x, total_count - 1) + x * log_sigmoid(logits) + total_count * log_sigmoid(-logits)

    def both(**point):
        with mp.workdps(40 + int(max(-point["logits"], 0) * (point["x"] + 1) / 2)):
            lower = mp.fsum(mp.exp(log_mass(**{**point, "x": k})) for k in range(int(point["x"]) + 1))
            return lower, 1 - lower

    points = {"x": np.array([0, 3.0])[:, None, None], "total_count": np.array([1e-6, 0.5, 30])[:, None]}
    sweep(call(d.NegativeBinomial, "log_prob"), log_mass, **points, logits=LOGITS)
    check_tails(sweep, d.NegativeBinomial, both, **points, logits=LOGITS[1:])
    r, mean = sweep.magnitudes(1e-3, 1e9, 40), sweep.magnitudes(1e-2, 1e5, 40)
    x = np.floor(mean + sweep.rng.uniform(0, 2, 40) * np.sqrt(mean + mean**2 / r))
    sweep(call(d.NegativeBinomial, "log_prob"), log_mass, x=x, total_count=r, logits=np.log(mean / r))


def log_beta_binomial(x, n, a, b):
    return log_choose(x, n - x) + log_beta(a + x, b + n - x) - log_beta(a, b)


def test_beta_mixtures_of_trials(sweep):
    n, a, b = (
        np.floor(sweep.magnitudes(1, 1e6, 150)),
        sweep.magnitudes(1e-6, 1e12, 150),
        sweep.magnitudes(1e-2, 1e2, 150),
    )
    b = a * b
    x = d.BetaBinomial(n, a, b).sample(seed=0)
    sweep(lambda x, n, a, b: d.BetaBinomial(n, a, b).log_prob(x), log_beta_binomial, x=x, n=n, a=a, b=b)
    sweep(
        lambda x, n, a, b: d.BetaNegativeBinomial(a, b, n).log_prob(x),
        lambda x, n, a, b: log_beta_binomial(x, x + n, a, b) + mp.log(n / (n + x)),
        x=np.minimum(d.BetaNegativeBinomial(a, b, n / 7).sample(seed=0), 1e30),
        n=n / 7,
        a=a,
        b=b,
        digits=80,
    )


def test_beta_binomial_at_extreme_concentrations(sweep):
    check_table(
        sweep,
        lambda a, b: d.BetaBinomial(5, a, b),
        lambda a, b: [mp.exp(log_beta_binomial(k, 5, a, b)) for k in range(6)],
        [0, 2, 4, 5],
        a=[1e-6, 1e-9, 3, 1e9, 1e-3, 2],
        b=[1e-6, 2, 1e-9, 1e9, 1e4, 1e9],
    )


def test_tails_of_a_wide_beta_binomial(sweep):
    """With concentration0 = 1 the distribution function is a ratio of gamma functions."""

    def both(x, n, a):
        log_lower = mp.loggamma(a + x + 1) - mp.loggamma(x + 1) - mp.loggamma(a + n + 1) + mp.loggamma(n + 1)
        return mp.exp(log_lower), -mp.expm1(log_lower)

    x = np.array([0, 7, 3e5, 1e6 - 9, 1e6 - 1])[:, None]
    check_tails(sweep, lambda n, a: d.BetaBinomial(n, a, 1.0), both, x=x, n=1e6, a=[0.01, 0.9, 1, 1.5, 200])


def test_tails_of_a_heavy_beta_negative_binomial(sweep):
    """With n = 1 the survival function is a moment of the Beta distribution."""

    def both(x, a, b):
        log_upper = log_beta(a + x + 1, b) - log_beta(a, b)
        return -mp.expm1(log_upper), mp.exp(log_upper)

    x = np.array([0, 7, 1e4, 1e7])[:, None]
    a, b = [0.01, 2, 1e5, 3, 0.5], [3, 0.5, 2, 0.02, 300]
    check_tails(sweep, lambda a, b: d.BetaNegativeBinomial(a, b, 1.0), both, x=x, a=a, b=b)


def test_a_beta_negative_binomial_up_to_the_largest_floats(sweep):
    """With concentration1 = 1 the survival function is a moment of a Beta distribution too."""

    def log_upper(x, b, n):
        return log_beta(n + x + 1, b) - log_beta(n, b)

    def log_mass(x, b, n):
        return log_upper(x - 1, b, n) + mp.log(b / (n + x + b))

    given = {
        "x": [[1e20], [sweep.limits.max / 1e8], [sweep.limits.max / 2]],
        "b": [1e-7, 1e-3, 30],
        "n": [1e4, 1, 1e-3],
    }
    truths = {"log_prob": log_mass, "log_survival_function": log_upper, "cdf": lambda **at: -mp.expm1(log_upper(**at))}
    for name, truth in truths.items():
        sweep(
            lambda x, b, n, name=name: getattr(d.BetaNegativeBinomial(1.0, b, n), name)(x), truth, digits=350, **given
        )
    assert d.BetaNegativeBinomial(1e-8, 1e-8, 1e-8).mode() == 0


def test_the_slope_of_a_beta_negative_binomial_in_a_large_n(sweep):
    def slope(x, b, n):
        return pa.grad(lambda n: pa.ops.sum(d.BetaNegativeBinomial(2.5, b, n).log_prob(x)))(n)

    def truth(x, b, n):
        return mp.digamma(n + x) - mp.digamma(n) + mp.digamma(b + n) - mp.digamma(2.5 + b + n + x)

    sweep(slope, truth, x=[1, 7, 0], b=[1e9, 1e4, 1e4], n=[1e4, 1e4, 3e4])


def skellam_mass(x, rate1, rate2):
    rate, k = (rate1 if x >= 0 else rate2), abs(x)
    return mp.exp(-rate1 - rate2) * rate**k * mp.hyp0f1(k + 1, rate1 * rate2, maxterms=10**6) / mp.factorial(k)


def test_skellam_mass(sweep):
    rate1, rate2 = sweep.magnitudes(1e-4, 1e6, 120), sweep.magnitudes(1e-4, 1e3, 120)
    x = np.round(rate1 - rate2 + sweep.rng.normal(0, 6, 120) * (1 + np.sqrt(rate1 + rate2)))
    for points in [
        {"x": x, "rate1": rate1, "rate2": rate2},
        {"x": np.array([-3, 0, 2])[:, None], "rate1": [0, 0, 4, 1e-20, 1e6], "rate2": [0, 3, 0, 1e-20, 1e6]},
    ]:
        sweep(call(d.Skellam, "log_prob"), lambda **point: mp.log(skellam_mass(**point)), **points)
    sweep(
        call(d.Skellam, "log_prob"),
        lambda x, log_rate1, rate2: mp.log(skellam_mass(x, mp.exp(log_rate1), rate2)),
        x=[-2, 0, 3],
        log_rate1=-900,
        rate2=2,
    )


def test_skellam_tails(sweep):
    def both(x, rate1, rate2):
        step = -1 if x < rate1 - rate2 - 0.5 else 1
        k, near = x + (step > 0), 0
        while (term := skellam_mass(k, rate1, rate2)) > near * 1e-13:
            k, near = k + step, near + term
        return (near, 1 - near)[::-step]

    rate1, rate2 = sweep.magnitudes(1e-3, 300, 40), sweep.magnitudes(1e-3, 300, 40)
    x = np.round(rate1 - rate2 + sweep.rng.normal(0, 1, 40) ** 3 * (2 + np.sqrt(rate1 + rate2)))
    check_tails(sweep, d.Skellam, both, x=x, rate1=rate1, rate2=rate2)


def test_zipf(sweep):
    def both(x, power):
        upper = mp.zeta(power, x + 1) / mp.zeta(power)
        return 1 - upper, upper

    power = np.array([1.00001, 1.05, 2, 2.001, 3.5, 12, 60])
    points = {"x": np.array([1, 2, 10, 11, 500, 1e7])[:, None], "power": power, "digits": 60}
    check_tails(sweep, d.Zipf, both, **points)
    sweep(call(d.Zipf, "log_prob"), lambda x, power: -power * mp.log(x) - mp.log(mp.zeta(power)), **points)
    sweep(
        call(d.Zipf, "entropy"),
        lambda power: mp.log(mp.zeta(power)) - power * mp.zeta(power, derivative=1) / mp.zeta(power),
        power=power,
    )
    sweep(
        call(d.Zipf, "variance"),
        lambda power: (
            (mp.zeta(power - 2) - mp.zeta(power - 1) ** 2 / mp.zeta(power)) / mp.zeta(power) if power > 3 else mp.inf
        ),
        power=power,
    )


def test_vectors_of_counts(sweep):
    def counts(n, k):
        return np.stack([k, n - 2 * k, k], -1)

    def log_arrangements(n, k):
        return mp.loggamma(n + 1) - 2 * mp.loggamma(k + 1) - mp.loggamma(n - 2 * k + 1)

    n, k = np.array([0, 9, 9, 1.2e7, 1.2e7])[:, None], np.array([0, 0, 2, 0, 4e6])[:, None]
    sweep(
        lambda n, k, t: d.Multinomial(n, logits=np.stack([t, 0 * t, t], -1)).log_prob(counts(n, k)),
        lambda n, k, t: log_arrangements(n, k) + 2 * k * t - n * mp.log1p(2 * mp.exp(t)),
        n=n,
        k=k,
        t=LOGITS,
        digits=450,
    )
    sweep(
        lambda n, k, a: d.DirichletMultinomial(n, np.stack([a, a, a], -1)).log_prob(counts(n, k)),
        lambda n, k, a: log_arrangements(n, k) + mp.log(mp.rf(a, k) ** 2 * mp.rf(a, n - 2 * k) / mp.rf(3 * a, n)),
        n=n,
        k=k,
        a=[1e-8, 0.5, 1e4, 1e12],
    )


@pytest.mark.parametrize("scale", [1e-2, 1, 300, 1e6, 1e12])
def test_quantized_normal_at_any_scale(sweep, scale):
    sweep(
        lambda x, scale: d.QuantizedDistribution(d.Normal(0.5, scale)).log_prob(x),
        lambda x, scale: mp.log(mp.ncdf((0.5 - abs(x - 1)) / scale) - mp.ncdf((-0.5 - abs(x - 1)) / scale)),
        x=np.round(np.array([-40, -3, 0, 0.7, 9]) * min(max(scale, 1), 1e5)) + 2,
        scale=scale,
    )


def test_mixture_far_from_its_components(sweep):
    def build(t):
        return d.MixtureSameFamily(d.Categorical(logits=np.stack([t, 0 * t], -1)), d.Normal([-2, 3], [0.5, 2]))

    def both(x, t):
        second, first = chances(t)
        return [first * mp.ncdf(sign * (x + 2) * 2) + second * mp.ncdf(sign * (x - 3) / 2) for sign in (1, -1)]

    points = {"x": np.array([-200, -15, -2, 1, 20, 300])[:, None], "t": [-200, -20, 0, 20, 900]}
    check_tails(sweep, build, both, **points)
    sweep(
        call(build, "log_prob"),
        lambda x, t: mp.log(chances(t)[1] * mp.npdf(x, -2, 0.5) + chances(t)[0] * mp.npdf(x, 3, 2)),
        **points,
    )


@pytest.mark.parametrize("hurdle", [False, True])
def test_extra_zeros(sweep, hurdle):
    def build(t, rate):
        return d.Hurdle(d.Poisson(rate), gate_logits=t) if hurdle else d.ZeroInflatedPoisson(gate_logits=t, rate=rate)

    def both(x, t, rate):
        rest, gate = chances(t)
        rest = rest / -mp.expm1(-rate) if hurdle else rest
        lower = mp.fsum(mp.exp(-rate) * rate**k / mp.factorial(k) for k in range(int(hurdle), int(x) + 1))
        return gate + rest * lower, rest * mp.gammainc(x + 1, 0, rate, regularized=True)

    points = {
        "x": np.array([0, 1, 6])[:, None, None],
        "t": np.array([-200, -20, 0, 30])[:, None],
        "rate": [1e-12, 2, 300],
    }
    check_tails(sweep, build, both, **points)
    sweep(call(build, "log_prob"), lambda t, rate, x: tail("log_cdf", *both(x, t, rate)), **{**points, "x": 0})
