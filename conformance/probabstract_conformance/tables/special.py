"""Special functions against mpmath: the bulk, the tails, large parameters and the edges."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from probabstract import ops, special
from probabstract.runtime import trees
from probabstract_conformance.builders import with_portable
from probabstract_conformance.rows import Row
from probabstract_conformance.special_oracles import evaluate

inf, nan = np.inf, np.nan


def points(name: str, *arguments: Any, **inputs: Any) -> Row:
    """A row for `special.<name>`, with gradients in every input."""
    function: Callable[..., Any] = getattr(special, name)
    return Row(
        f"special.{name}",
        lambda **arrays: function(*[arrays[key] for key in inputs], *arguments),
        inputs,
        lambda **arrays: evaluate(name, *[arrays[key] for key in inputs], *arguments),
        gradients=list(inputs),
    )


def portable(routine: str, name: str, **options: bool) -> Row:
    """The row of `special.<name>`, on the core's own definition of a routine that plugins replace."""
    row = next(row for row in ROWS if row.name == f"special.{name}")

    def call(function: Callable[..., Any], **arrays: Any) -> Any:
        arguments = [arrays[key] for key in row.inputs]
        return function(*arguments, *([ops.subtract(1, arrays["x"])] if routine == "beta_mass" else []), **options)

    return with_portable(routine, replace(row, function=call))[1]


POSITIVES, REALS = [1e-3, 0.3, 1.001, 1.999, 2.6, 9.0, 400.0], [-8.0, -3.0, -0.4, 1e-9, 0.7, 2.0, 9.3]
GAMMA = {"a": [1e-3, 1e-3, 0.5, 2.5, 2.5, 100.0, 30.0], "x": [0.2, 3.0, 1e-6, 1.0, 40.0, 104.0, 2.0]}
BETA = {
    "a": [1e-3, 0.5, 2.0, 100.0, 4.0, 300.0],
    "b": [2.0, 0.01, 3.0, 100.0, 0.5, 2.0],
    "x": [0.1, 0.9, 0.5, 0.32, 1e-6, 0.9],
}
SHAPES, MASSES = [0.1, 0.1, 1.0, 2.5, 40.0, 3e3], [0.02, 0.9, 1e-20, 0.3, 0.95, 1e-5]
ORDERS = {"v": [0.25, 1.0, 2.5, 30.0, 0.75, 200.0], "x": [1e-6, 3.0, 26.0, 4.0, 1e5, 300.0]}
EDGES = {
    "lgamma": ([[0, 1, 2, -1, inf, nan]], [inf, 0, 0, inf, inf, nan]),
    "digamma": ([[0, -1, inf, nan]], [-inf, nan, inf, nan]),
    "stirling_remainder": ([[0, inf, nan]], [inf, 0, nan]),
    "log1pmx": ([[-2, -1, 0, inf]], [nan, -inf, 0, -inf]),
    "log1mexp": ([[-inf, 0, 1]], [0, -inf, nan]),
    "xlogy": ([[0, 0, 1], [0, nan, 0]], [0, nan, -inf]),
    "erf": ([[-inf, -3e38, 3e38, inf, nan]], [-1, -1, 1, 1, nan]),
    "erfc": ([[-inf, 3e38, inf, nan]], [2, 0, 0, nan]),
    "erfcx": ([[-inf, 0, inf, nan]], [inf, 1, 0, nan]),
    "ndtr": ([[-inf, inf, nan]], [0, 1, nan]),
    "log_ndtr": ([[-inf, inf, nan]], [-inf, 0, nan]),
    "ndtri": ([[-1, 0, 0.5, 1, nan]], [nan, -inf, 0, inf, nan]),
    "ndtri_exp": ([[-inf, 0, 1]], [-inf, inf, nan]),
    "log_poisson_term": ([[0, 1, 2e3], [0, 0, inf]], [0, -inf, -inf]),
    "gammainc": ([[2, 2, 0, inf, -1, 2], [0, inf, 1, 1, 1, nan]], [0, 1, 1, 0, nan, nan]),
    "gammaincinv": ([[2, 2, 2, nan], [0, 1, 2, 0.5]], [0, inf, nan, nan]),
    "betainc": ([[2, 2, 2, -1, 0], [3, 3, 3, 3, 3], [0, 1, 2, 0.5, 0.5]], [0, 1, nan, nan, 1]),
    "betaincinv": ([[2, 2, 2], [3, 3, 3], [0, 1, nan]], [0, 1, nan]),
    "i0e": ([[0, inf, nan]], [1, 0, nan]),
    "lambertw": ([[-1, 0, inf]], [nan, 0, inf]),
}
LARGE = {
    "log_poisson_term": [[1e7, 3e6], [1.0003e7, 3e6]],
    "log_binomial_term": [[1e7, 3.0], [1e7, 1e7], [0.5, 2.0**-22], [0.5, 1 - 2.0**-22]],
    "lbeta": [[1e7, 1e-3], [1e7, 1e8]],
    "log_gammainc": [[1e6, 1e6, 100.0], [1e6, 9.9e5, 1e-3]],
    "log_betainc": [[1e4, 5e3], [1e4, 0.5], [0.484375, 0.25]],
    "log_ndtr": [[-1e4, 12.0]],
}


