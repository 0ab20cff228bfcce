"""Writes probabstract/special/tables.py. Run it from the repository's root."""

from pathlib import Path

import mpmath as mp

NODES = 64


def chebyshev(function):
    """The Chebyshev coefficients of a function on [-1, 1], as far as float64 can tell them from zero."""
    angles = [mp.pi * (j + mp.mpf(0.5)) / NODES for j in range(NODES)]
    values = [function(mp.cos(angle)) for angle in angles]
    series = [mp.fdot(values, [mp.cos(n * angle) for angle in angles]) * (2 if n else 1) / NODES for n in range(NODES)]
    last = max(n for n, term in enumerate(series) if abs(term) > 2e-17 * abs(series[0]))
    return tuple(float(term) for term in series[: last + 1])


def stirling(t):
    x = 4 / (1 - t) - 1
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def stirling_slope(t):
    x = 4 / (1 - t) - 1
    return x**2 * (mp.digamma(x) - mp.log(x) + 1 / (2 * x))


def lgamma_near_two(t):
    return mp.loggamma(2 + t / 2) / (t / 2)


def hazard_excess(t):
    x = 6 / (1 - t) - 3
    return (x + 3) * (mp.exp(-(x**2)) / (mp.sqrt(mp.pi) * mp.erfc(x)) - x)


def log_near_one(t):
    f = (3 * t + mp.mpf(0.5)) / 8
    return (mp.log1p(f) - f) / f**2


def arctangent(t):
    x = mp.sqrt((t + 1) / 2)
    return (mp.atan(x) - x) / x**3


def sinc(t):
    return mp.sincpi(mp.sqrt((t + 1) / 8))


TABLES = {
    "STIRLING": (stirling, "x·S(x) for Stirling's remainder S and x ≥ 1, in t = 1 − 4/(x + 1)."),
    "STIRLING_SLOPE": (stirling_slope, "x²·S′(x), in the same t."),
    "LGAMMA_NEAR_TWO": (lgamma_near_two, "lgamma(2 + z)/z for |z| ≤ ½, in t = 2z."),
    "HAZARD_EXCESS": (hazard_excess, "(x + 3)·(1/(√π·erfcx x) − x) for x ≥ 0, in t = 1 − 6/(x + 3)."),
    "LOG_NEAR_ONE": (log_near_one, "(log(1 + f) − f)/f² for −5/16 ≤ f ≤ 7/16, in t = (8f − ½)/3."),
    "ARCTANGENT": (arctangent, "(atan x − x)/x³ for |x| ≤ 1, in t = 2x² − 1."),
    "SINC": (sinc, "sin(πx)/(πx) for |x| ≤ ½, in t = 8x² − 1."),
}


def fitted(name):
    with mp.workdps(50):
        return chebyshev(TABLES[name][0])


if __name__ == "__main__":
    lines = ['"""Chebyshev coefficients on −1 ≤ t ≤ 1, written by tests/special/fit_tables.py."""', "", "# fmt: off"]
    for name, (_, meaning) in TABLES.items():
        terms = [f"{term!r}," for term in fitted(name)]
        rows = ["    " + " ".join(terms[start : start + 4]) for start in range(0, len(terms), 4)]
        lines += [f"# {meaning}", f"{name} = (", *rows, ")"]
    Path("probabstract/special/tables.py").write_text("\n".join([*lines, "# fmt: on", ""]))
