"""Densities, tails, quantiles and all their gradients, against the textbook cdf at high precision."""

import mpmath as mp
import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions as pd

INF = np.inf
MEMBERS = 4
LEVELS = (1e-300, 1e-30, 1e-9, 1e-3, 0.3, 0.55, 0.93, 1 - 2**-20)
METHODS = ("log_prob", "log_cdf", "log_survival_function", "cdf", "survival_function")


def normal(z):
    return mp.ncdf(z), mp.ncdf(-z)


def logistic(z):
    return 1 / (1 + mp.exp(-z)), 1 / (1 + mp.exp(z))


def cauchy(z):
    return mp.atan2(1, -z) / mp.pi, mp.atan2(1, z) / mp.pi


def hazard(total):
    return -mp.expm1(-total), mp.exp(-total)


def half_normal(z):
    return mp.erf(z / mp.sqrt(2)), mp.erfc(z / mp.sqrt(2))


def logit(x):
    return mp.log(x) - mp.log1p(-x)


def tempered(x, loc, scale, concentration):
    z = (x - loc) / scale
    return mp.log1p(concentration * z) / concentration if concentration else z


def two_piece(half, z, left, right):
    inner, outer = half(-z / left if z < 0 else z / right)
    masses = (left * outer, right + left * inner) if z < 0 else (left + right * inner, right * outer)
    return [mass / (left + right) for mass in masses]


def triangular(x, low, high, peak):
    def below(x, low, high, peak):
        if x < peak:
            return (x - low) ** 2 / (peak - low) / (high - low)
        return (peak - low + (x - peak) * (2 * high - x - peak) / (high - peak)) / (high - low)

    return below(x, low, high, peak), below(-x, -high, -low, -peak)


def inverse_gaussian(x, loc, concentration):
    root = mp.sqrt(concentration / x)
    term = mp.exp(2 * concentration / loc) * mp.ncdf(-root * (x / loc + 1))
    return mp.ncdf(root * (x / loc - 1)) + term, mp.ncdf(root * (1 - x / loc)) - term


def modified_gaussian(x, loc, scale, rate):
    z, v = (x - loc) / scale, rate * scale
    term = mp.exp(v * v / 2 - v * z) * mp.ncdf(z - v)
    return mp.ncdf(z) - term, mp.ncdf(-z) + term


def sinh_arcsinh(x, loc, scale, skewness, tailweight):
    y = (x - loc) / scale * mp.sinh(mp.asinh(2) * tailweight) / 2
    return normal(mp.sinh(mp.asinh(y) / tailweight - skewness))


def continuous_bernoulli(x, logits):
    return (mp.expm1(logits * x) / mp.expm1(logits), mp.expm1(logits * (x - 1)) / mp.expm1(-logits))


def between(tails, start, stop):
    with mp.workdps(mp.mp.dps + int(max(0, -mp.log10(stop - start))) if mp.isfinite(stop - start) else mp.mp.dps):
        (below_a, above_a), (below_b, above_b) = tails(start), tails(stop)
        return below_b - below_a if below_a < 0.5 else above_a - above_b


def truncated(tails, x, low, high):
    return [between(tails, *ends) / between(tails, low, high) for ends in ((low, x), (x, high))]


def truncated_family(standard):
    return lambda x, loc, scale, low, high: truncated(lambda x: standard((x - loc) / scale), x, low, high)


def laplace(z):
    return two_piece(hazard, z, 1, 1)


def folded_normal(x, loc, scale):
    below, above = normal((-x - loc) / scale)[0], normal((x - loc) / scale)[1]
    return between(lambda x: normal((x - loc) / scale), -x, x), below + above


def shifted(standard, **others):
    return lambda x, loc, scale: standard((x - loc) / scale), {"loc": [0], "scale": WIDE, **others}


WIDE, MODERATE = (1e-4, 1e4), (0.1, 10)
"""A pair is a range of magnitudes, and a list holds values to cycle through."""
SHAPES = [0, 1e-7, -0.02, 0.6, -1e-4, 0.15, 3, -0.1]
WINDOWS = [(0, INF), (0, 1e-6), (-INF, 0), (-1, 0), (0, 3), (-2, 0.5), (-INF, INF), (-1e-3, 1e-3)]
WINDOW = {"low": [low for low, _ in WINDOWS], "high": [high for _, high in WINDOWS]}
CENTRES = [-1000, 3, 40, -0.3, -6, 0.2, 1, -300, 2, 0, -5]

