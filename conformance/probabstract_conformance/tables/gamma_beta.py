"""Families that rest on the gamma, beta and Bessel functions."""

from typing import Any

import numpy as np
from scipy import optimize, special, stats

from probabstract import distributions, ops
from probabstract.ops import Array
from probabstract_conformance.builders import ORDINARY, family
from probabstract_conformance.oracles import from_log_density
from probabstract_conformance.rows import Row

ONE_TAIL = ("cdf", "log_cdf", "survival_function")
"""Left out where the four tails come from the same few lines, which Gamma's and Beta's rows run in full."""
NO_INVERSE = (*ONE_TAIL, "quantile")
"""Left out where the quantile is another row's inverse, passed through the map that the draws already test."""


def _pert(low: Any, peak: Any, high: Any, temperature: Any) -> Any:
    width = high - low
    return stats.beta(1 + temperature * (peak - low) / width, 1 + temperature * (high - peak) / width, low, width)


def _log_half_t(mp: Any, x: Any, df: Any, loc: Any, scale: Any) -> Any:
    kernel = -(df + 1) / 2 * mp.log1p(((x - loc) / scale) ** 2 / df)
    return kernel + np.log(2) - special.betaln(0.5, float(df) / 2) - mp.log(scale * mp.sqrt(df))


def _log_normal_inverse_gaussian(mp: Any, x: Any, loc: Any, scale: Any, tailweight: Any, skewness: Any) -> Any:
    radius = mp.hypot(x - loc, scale)
    exponent = scale * mp.sqrt(tailweight**2 - skewness**2) + skewness * (x - loc) - tailweight * radius
    return mp.log(tailweight * scale / (mp.pi * radius) * special.k1e(float(tailweight * radius))) + exponent


def _noncentral_mode(df: float, noncentrality: float) -> float:
    """The density's slope is half the gap between the densities at df − 2 and df."""
    return optimize.brentq(
        lambda x: np.diff(stats.ncx2.pdf(x, [df - 2, df], noncentrality))[0], 0.1, df + noncentrality, xtol=1e-15
    )


def _scored_draws(build: Any, **parameters: Array) -> Array:
    return ops.isfinite(build(**parameters).sample_and_log_prob(200, seed=1)[1])


def _point(name: str, method: str, x: Any, oracle: Any, **parameters: Any) -> Row:
    """One of the hardest points, with a formula for it that holds there."""
    build = getattr(distributions, name.split()[0])
    return Row(
        name,
        lambda x, **given: getattr(build(**given), method)(x),
        {"x": x, **parameters},
        oracle,
        gradients=list(parameters),
        tolerance=ORDINARY,
    )


