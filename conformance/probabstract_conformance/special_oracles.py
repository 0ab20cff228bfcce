"""The special functions as mpmath defines them. Only making references and the library's own tests need it."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import scipy.special


@cache
def definitions() -> dict[str, Callable[..., Any]]:
    import mpmath as mp

    def lgamma(x: Any) -> Any:
        return mp.re(mp.loggamma(x))

    def lbeta(a: Any, b: Any) -> Any:
        return lgamma(a) + lgamma(b) - lgamma(a + b)

    def log_ndtr(x: Any) -> Any:
        return mp.log(mp.ncdf(x)) if x < 0 else mp.log1p(-mp.ncdf(-x))

    def log_poisson_term(k: Any, rate: Any) -> Any:
        return k * mp.log(rate) - rate - lgamma(k + 1)

    def lower(a: Any, x: Any) -> Any:
        return (
            1 - upper(a, x) if x > a + 30 else mp.exp(log_poisson_term(a, x)) * mp.hyp1f1(1, a + 1, x, maxterms=10**6)
        )

    def upper(a: Any, x: Any) -> Any:
        return mp.gammainc(a, x, mp.inf, regularized=True) if x > a + 30 else 1 - lower(a, x)

    def beta(a: Any, b: Any, x: Any) -> Any:
        if x > (a + 1) / (a + b + 2):
            return 1 - beta(b, a, 1 - x)
        series = mp.hyper([a + b, 1], [a + 1], x, maxterms=10**6)
        return mp.exp(a * mp.log(x) + b * mp.log1p(-x) - lbeta(a, b)) / a * series

    def root(log_mass: Callable[[Any], Any], target: Any, start: float) -> Any:
        return mp.findroot(lambda u: log_mass(u) - target, (start, start + 1e-9), verify=False)

    def ndtri_exp(log_p: Any) -> Any:
        return root(log_ndtr, log_p, scipy.special.ndtri_exp(float(log_p)))

    def log_gamma_root(mass: Callable[..., Any], inverse: Callable[..., float], a: Any, p: Any) -> Any:
        return root(lambda u: mp.log(mass(a, mp.exp(u))), mp.log(p), np.log(inverse(float(a), float(p))))

    def logit_betaincinv(a: Any, b: Any, p: Any) -> Any:
        start = scipy.special.logit(scipy.special.betaincinv(float(a), float(b), float(p)))
        return root(lambda u: mp.log(beta(a, b, mp.sigmoid(u))), mp.log(p), start)

    def draw_slope(a: Any, log_x: Any) -> Any:
        x = mp.exp(log_x)
        return -mp.diff(lambda a: lower(a, x), a) / (a * mp.exp(log_poisson_term(a, x)))

    def owens_t(h: Any, a: Any) -> Any:
        integral = mp.quad(lambda angle: mp.exp(-((h * mp.tan(angle)) ** 2) / 2), mp.linspace(0, mp.atan(a), 3))
        return integral * mp.exp(-h * h / 2) / (2 * mp.pi)

    return {
        "lgamma": lgamma,
        "digamma": mp.digamma,
        "trigamma": lambda x: mp.psi(1, x),
        "stirling_remainder": lambda x: lgamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2,
        "digamma_remainder": lambda x: mp.digamma(x) - mp.log(x),
        "lbeta": lbeta,
        "lgamma_ratio": lambda x, d: lgamma(x + d) - lgamma(x),
        "digamma_difference": lambda x, d: mp.digamma(x + d) - mp.digamma(x),
        "log_multivariate_gamma": lambda a, p: sum(lgamma(a - j / 2) + j / 2 * mp.log(mp.pi) for j in range(int(p))),
        "multivariate_digamma": lambda a, p: sum(mp.digamma(a - j / 2) for j in range(int(p))),
        "log1pmx": lambda x: mp.log1p(x) - x,
        "log1mexp": lambda x: mp.log(-mp.expm1(x)),
        "xlogy": lambda x, y: x * mp.log(y),
        "xlog1py": lambda x, y: x * mp.log1p(y),
        "erf": mp.erf,
        "erfc": mp.erfc,
        "erfcx": lambda x: mp.erfc(x) * mp.exp(x * x),
        "erfinv": mp.erfinv,
        "ndtr": mp.ncdf,
        "log_ndtr": log_ndtr,
        "normal_hazard": lambda x: mp.npdf(x) / mp.ncdf(-x),
        "ndtri": lambda p: ndtri_exp(mp.log(p)),
        "ndtri_exp": ndtri_exp,
        "log_poisson_term": log_poisson_term,
        "log_binomial_term": lambda k, m, p, q: (
            lgamma(k + m + 1) - lgamma(k + 1) - lgamma(m + 1) + k * mp.log(p) + m * mp.log(q)
        ),
        "gammainc": lower,
        "gammaincc": upper,
        "log_gammainc": lambda a, x: mp.log(lower(a, x)) if x < a + 30 else mp.log1p(-upper(a, x)),
        "log_gammaincc": lambda a, x: mp.log(upper(a, x)) if x > a else mp.log1p(-lower(a, x)),
        "gammaincinv": lambda a, p: mp.exp(log_gamma_root(lower, scipy.special.gammaincinv, a, p)),
        "gammainccinv": lambda a, q: mp.exp(log_gamma_root(upper, scipy.special.gammainccinv, a, q)),
        "log_gammaincinv": lambda a, p: log_gamma_root(lower, scipy.special.gammaincinv, a, p),
        "log_gamma_draw_slope": draw_slope,
        "betainc": beta,
        "log_betainc": lambda a, b, x: mp.log(beta(a, b, x)) if x < a / (a + b) else mp.log1p(-beta(b, a, 1 - x)),
        "betaincinv": lambda a, b, p: mp.sigmoid(logit_betaincinv(a, b, p)),
        "logit_betaincinv": logit_betaincinv,
        "i0e": lambda x: mp.besseli(0, x) * mp.exp(-abs(x)),
        "i1e": lambda x: mp.besseli(1, x) * mp.exp(-abs(x)),
        "log_bessel_ive": lambda v, x: mp.log(mp.besseli(v, x)) - x,
        "log_bessel_kve": lambda v, x: mp.log(mp.besselk(v, x)) + x,
        "bessel_iv_ratio": lambda v, x: mp.besseli(v, x) / mp.besseli(v - 1, x),
        "hurwitz_zeta": mp.zeta,
        "owens_t": owens_t,
        "lambertw": mp.lambertw,
    }


def evaluate(name: str, *arrays: Any) -> np.ndarray:
    """The named function at each point, computed to 50 digits."""
    import mpmath as mp

    with mp.workdps(50):
        return np.vectorize(lambda *point: float(definitions()[name](*[mp.mpf(float(x)) for x in point])))(*arrays)
