"""Values and two derivatives against mpmath, on seeded points over the whole range, with and without SciPy."""

import runpy
import zlib
from functools import cache
from itertools import combinations
from pathlib import Path

import mpmath as mp
import numpy as np
import pytest
import scipy.special

import probabstract as pa
from probabstract import ops, special
from probabstract.special import tables
from probabstract_conformance.special_oracles import definitions

COUNT = 24
LIMITS = {"float64": 1e-12, "float32": 1e-5}


def decades(rng, low, high):
    return 10 ** rng.uniform(low, high, COUNT)


def either(rng, first, second):
    return np.where(rng.random(COUNT) < 0.5, first, second)


def positive(rng):
    return either(rng, decades(rng, -3, 8), decades(rng, -1, 1.5))


def real(rng):
    return either(rng, -1, 1) * either(rng, decades(rng, -6, 0), rng.uniform(0, 9, COUNT))


def mass(rng):
    return either(rng, rng.random(COUNT), decades(rng, -25, 0))


def shape(rng, low=-3):
    return either(rng, decades(rng, low, 4), decades(rng, -1, 1.5))


def gamma_point(rng):
    a, p = shape(rng), mass(rng)
    return a, np.maximum(either(rng, scipy.special.gammaincinv(a, p), scipy.special.gammainccinv(a, p)), 1e-12)


def beta_point(rng):
    a, b, p = shape(rng), shape(rng), mass(rng)
    x = either(rng, scipy.special.betaincinv(a, b, p), 1 - scipy.special.betaincinv(b, a, p))
    return a, b, np.clip(x, 1e-12, 1 - 1e-6)


def poisson_point(rng):
    k = positive(rng)
    return k - 0.5, either(rng, positive(rng), k * np.exp(rng.normal(size=COUNT) / np.sqrt(k + 1)))


def draw_point(rng):
    a, x = gamma_point(rng)
    return a, np.log(x)


GRIDS = {
    "lgamma digamma trigamma": lambda rng: [either(rng, positive(rng), -decades(rng, -3, 1))],
    "stirling_remainder digamma_remainder i0e i1e": lambda rng: [positive(rng)],
    "log1pmx lambertw": lambda rng: [either(rng, positive(rng), -0.36 * rng.random(COUNT))],
    "log1mexp": lambda rng: [-decades(rng, -12, 1.7)],
    "erf erfc ndtr": lambda rng: [real(rng)],
    "erfcx normal_hazard": lambda rng: [either(rng, real(rng), positive(rng))],
    "log_ndtr": lambda rng: [either(rng, real(rng), -positive(rng))],
    "erfinv ndtri": lambda rng: [np.maximum(mass(rng), 1e-15)],
    "ndtri_exp": lambda rng: [-decades(rng, -12, 8)],
    "xlogy xlog1py lbeta lgamma_ratio digamma_difference": lambda rng: [positive(rng), positive(rng)],
    "log_poisson_term": poisson_point,
    "gammainc gammaincc log_gammainc log_gammaincc": gamma_point,
    "gammaincinv gammainccinv log_gammaincinv": lambda rng: [shape(rng, -1), np.maximum(mass(rng), 1e-15)],
    "log_gamma_draw_slope": draw_point,
    "betainc log_betainc": beta_point,
    "betaincinv logit_betaincinv": lambda rng: [shape(rng, -1), shape(rng, 0), np.maximum(mass(rng), 1e-15)],
    "log_bessel_ive log_bessel_kve bessel_iv_ratio": lambda rng: [decades(rng, -1, 2.3), positive(rng)],
    "hurwitz_zeta": lambda rng: [1 + decades(rng, -2, 1), decades(rng, -2, 2)],
    "owens_t": lambda rng: [real(rng), either(rng, real(rng), positive(rng))],
}
POINTS = {name: grid for names, grid in GRIDS.items() for name in names.split()}


@cache
def reference(name):
    """The points, f, for each argument x·∂f/∂x and x²·∂²f/∂x², and for each pair x·y·∂²f/∂x∂y."""
    points = np.float32(POINTS[name](np.random.default_rng(zlib.crc32(name.encode())))).astype(float)
    step, function = mp.mpf(2) ** -40, definitions()[name]

    def at(point):
        point = [mp.mpf(x) for x in point]
        centre, firsts, seconds = function(*point), [], []
        for i, x in enumerate(point):
            down, up = (function(*point[:i], x * (1 + sign * step), *point[i + 1 :]) for sign in (-1, 1))
            firsts.append((up - down) / (2 * step))
            seconds.append((up - 2 * centre + down) / step**2)
        mixed = []
        for pair in combinations(range(len(point)), 2):
            down, up = (function(*[x * (1 + s * step * (i in pair)) for i, x in enumerate(point)]) for s in (-1, 1))
            mixed.append(((up - 2 * centre + down) / step**2 - sum(seconds[i] for i in pair)) / 2)
        return [centre, *firsts, *seconds, *mixed]

    with mp.workdps(70 if any(part in name for part in ("betainc", "gamma", "stirling")) else 45):
        value, *rest = np.array([at(point) for point in points.T], float).T
    return points, value, *np.split(np.array(rest), [len(points), 2 * len(points)])