FAMILIES = {
    "Laplace": shifted(laplace),
    "Cauchy": shifted(cauchy),
    "Logistic": shifted(logistic),
    "Gumbel": shifted(lambda z: hazard(mp.exp(-z))[::-1]),
    "Moyal": shifted(lambda z: half_normal(mp.exp(-z / 2))[::-1]),
    "Levy": shifted(lambda z: half_normal(1 / mp.sqrt(z))[::-1]),
    "SoftLaplace": shifted(lambda z: [mp.atan(mp.exp(side * z)) * 2 / mp.pi for side in (1, -1)]),
    "HalfCauchy": shifted(lambda z: (mp.atan(z) * 2 / mp.pi, mp.acot(z) * 2 / mp.pi)),
    "HalfNormal": (lambda x, scale: half_normal(x / scale), {"scale": WIDE}),
    "Exponential": (lambda x, rate: hazard(rate * x), {"rate": WIDE}),
    "Uniform": (lambda x, low, high: ((x - low) / (high - low), (high - x) / (high - low)), {"low": [0], "high": WIDE}),
    "LogUniform": (
        lambda x, low, high: [mp.log(ratio) / mp.log(high / low) for ratio in (x / low, high / x)],
        {"low": [1e-20, 3, 0.5], "high": [1e20, 3.001, 7]},
    ),
    "Triangular": (triangular, {"low": [0, -1, -3], "high": [2, 0, 5], "peak": [1e-4, -0.3, 4]}),
    "LogNormal": (lambda x, loc, scale: normal((mp.log(x) - loc) / scale), {"loc": [0, -2, 3], "scale": (0.3, 5)}),
    "LogLogistic": (lambda x, loc, scale: logistic((mp.log(x) - loc) / scale), {"loc": [0, 3], "scale": (0.03, 3)}),
    "LogitNormal": (lambda x, loc, scale: normal((logit(x) - loc) / scale), {"loc": [0, -4, 1], "scale": (0.1, 3)}),
    "RelaxedBernoulli": (
        lambda x, temperature, logits: logistic(temperature * logit(x) - logits),
        {"temperature": (0.3, 100), "logits": [0, -9, 2]},
    ),
    "ContinuousBernoulli": (continuous_bernoulli, {"logits": [1e-6, -1e3, 1.9, 300, -0.01, -2.1, 25]}),
    "GeneralizedExtremeValue": (
        lambda x, **given: hazard(mp.exp(-tempered(x, **given)))[::-1],
        {"loc": [0], "scale": WIDE, "concentration": SHAPES},
    ),
    "GeneralizedPareto": (
        lambda x, **given: hazard(tempered(x, **given)),
        {"loc": [0], "scale": WIDE, "concentration": SHAPES},
    ),
    "Pareto": (
        lambda x, concentration, scale: hazard(concentration * mp.log(x / scale)),
        {"concentration": (0.3, 1e4), "scale": WIDE},
    ),
    "Weibull": (
        lambda x, concentration, scale: hazard((x / scale) ** concentration),
        {"concentration": (0.1, 1e4), "scale": WIDE},
    ),
    "Gompertz": (
        lambda x, concentration, rate: hazard(concentration * mp.expm1(rate * x)),
        {"concentration": WIDE, "rate": WIDE},
    ),
    "Kumaraswamy": (
        lambda x, concentration1, concentration0: hazard(-concentration0 * mp.log1p(-(x**concentration1))),
        {"concentration1": (0.2, 1e3), "concentration0": (0.3, 1e8)},
    ),
    "InverseGaussian": (inverse_gaussian, {"loc": (0.01, 100), "concentration": WIDE}),
    "ExponentiallyModifiedGaussian": (modified_gaussian, {"loc": [0], "scale": (0.01, 100), "rate": WIDE}),
    "JohnsonSU": (
        lambda x, skewness, tailweight, loc, scale: normal(skewness + tailweight * mp.asinh((x - loc) / scale)),
        {"skewness": [0, -2, 5], "tailweight": (0.3, 100), "loc": [0], "scale": WIDE},
    ),
    "SinhArcsinh": (sinh_arcsinh, {"loc": [0], "scale": WIDE, "skewness": [0, -1, 0.4], "tailweight": (0.2, 5)}),
    "AsymmetricLaplace": (
        lambda x, loc, scale, asymmetry: two_piece(hazard, (x - loc) / scale, asymmetry, 1 / asymmetry),
        {"loc": [0], "scale": WIDE, "asymmetry": (1e-3, 1e3)},
    ),
    "TwoPieceNormal": (
        lambda x, loc, scale, skewness: two_piece(half_normal, (x - loc) / scale, 1 / skewness, skewness),
        {"loc": [0], "scale": WIDE, "skewness": (1e-3, 1e3)},
    ),
    "TruncatedNormal": (truncated_family(normal), {"loc": CENTRES, "scale": (0.3, 3), **WINDOW}),
    "TruncatedCauchy": (truncated_family(cauchy), {"loc": CENTRES, "scale": MODERATE, **WINDOW}),
    "Truncated logistic": (truncated_family(logistic), {"loc": [-40, 3, 0.2, 25, -1], "scale": (0.5, 3), **WINDOW}),
    "Folded normal": (folded_normal, {"loc": [0.5, -4, 1], "scale": (0.5, 3)}),
}
BUILDERS = {
    "Truncated logistic": lambda loc, scale, low, high: pd.Truncated(pd.Logistic(loc, scale), low, high),
    "Folded normal": lambda loc, scale: pd.Folded(pd.Normal(loc, scale)),
}


