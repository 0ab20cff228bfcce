"""Kernels, in more than one dimension and with a repeated point, against their formulas on SciPy's distances."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special
from scipy.spatial.distance import cdist

from probabstract import kernels, ops
from probabstract_conformance.builders import ORDINARY, with_portable
from probabstract_conformance.rows import Instance, Row

ROWS_OF_POINTS = np.array([[0.3, -1.1, 0.7], [1.2, 0.4, -0.2], [-0.8, 0.9, 1.5], [0.1, 0.2, 0.6]])
COLUMNS_OF_POINTS = np.array([[0.5, 0.5, -0.4], [1.2, 0.4, -0.2], [-1.3, 0.1, 0.9]])
STRUCTURES = ("RationalQuadratic", "SpectralMixture", "ChangePoint", "FeatureScaled", "FeatureTransformed")
"""One kernel for each way of holding parameters, to be copied, moved and sliced."""


def matern(order: float, r: Any) -> Any:
    """The general form, from the Bessel function."""
    s = np.sqrt(2 * order) * np.where(r > 0, r, 1)
    return np.where(r > 0, 2 ** (1 - order) / special.gamma(order) * s**order * special.kv(order, s), 1)


def squared_exponential(x: Any, y: Any, amplitude: Any = 1, length_scale: Any = 1) -> Any:
    return amplitude**2 * np.exp(-cdist(x / length_scale, y / length_scale, "sqeuclidean") / 2)


def _matern(order: float) -> Callable[..., Any]:
    return lambda x, y, amplitude, length_scale: amplitude**2 * matern(order, cdist(x, y) / length_scale)


def _squashed(x: Any) -> Any:
    return ops.tanh(x)


def _differences(x: Any, y: Any) -> Any:
    return x[:, None] - y[None]


def _spectral_mixture(x: Any, y: Any, logits: Any, locs: Any, scales: Any) -> Any:
    d = np.pi * _differences(x, y)
    parts = zip(special.softmax(logits), locs, scales, strict=True)
    return sum(w * np.prod(np.exp(-2 * (d * s) ** 2) * np.cos(2 * d * m), -1) for w, m, s in parts)


def _change_point(x: Any, y: Any, locs: Any, slopes: Any) -> Any:
    a, b = [special.expit(slopes[0] * (z.sum(-1) - locs[0])) for z in (x, y)]
    return np.outer(1 - a, 1 - b) * squared_exponential(x, y) + np.outer(a, b) * (x @ y.T)


def kernel(name: str, build: Callable[..., Any], parameters: dict[str, Any], oracle: Callable[..., Any]) -> list[Row]:
    """`parameters` hold a batch of two, and `oracle(x, y, **parameters)` gives the matrix of one member."""
    inputs = {key: np.asarray(values, float) for key, values in parameters.items()}

    def ours(x: Any, **given: Any) -> dict[str, Any]:
        instance = build(**given)
        return {"matrix": instance.matrix(x, COLUMNS), "diagonal": instance.diagonal(x)}

    def theirs(x: Any, **given: Any) -> dict[str, Any]:
        members = [{key: value[i] for key, value in given.items()} for i in range(2)]
        return {
            "matrix": np.stack([oracle(x, COLUMNS, **one) for one in members]),
            "diagonal": np.stack([np.diag(oracle(x, x, **one)) for one in members]),
        }

    varied = [key for key in inputs if key != "exponent"] + ([] if name == "WhiteNoise" else ["x"])
    rows = [
        Row(f"{name}.matrix", ours, {"x": ROWS_OF_POINTS, **inputs}, theirs, gradients=varied, tolerance=ORDINARY),
        Instance(name, build, inputs, lambda k: k.apply(ROWS_OF_POINTS[:, None], [0.3, -1.1, 0.7]), tolerance=ORDINARY),
    ]
    return rows if name in STRUCTURES else rows[:1]


def built_in(name: str, parameters: dict[str, Any], oracle: Callable[..., Any]) -> list[Row]:
    return kernel(name, getattr(kernels, name), parameters, oracle)


COLUMNS = COLUMNS_OF_POINTS.astype(np.float32).astype(float)
AMPLITUDE = {"amplitude": [0.7, 2.0]}
SCALES = {**AMPLITUDE, "length_scale": [1.5, 0.8]}
LINE = {"bias_amplitude": [0.5, 1.2], "slope_amplitude": [0.9, 0.4], "shift": [0.2, -0.6]}

ROWS = [
    *built_in("ExponentiatedQuadratic", SCALES, squared_exponential),
    *built_in("MaternOneHalf", SCALES, _matern(0.5)),
    *built_in("MaternThreeHalves", SCALES, _matern(1.5)),
    *built_in("MaternFiveHalves", SCALES, _matern(2.5)),
    *built_in(
        "RationalQuadratic",
        {**SCALES, "scale_mixture_rate": [0.6, 30.0]},
        lambda x, y, amplitude, length_scale, scale_mixture_rate: (
            amplitude**2 * (1 + (cdist(x, y) / length_scale) ** 2 / (2 * scale_mixture_rate)) ** -scale_mixture_rate
        ),
    ),
    *built_in(
        "ExpSinSquared",
        {**SCALES, "period": [3.0, 1.7]},
        lambda x, y, amplitude, length_scale, period: (
            amplitude**2 * np.exp((np.cos(2 * np.pi * _differences(x, y) / period) - 1).sum(-1) / length_scale**2)
        ),
    ),
    *built_in(
        "Cosine",
        {"amplitude": [0.7, 0.4], "period": [3.0, 7.0]},
        lambda x, y, amplitude, period: amplitude**2 * np.exp(2j * np.pi * _differences(x, y) / period).prod(-1).real,
    ),
    *built_in(
        "SpectralMixture",
        {
            "logits": [[0.3, -0.5], [1.0, 0.2]],
            "locs": np.linspace(0.05, 0.4, 12).reshape(2, 2, 3),
            "scales": np.linspace(0.2, 0.03, 12).reshape(2, 2, 3),
        },
        _spectral_mixture,
    ),
    *built_in("Constant", {"constant": [3.0, 0.2]}, lambda x, y, constant: np.full((len(x), len(y)), constant)),
    *built_in(
        "Linear",
        LINE,
        lambda x, y, bias_amplitude, slope_amplitude, shift: (
            bias_amplitude**2 + slope_amplitude**2 * (x - shift) @ (y - shift).T
        ),
    ),
    *built_in(
        "Polynomial",
        {**LINE, "exponent": [2, 3]},
        lambda x, y, bias_amplitude, slope_amplitude, shift, exponent: (
            bias_amplitude**2 + slope_amplitude**2 * ((x - shift) @ (y - shift).T) ** exponent
        ),
    ),
    *built_in("WhiteNoise", AMPLITUDE, lambda x, y, amplitude: amplitude**2 * (cdist(x, y) == 0)),
    *kernel(
        "ChangePoint",
        lambda locs, slopes: kernels.ChangePoint([kernels.ExponentiatedQuadratic(), kernels.Linear()], locs, slopes),
        {"locs": [[0.5], [1.0]], "slopes": [[2.0], [0.7]]},
        _change_point,
    ),
    *kernel(
        "FeatureScaled",
        lambda scale_diag: kernels.FeatureScaled(kernels.MaternThreeHalves(), scale_diag),
        {"scale_diag": [[1.0, 2.0, 0.7], [3.0, 0.9, 1.4]]},
        lambda x, y, scale_diag: matern(1.5, cdist(x, y, "seuclidean", V=scale_diag**2)),
    ),
    *kernel(
        "FeatureSelected",
        lambda **given: kernels.FeatureSelected(kernels.ExponentiatedQuadratic(**given), [2, 0]),
        SCALES,
        lambda x, y, **given: squared_exponential(x[:, ::2], y[:, ::2], **given),
    ),
    *kernel(
        "FeatureTransformed",
        lambda **given: kernels.FeatureTransformed(kernels.ExponentiatedQuadratic(**given), _squashed),
        SCALES,
        lambda x, y, **given: squared_exponential(np.tanh(x), np.tanh(y), **given),
    ),
    *kernel(
        "Sum",
        lambda **given: kernels.ExponentiatedQuadratic(**given) + kernels.Linear(),
        SCALES,
        lambda x, y, **given: squared_exponential(x, y, **given) + x @ y.T,
    ),
    *kernel(
        "Product",
        lambda **given: kernels.ExponentiatedQuadratic(**given) * kernels.Linear(),
        SCALES,
        lambda x, y, **given: squared_exponential(x, y, **given) * (x @ y.T),
    ),
    *with_portable(
        "pairwise_squared_distances",
        Row(
            "pairwise_squared_distances",
            lambda routine, x, y: routine(x, y),
            {"x": 1000 + np.cos(np.arange(60.0)).reshape(3, 20), "y": 1000 + np.sin(np.arange(80.0)).reshape(4, 20)},
            lambda x, y: cdist(x, y, "sqeuclidean"),
        ),
    ),
]