ROWS = [
    *family(
        distributions.Gamma,
        {"concentration": [0.4, 2.5, 30.0], "rate": [0.5, 1.0, 12.0]},
        lambda concentration, rate: stats.gamma(concentration, scale=1 / rate),
        at=[-1.0, 0.05, 2.0, 6.0],
        mode=lambda concentration, rate: np.maximum(concentration - 1, 0) / rate,
        quick=True,
    ),
    *family(
        distributions.Beta,
        {"concentration1": [0.6, 2.0, 30.0], "concentration0": [3.0, 1.5, 12.0]},
        lambda concentration1, concentration0: stats.beta(concentration1, concentration0),
        at=[-0.5, 0.1, 0.7, 0.95, 1.5],
        mode=lambda concentration1, concentration0: (
            np.maximum(concentration1 - 1, 0) / (concentration1 + concentration0 - 2)
        ),
    ),
    *family(
        distributions.Chi2,
        {"df": [1.0, 7.5]},
        stats.chi2,
        at=[-1.0, 0.3, 9.0],
        mode=lambda df: np.maximum(df - 2, 0),
        lacks=NO_INVERSE,
    ),
    *family(
        distributions.Chi,
        {"df": [0.7, 40.0]},
        stats.chi,
        at=[-1.0, 0.3, 6.0],
        mode=lambda df: np.sqrt(np.maximum(df - 1, 0)),
        lacks=NO_INVERSE,
    ),
    *family(
        distributions.InverseGamma,
        {"concentration": [0.4, 1.5, 6.0], "scale": [0.5, 1.0, 12.0]},
        lambda concentration, scale: stats.invgamma(concentration, scale=scale),
        at=[-1.0, 0.0, 0.4, 20.0],
        mode=lambda concentration, scale: scale / (concentration + 1),
        lacks=ONE_TAIL,
    ),
    *family(
        distributions.ExpGamma,
        {"concentration": [0.2, 6.0], "rate": [0.5, 3.0]},
        lambda concentration, rate: stats.loggamma(concentration, -np.log(rate)),
        at=[-120.0, -1.0, 1.5],
        mode=lambda concentration, rate: np.log(concentration / rate),
        lacks=NO_INVERSE,
    ),
    *family(
        distributions.ExpInverseGamma,
        {"concentration": [0.7, 6.0], "log_scale": [-0.5, 2.0]},
        from_log_density(
            lambda mp, x, concentration, log_scale: (
                concentration * min(log_scale - x, 9) - mp.exp(min(log_scale - x, 9)) - mp.loggamma(concentration)
            ),
            lambda concentration, log_scale: [-np.inf, log_scale - 2, log_scale + 3, np.inf],
        ),
        at=[-1.0, 0.5, 9.0],
        mode=lambda concentration, log_scale: log_scale - np.log(concentration),
        lacks=NO_INVERSE,
    ),
    *family(
        distributions.StudentT,
        {"df": [1.5, 4.0, 90.0], "loc": [0.0, -1.5, 4.0], "scale": [1.0, 0.3, 2.5]},
        stats.t,
        at=[-30.0, 0.0, 0.4, 5.0],
        mode=lambda df, loc, scale: loc,
        lacks=ONE_TAIL,
    ),
    *family(
        distributions.HalfStudentT,
        {"df": [4.0, 9.0], "loc": [0.0, -1.5], "scale": [1.0, 0.3]},
        from_log_density(_log_half_t, lambda df, loc, scale: [loc, loc + scale, np.inf]),
        at=[-2.0, 0.4, 5.0],
        mode=lambda df, loc, scale: loc,
        lacks=ONE_TAIL,
    ),
    *family(
        distributions.GeneralizedNormal,
        {"loc": [0.0, -1.5, 4.0], "scale": [1.0, 0.3, 2.5], "power": [2.5, 0.7, 4.0]},
        lambda loc, scale, power: stats.gennorm(power, loc, scale),
        at=[-2.0, 0.0, 0.4, 5.0],
        mode=lambda loc, scale, power: loc,
        lacks=ONE_TAIL,
    ),
    *family(
        distributions.FisherSnedecor,
        {"df1": [1.0, 5.0, 40.0], "df2": [9.0, 3.0, 25.0]},
        lambda df1, df2: stats.f(df1, df2),
        at=[-1.0, 0.2, 1.1, 30.0],
        mode=lambda df1, df2: np.maximum(df1 - 2, 0) / df1 * df2 / (df2 + 2),
        lacks=NO_INVERSE,
    ),
    *family(
        distributions.GammaGamma,
        {"concentration": [0.5, 7.0], "mixing_concentration": [3.0, 6.0], "mixing_rate": [0.5, 4.0]},
        lambda concentration, mixing_concentration, mixing_rate: stats.betaprime(
            concentration, mixing_concentration, scale=mixing_rate
        ),
        at=[-1.0, 0.2, 30.0],
        lacks=[*NO_INVERSE, "entropy"],
    ),
    *family(
        distributions.PERT,
        {"low": [-1.0, 0.5], "peak": [0.2, 3.0], "high": [2.0, 4.0], "temperature": [4.0, 25.0]},
        _pert,
        at=[-2.0, 0.1, 1.7, 3.5],
        mode=lambda peak, **_: peak,
        lacks=NO_INVERSE,
    ),
    *family(
        distributions.SigmoidBeta,
        {"concentration1": [0.7, 8.0], "concentration0": [2.0, 5.0]},
        from_log_density(
            lambda mp, x, concentration1, concentration0: (
                (concentration1 if x < 0 else -concentration0) * x
                - (concentration1 + concentration0) * mp.log1p(mp.exp(-abs(x)))
                - special.betaln(float(concentration1), float(concentration0))
            ),
            lambda **_: [-np.inf, -2, 2, np.inf],
        ),
        at=[-9.0, 0.3, 4.0],
        mode=lambda concentration1, concentration0: np.log(concentration1 / concentration0),
        lacks=NO_INVERSE,
    ),
    *family(
        distributions.NoncentralChi2,
        {"df": [3.0, 6.5], "noncentrality": [1.5, 90.0]},
        lambda df, noncentrality: stats.ncx2(df, noncentrality),
        at=[-1.0, 2.0, 110.0],
        mode=np.vectorize(_noncentral_mode),
        lacks=[*ONE_TAIL, "entropy", "quantile"],
    ),
    *family(
        distributions.NormalInverseGaussian,
        {"loc": [1.5, -1.0], "scale": [2.0, 0.5], "tailweight": [1.8, 4.0], "skewness": [1.2, -0.5]},
        from_log_density(_log_normal_inverse_gaussian, lambda loc, scale, **_: [-np.inf, loc, loc + scale, np.inf]),
        at=[-2.0, 0.3, 4.0],
        lacks=[*ONE_TAIL, "entropy", "quantile"],
    ),
    *family(
        distributions.VonMises,
        {"loc": [0.5, -0.5], "concentration": [0.3, 25.0]},
        from_log_density(
            lambda mp, x, loc, concentration: (
                concentration * (mp.cos(x - loc) - 1) - np.log(2 * np.pi * special.i0e(float(concentration)))
            ),
            lambda loc, concentration: [loc - np.pi, loc, loc + np.pi],
        ),
        at=[-2.0, -0.4, 0.3, 2.5],
        mode=lambda loc, concentration: loc,
        lacks=[*ONE_TAIL, "variance"],
    ),
    Row(
        "VonMises circular variance",
        lambda concentration: distributions.VonMises(0.0, concentration).variance(),
        {"concentration": [0.0, 0.5, 30.0, 1e4]},
        lambda concentration: 1 - special.i1e(concentration) / special.i0e(concentration),
    ),
    _point(
        "Gamma where rate·x underflows",
        "log_prob",
        1e-30,
        lambda x, concentration, rate: concentration * np.log(rate * x) - np.log(x) - special.gammaln(concentration),
        concentration=[1e-9, 1.0, 40.0],
        rate=1e-20,
    ),
    _point(
        "StudentT where z² overflows",
        "log_prob",
        1e30,
        lambda x, df, loc, scale: stats.t.logpdf(x, df, loc, scale),
        df=[0.5, 1e3],
        loc=0.0,
        scale=0.01,
    ),
    Row(
        "Beta at the ends",
        lambda x, a, b: distributions.Beta(a, b).log_prob(x),
        {"x": [0.0, 1.0], "a": [1.0, 4.0], "b": [8.0, 1.0]},
        lambda x, a, b: stats.beta.logpdf(x, a, b),
        slopes={"x": [-7.0, 3.0]},
    ),
    *[
        Row(
            f"{build.__name__} scores draws that underflow",
            lambda build=build, **given: _scored_draws(build, **given),
            parameters,
            lambda **_: np.ones(200, bool),
        )
        for build, parameters in [
            (distributions.Gamma, {"concentration": 1e-4, "rate": 2.0}),
            (distributions.Beta, {"concentration1": 1e-3, "concentration0": 1e-3}),
        ]
    ],
]