def members(ranges, sweep):
    count = max(MEMBERS, *[len(values) for values in ranges.values()])
    columns = {
        name: sweep.magnitudes(*values, count) if isinstance(values, tuple) else np.resize(values, count)
        for name, values in ranges.items()
    }
    return {name: np.asarray(column, sweep.dtype) for name, column in columns.items()}


def exact(tails, point):
    """The value of each method, then its slope in each input. The density is a difference of the smaller tail."""
    size = abs(point["x"]) or mp.mpf(10) ** -20

    def values(x, **given):
        (below, above), step = tails(x, **given), size * mp.mpf(10) ** -45
        further = tails(x + step, **given)
        density = (further[0] - below if below < above else above - further[1]) / step
        logs = (mp.log(below), mp.log1p(-below)) if below < above else (mp.log1p(-above), mp.log(above))
        return [mp.log(density), *logs, below, above]

    base, slopes = values(**point), {}
    for name, value in point.items():
        is_length = name in ("x", "loc", "low", "high")
        step = (min(size, abs(value) or 1) if is_length else abs(value) or 1) * mp.mpf(10) ** -25
        if mp.isfinite(value):
            moved = values(**{**point, name: value + step})
            of_logs = [(moved[k] - base[k]) / step for k in range(3)]
            slopes[name] = [*of_logs, base[3] * of_logs[1], base[4] * of_logs[2]]
    return base, slopes


def value_and_slopes(function, inputs):
    slopes = pa.grad(lambda given: pa.ops.sum(function(**given)))(inputs)
    return function(**inputs), slopes


def unit(name, point):
    return min(point["scale"], point.get("high", INF) - point.get("low", 0)) if name == "loc" else 1


class Faults(list):
    def __init__(self, sweep):
        self.sweep = sweep

    def check(self, what, point, found, truth, floor=0):
        limits = self.sweep.limits
        if abs(truth) > limits.max / 4:
            return
        if not abs(found - truth) <= self.sweep.tolerance * (abs(truth) + floor) + float(limits.tiny) ** 0.9:
            self.append(f"{what} at { {name: float(x) for name, x in point.items()} }: {found}, not {float(truth)}")

    def check_slopes(self, what, point, found, truths, floor=0):
        """A slope is a sum of terms, so it is measured against the effects of relative changes in all the inputs."""
        effect = floor + sum(abs(truth * point[name]) for name, truth in truths.items())
        for name, truth in truths.items():
            self.check(f"{what} in {name}", point, found[name], truth, effect / (abs(point[name]) or unit(name, point)))