@pytest.fixture(params=["portable", "fast"])
def path(request):
    if request.param == "portable":
        request.getfixturevalue("without_fast_paths")


def derivative(function, position):
    return pa.grad(lambda *arguments: ops.sum(function(*arguments)), position)


def check(what, found, expected, allowed, points):
    is_normal = (
        (np.abs(expected) > 1e-30) & (np.abs(expected) < 1e30) if found.dtype == "float32" else expected == expected
    )
    shares = np.where(is_normal, np.abs(found - expected) / (allowed + 1e-300), 0)
    worst = np.argmax(np.nan_to_num(shares, nan=np.inf))
    assert shares[worst] <= 1, f"{what} at {points[:, worst]} is {found[worst]}, not {expected[worst]}"


@pytest.mark.parametrize("dtype", LIMITS)
@pytest.mark.parametrize("name", POINTS)
def test_values_and_two_derivatives(name, dtype, path):
    """Beyond the limit, each result may err by what a few roundings of its arguments would move it."""
    points, value, firsts, seconds, mixed = reference(name)
    function, arguments = getattr(special, name), list(points.astype(dtype))
    limit, rounding = LIMITS[dtype], 8 * np.finfo(dtype).eps
    found = function(*arguments)
    assert found.dtype == dtype
    check("the value", found, value, limit * abs(value) + rounding * abs(firsts).sum(0), points)
    scale = abs(value) + abs(firsts).sum(0) + abs(seconds).sum(0)
    for i, x in enumerate(points):
        first, second = derivative(function, i), derivative(derivative(function, i), i)
        allowed = 10 * limit * abs(firsts[i]) + rounding * scale
        check(f"slope {i}", first(*arguments), firsts[i] / x, allowed / abs(x), points)
        if name != "log_gamma_draw_slope":
            allowed = 100 * limit * (abs(seconds[i]) + abs(firsts[i])) + 10 * rounding * scale
            check(f"curvature {i}", second(*arguments), seconds[i] / x**2, allowed / x**2, points)
    for pair, expected in zip(combinations(range(len(points)), 2), mixed, strict=True):
        for i, j in [pair, pair[::-1]] if name != "log_gamma_draw_slope" else []:
            allowed = 100 * limit * (abs(expected) + abs(firsts[i]) + abs(firsts[j])) + 10 * rounding * scale
            found, area = derivative(derivative(function, i), j)(*arguments), points[i] * points[j]
            check(f"twist {i}, {j}", found, expected / area, allowed / abs(area), points)


@pytest.mark.parametrize("dtype", LIMITS)
def test_inverses_undo_their_functions_at_extreme_shapes(dtype, path):
    rng = np.random.default_rng(0)
    a, b = (10 ** rng.uniform(-3, 8, (2, 3000))).astype(dtype)
    p = np.concatenate([rng.random(1500), 10 ** rng.uniform(-30, 0, 1500)]).astype(dtype)
    for root, log_mass in [
        (special.log_gammaincinv(a, p), lambda u: special.log_gammainc(a.astype(float), np.exp(u))),
        (
            special.logit_betaincinv(a, b, p),
            lambda u: special.log_betainc(a.astype(float), b.astype(float), ops.sigmoid(u), ops.sigmoid(-u)),
        ),
    ]:
        assert np.isfinite(root).all()
        u, target = np.clip(root.astype(float), -650, 650), np.log(p.astype(float))
        margin, slack = LIMITS[dtype] * (1 + abs(u)), LIMITS[dtype] * abs(target)
        is_bracketed = (log_mass(u - margin) <= target + slack) & (log_mass(u + margin) >= target - slack)
        assert is_bracketed[abs(u) < 650].all()


def test_large_arrays_give_what_their_pieces_give():
    a, log_x = np.linspace(0.1, 30, 9000).reshape(3, 3000), np.array([[-1.0], [0.5], [3.0]])
    pieces = [special.log_gamma_draw_slope(row, x) for row, x in zip(a, log_x, strict=True)]
    np.testing.assert_allclose(special.log_gamma_draw_slope(a, log_x), pieces, rtol=1e-14)


@pytest.mark.parametrize("n", [2, 5, 12])
def test_higher_polygammas(n):
    x = [-2.3, 0.01, 1.0, 7.5, 1e4]
    np.testing.assert_allclose(special.polygamma(n, x), [float(mp.psi(n, one)) for one in x], rtol=1e-12)


def test_polygamma_names_a_bad_order():
    with pytest.raises(ValueError, match="order"):
        special.polygamma(1.5, 2.0)


def test_the_tables_are_what_their_script_writes():
    script = runpy.run_path(Path(__file__).with_name("fit_tables.py"))
    for name in script["TABLES"]:
        assert getattr(tables, name) == script["fitted"](name)