def together(name: str, cases: dict[str, Any], oracle: Callable[..., Any]) -> Row:
    """One row, so one compilation, for several functions that each have their list of arguments."""
    inputs = {f"{key} {i}": np.array(x, float) for key, arguments in cases.items() for i, x in enumerate(arguments)}

    def each(call: Callable[..., Any]) -> Callable[..., Any]:
        return lambda **arrays: {
            key: call(key, *[arrays[f"{key} {i}"] for i in range(len(arguments))]) for key, arguments in cases.items()
        }

    return Row(f"special {name}", each(lambda key, *x: getattr(special, key)(*x)), inputs, each(oracle))


def halvings(x: Any) -> tuple[Any, Any]:
    """The first result is how many it takes to bring each element down to 1."""

    def halve(state: tuple[Any, Any]) -> tuple[Any, Any]:
        count, rest = state
        return ops.where(ops.greater(rest, 1), ops.add(count, 1), count), ops.divide(rest, 2)

    return ops.while_loop(lambda state: ops.any(ops.greater(state[1], 1)), halve, (ops.zeros_like(x), x))


ROWS = [
    *[points(name, x=[*POSITIVES, -2.3]) for name in ["lgamma", "digamma", "trigamma"]],
    *[points(name, x=POSITIVES) for name in ["stirling_remainder", "digamma_remainder", "log1pmx", "i0e", "i1e"]],
    *[points(name, x=REALS) for name in ["erf", "erfc", "ndtr", "log_ndtr", "normal_hazard"]],
    points("erfcx", x=[*REALS[1:], 26.55, 1e6]),
    points("log1mexp", x=[-30.0, -1.0, -0.5, -1e-12]),
    points("erfinv", y=[-0.95, 1e-20, 0.3, 0.9]),
    points("ndtri", p=[1e-30, 1e-10, 0.1, 0.6, 0.95]),
    points("ndtri_exp", log_p=[-1e4, -30.0, -1.0, -0.2, -1e-12]),
    points("lambertw", x=[-0.35, -0.1, 1e-9, 1.0, 1e20]),
    *[points(name, x=[0.5, -3.0], y=[0.2, 7.0]) for name in ["xlogy", "xlog1py"]],
    points("lbeta", a=[1e-3, 2.5, 700.0], b=[0.4, 30.0, 0.5]),
    *[
        points(name, x=[1e-3, 2.5, 1e6, 9.0], d=[4.0, 1e-6, 0.5, -8.5])
        for name in ["lgamma_ratio", "digamma_difference"]
    ],
    *[points(name, 3, a=[1.2, 40.0]) for name in ["log_multivariate_gamma", "multivariate_digamma"]],
    points("log_poisson_term", k=[-0.5, 0.3, 4.0, 900.0], rate=[1e-20, 2.0, 0.1, 850.0]),
    *[points(name, **GAMMA) for name in ["gammainc", "gammaincc", "log_gammainc", "log_gammaincc"]],
    *[points(name, a=SHAPES, p=MASSES) for name in ["gammaincinv", "gammainccinv", "log_gammaincinv"]],
    points("log_gamma_draw_slope", a=[0.01, 0.5, 2.5, 300.0], log_x=[-900.0, -0.5, 1.5, 5.7]),
    *[points(name, **BETA) for name in ["betainc", "log_betainc"]],
    *[
        points(name, a=SHAPES, b=[0.2, 3.0, 5.0, 0.5, 60.0, 2.0], p=MASSES)
        for name in ["betaincinv", "logit_betaincinv"]
    ],
    *[points(name, **ORDERS) for name in ["log_bessel_ive", "log_bessel_kve", "bessel_iv_ratio"]],
    points("hurwitz_zeta", s=[1.1, 2.0, 14.0], q=[1.0, 0.3, 30.0]),
    points("owens_t", h=[6.0, -0.5, 2.0, 0.1], a=[1e-3, 0.9, -3.0, 40.0]),
    together(
        "edges", {name: case[0] for name, case in EDGES.items()}, lambda name, *_: np.array(EDGES[name][1], float)
    ),
    together("at large arguments", LARGE, evaluate),
    Row(
        "special terms at a rate or probability of zero",
        lambda rate, q: ops.add(
            special.log_poisson_term(0.0, rate), special.log_binomial_term(3.0, 0.0, ops.subtract(1, q), q)
        ),
        {"rate": [0.0], "q": [0.0]},
        lambda rate, q: -rate + 3 * np.log1p(-q),
        slopes={"rate": [-1.0], "q": [-3.0]},
    ),
]
ROWS += [
    *[portable(name, name) for name in ["lgamma", "digamma", "erf", "erfc", "erfcx", "erfinv", "ndtr", "log_ndtr"]],
    *[portable(name, name) for name in ["ndtri", "ndtri_exp", "i0e", "i1e", "log_bessel_kve", "logit_betaincinv"]],
    portable("log_gamma_draw_slope", "log_gamma_draw_slope"),
    portable("gamma_mass", "log_gammaincc", upper=True, log=True),
    portable("gamma_root", "gammaincinv", upper=False, log=False),
    portable("beta_mass", "log_betainc", log=True),
    *with_portable(
        "horner",
        Row(
            "horner",
            lambda horner, x: horner(x, coefficients=(2.0, -0.5, 3.0)),
            {"x": REALS},
            lambda x: np.polyval([3.0, -0.5, 2.0], x),
            gradients=["x"],
        ),
    ),
    *with_portable(
        "iterated",
        Row(
            "iterated",
            lambda iterated, x: iterated(x, formula=halvings, structure=trees.flatten((x,))[1])[0],
            {"x": [0.3, 1.0, 5.0, 1000.0]},
            lambda x: np.maximum(np.ceil(np.log2(x)), 0),
            compiles=False,
        ),
    ),
]