def points(build, parameters, sweep):
    """Quantiles, and then points well beyond the outermost ones, with the parameters spread to match."""
    levels = np.array([p for p in LEVELS if p > sweep.limits.tiny], sweep.dtype)[:, None]
    distribution = build(**parameters)
    quantiles, support = distribution.quantile(levels), distribution.support
    assert not np.isnan(quantiles).any()
    assert (np.diff(np.clip(quantiles, -sweep.limits.max / 2, sweep.limits.max / 2), axis=0) >= 0).all()
    middle = quantiles[-3]
    with np.errstate(all="ignore"):
        beyond = [middle + stretch * (quantiles[row] - middle) for row, stretch in ((-1, 4), (-1, 300), (-6, 12))]
    x = np.concatenate([quantiles, beyond]).astype(sweep.dtype)
    p = np.concatenate([levels, np.full((3, 1), np.nan, sweep.dtype)])
    reach = float(sweep.limits.max) ** 0.4
    keep = (x > support.low) & (x < support.high) & (abs(x) < reach) & ((abs(x) > 1 / reach) | (x == 0))
    if build in (
        pd.GeneralizedExtremeValue,
        pd.GeneralizedPareto,
    ):  # at their ends one ulp of x outweighs the tolerance
        keep &= (
            1 + parameters["concentration"] * x.astype(float) / parameters["scale"]
            > 30 * sweep.limits.eps / sweep.tolerance
        )
    return {name: np.broadcast_to(column, x.shape)[keep] for name, column in {"x": x, "p": p, **parameters}.items()}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_is_right_in_value_and_slope_from_tail_to_tail(name, sweep):
    tails, ranges = FAMILIES[name]
    build = BUILDERS.get(name) or getattr(pd, name)
    inputs = points(build, members(ranges, sweep), sweep)
    levels, faults = inputs.pop("p"), Faults(sweep)
    found = [value_and_slopes(lambda x, m=method, **given: getattr(build(**given), m)(x), inputs) for method in METHODS]
    assert all(values.dtype == sweep.dtype for values, _ in found)
    _, quantile_slopes = value_and_slopes(
        lambda x, **given: build(**given).quantile(np.nan_to_num(levels, nan=0.5)), inputs
    )
    for i, p in enumerate(levels.tolist()):
        point = {key: mp.mpf(float(column[i])) for key, column in inputs.items()}
        with mp.workdps(100 + int(max(0, -mp.log10(abs(point["x"]) or 1)))):
            values, slopes = exact(tails, point)
            for k, (ours, our_slopes) in enumerate(found):
                floor = 1 if METHODS[k] == "log_prob" else 0
                faults.check(METHODS[k], point, float(ours[i]), values[k], floor)
                truths = {key: column[k] for key, column in slopes.items()}
                if k > 2:  # a probability near 1 cannot show a change below its own rounding
                    floor = values[k] * 4 * float(sweep.limits.eps) / sweep.tolerance
                faults.check_slopes(
                    METHODS[k], point, {key: float(g[i]) for key, g in our_slopes.items()}, truths, floor
                )
            if np.isnan(p):
                continue
            side, level = (1, p) if p < 0.5 else (2, 1 - p)
            miss, rate = values[side] - mp.log(level), slopes["x"][side]
            spread = 1 / abs(rate) if 0.01 < p < 0.99 else 0
            faults.check(f"quantile({p})", point, point["x"], point["x"] - miss / rate, spread)
            if abs(miss) < sweep.tolerance / 10:  # else x is too coarse to stand for the quantile
                truths = {key: -column[side] / rate for key, column in slopes.items() if key != "x"}
                ours = {key: float(g[i]) for key, g in quantile_slopes.items()}
                faults.check_slopes(f"quantile({p})", point, ours, truths, abs(point["x"]) + spread)
    assert len(levels) >= 12
    assert not faults, f"{len(faults)} faults:\n" + "\n".join(faults[:: len(faults) // 6 + 1])
