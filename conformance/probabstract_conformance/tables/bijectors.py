"""Bijectors. Each line gives the forward formula, in mpmath (`m`), and the rest follows from that."""

from typing import Any

import numpy as np

from probabstract import bijectors as b, distributions, ops
from probabstract.ops import Array
from probabstract_conformance.bijector_rows import DIGITS, bijector, image_and_log_det, precise
from probabstract_conformance.rows import Row

LINE = [-1.7, -0.2, 0.4, 1.3]
POSITIVE = [0.1, 0.45, 0.8]
TRIPLES = [[0.3, -1.2, 0.7], [-0.6, 0.2, 1.5]]
SQUARE = [[1.5, -0.4, 0.3], [0.6, -0.9, 0.2], [-0.2, 0.5, 1.2]]
FACTORS = [[[1.5, 0.0, 0.0], [0.6, 0.9, 0.0], [-0.2, 0.5, 1.2]]]
LOCATED: dict[str, Any] = {"loc": [0.0, -0.5], "scale": [1.5, 2.5]}


def sigmoid(m: Any, x: Any) -> Any:
    return 1 / (1 + m.exp(-x))


def softplus(m: Any, x: Any, c: Any = 1) -> Any:
    return c * m.log1p(m.exp(x / c))


def soft_clip(m: Any, x: Any, low: Any, high: Any, hinge_softness: Any) -> Any:
    width, c = high - low, hinge_softness
    return high - width * softplus(m, width - softplus(m, x - low, c), c) / softplus(m, width, c)


def softfloor(m: Any, x: Any, temperature: Any) -> Any:
    step, edge = m.nint(x), sigmoid(m, -0.5 / temperature)
    return step - 1 + (sigmoid(m, (x - step) / temperature) - edge) / (1 - 2 * edge) + edge


def to_interval(m: Any, x: Any, low: Any, high: Any) -> Any:
    if m.isinf(low):
        return x if m.isinf(high) else high - m.exp(-x)
    return low + m.exp(x) if m.isinf(high) else low + (high - low) * sigmoid(m, x)


def sinh_arcsinh(m: Any, x: Any, skewness: Any, tailweight: Any) -> Any:
    return 2 * m.sinh((m.asinh(x) + skewness) * tailweight) / m.sinh(m.asinh(2) * tailweight)


def lambert(m: Any, x: Any, shift: Any, scale: Any, tailweight: Any) -> Any:
    return shift + (x - shift) * m.exp(tailweight * ((x - shift) / scale) ** 2 / 2)


def extreme_value(m: Any, x: Any, loc: Any, scale: Any, concentration: Any) -> Any:
    z = (x - loc) / scale
    return m.exp(-((1 + concentration * z) ** (-1 / concentration)) if concentration else -m.exp(-z))


def spline(m: Any, x: Any, gap: Any, slope: Any) -> Any:
    return through_knots(m, x, [-1, gap - 1, 0.5, 1], [-1, -0.75, gap / 2, 1], [1, slope, 0.5, 1])


def free_spline(m: Any, x: Any, logit: Any, bend: Any) -> Any:
    across, up = (m.mpf("0.999") * m.tanh(one / 2) for one in (logit, -logit))
    slope = m.mpf("0.001") + m.mpf("0.999") * softplus(m, bend) / m.log(2)
    return through_knots(m, x, [-1, across, 1], [-1, up, 1], [1, slope, 1])


def our_free_spline(logit: Array, bend: Array) -> b.Bijector:
    zero = ops.zeros_like(logit)
    return b.FreeSpline(ops.stack([logit, zero, zero, logit, bend], -1), 1.0)


def through_knots(m: Any, x: Any, xs: Any, ys: Any, slopes: Any) -> Any:
    for k in range(len(xs) - 1):
        if xs[k] < x < xs[k + 1]:
            t, s = (x - xs[k]) / (xs[k + 1] - xs[k]), (ys[k + 1] - ys[k]) / m.mpf(xs[k + 1] - xs[k])
            share = (s * t**2 + slopes[k] * t * (1 - t)) / (s + (slopes[k + 1] + slopes[k] - 2 * s) * t * (1 - t))
            return ys[k] + (ys[k + 1] - ys[k]) * share
    return x


def our_spline(gap: Array, slope: Array) -> b.Bijector:
    half, rise = ops.full_like(gap, 0.5), ops.divide(gap, 2)
    widths = [gap, ops.subtract(1.5, gap), half]
    heights = [ops.divide(half, 2), ops.add(0.75, rise), ops.subtract(1, rise)]
    return b.RationalQuadraticSpline(ops.stack(widths, -1), ops.stack(heights, -1), ops.stack([slope, half], -1))


def each(function: Any, x: Any) -> Any:
    return np.frompyfunc(function, 1, 1)(x)


def through_mpmath(function: Any, m: Any, x: Any) -> Any:
    return np.array(function(m.matrix(x.tolist())).tolist())


def broken_stick(m: Any, x: Any) -> Any:
    shares = [*[sigmoid(m, one - m.log(len(x) - k)) for k, one in enumerate(x)], 1]
    return np.array([share * m.fprod(1 - before for before in shares[:k]) for k, share in enumerate(shares)])


def zero_sum(m: Any, x: Any) -> Any:
    """The reflection that swaps the last axis with the direction of equal entries."""
    normal = np.append(0 * x, 1) + 1 / m.sqrt(len(x) + 1)
    return np.append(x, 0) - 2 * normal * (normal[:-1] @ x) / (normal @ normal)


def cosines(m: Any, x: Any) -> Any:
    rows = [[m.cos(m.pi * k * (2 * i + 1) / 6) * m.sqrt(m.mpf(2 if k else 1) / 3) for i in range(3)] for k in range(3)]
    return np.array(rows) @ x


def lu_product(m: Any, x: Any, lower_upper: Any) -> Any:
    return ((np.tril(lower_upper, -1) + np.eye(3)) @ np.triu(lower_upper) @ x)[np.argsort([2, 0, 1])]


def correlation_factor(m: Any, x: Any) -> Any:
    rows = np.array([[1, 0, 0], [x[2], 1, 0], [x[1], x[0], 1]])
    return rows / each(m.sqrt, (rows**2).sum(1))[:, None]


def lower(x: Any) -> Any:
    return x[np.tril_indices(len(x))]


def below(x: Any) -> Any:
    return x[np.tril_indices(len(x), -1)]


def autoregression(m: Any, x: Any, weight: Any) -> Any:
    y: list[Any] = []
    for one in x:
        y.append(one * m.exp(m.sin(weight * sum(y))) + weight * sum(y))
    return np.array(y)


def our_autoregression(weight: Array) -> b.Bijector:
    def shift_and_log_scale(y: Array) -> tuple[Array, Array]:
        before = weight * ops.cumulative_sum(y, -1, include_initial=True)[..., :-1]
        return before, ops.sin(before)

    return b.MaskedAutoregressiveFlow(shift_and_log_scale)


def our_correlations() -> b.Bijector:
    return b.Chain([b.Invert(b.CorrMatrixCholesky()), b.CorrelationCholesky()])


def extremes(build: Any, formula: Any, at: list[float], back_at: list[float], inverse: Any) -> Row:
    """Both directions of a scalar map where they saturate or are tiny, to full relative accuracy."""

    def ours(x: Array, y: Array) -> dict[str, Array]:
        forward, backward = build().forward_and_log_det(x), build().inverse_and_log_det(y)
        return dict(zip(["y", "log_det", "x", "inverse_log_det"], [*forward, *backward], strict=True))

    def theirs(x: Any, y: Any) -> dict[str, Any]:
        import mpmath

        def both(function: Any, points: Any) -> Any:
            with mpmath.workdps(3 * DIGITS):
                pairs = [image_and_log_det(lambda x: function(mpmath, np.asarray(x)[()]), precise(p)) for p in points]
            return np.array(pairs, float).T

        return dict(zip(["y", "log_det", "x", "inverse_log_det"], [*both(formula, x), *both(inverse, y)], strict=True))

    return Row(f"{build.__name__} at extremes", ours, {"x": at, "y": back_at}, theirs)


# fmt: off
ROWS = [
    *bijector(b.Identity, lambda m, x: x, LINE),
    *bijector(b.Shift, lambda m, x, shift: x + shift, LINE, shift=[7.0, -0.5]),
    *bijector(b.Scale, lambda m, x, scale: x * scale, LINE, scale=[4.7, -0.5]),
    *bijector(b.Exp, lambda m, x: m.exp(x), LINE),
    *bijector(b.Expm1, lambda m, x: m.expm1(x), LINE),
    *bijector(b.Log, lambda m, x: m.log(x), POSITIVE),
    *bijector(b.Log1p, lambda m, x: m.log1p(x), POSITIVE),
    *bijector(b.PowerTransform, lambda m, x, power: (1 + power * x) ** (1 / power), LINE, power=[0.01, 0.5]),
    *bijector(b.Power, lambda m, x, power: x**power, POSITIVE, power=[2.5, -0.7]),
    *bijector(b.Square, lambda m, x: x * x, POSITIVE),
    *bijector(b.Reciprocal, lambda m, x: 1 / x, LINE),
    *bijector(b.Sinh, lambda m, x: m.sinh(x), LINE),
    *bijector(b.SinhArcsinh, sinh_arcsinh, LINE, skewness=[0.5, -1.0], tailweight=[0.6, 1.8]),
    *bijector(b.LambertWTail, lambert, LINE, shift=[0.5, -1.0], scale=[1.0, 2.0], tailweight=[0.1, 0.9]),
    *bijector(b.Sigmoid, lambda m, x, low, high: low + (high - low) * sigmoid(m, x), LINE,
              low=[0.0, -2.0], high=[1.0, 3.0], quick=True, as_object=True),
    *bijector(b.Tanh, lambda m, x: m.tanh(x), LINE),
    *bijector(b.Softsign, lambda m, x: x / (1 + abs(x)), LINE),
    *bijector(b.ToInterval, to_interval, LINE, low=[-1.0, 0.5, -np.inf, -np.inf], high=[2.0, np.inf, 1.0, np.inf]),
    *bijector(b.Softplus, lambda m, x, hinge_softness, low: low + softplus(m, x, hinge_softness), LINE,
              hinge_softness=[1.0, -2.0], low=[0.0, 0.5]),
    *bijector(b.SoftClip, soft_clip, LINE, low=[-3.0, 0.0], high=[4.0, 1.0], hinge_softness=[0.5, 2.0]),
    *bijector(b.Softfloor, softfloor, LINE, temperature=[0.2, 30.0]),
    *bijector(b.NormalCDF, lambda m, x: m.ncdf(x), LINE),
    *bijector(b.GumbelCDF, lambda m, x, loc, scale: extreme_value(m, x, loc, scale, 0), LINE, **LOCATED),
    *bijector(b.GeneralizedExtremeValueCDF, extreme_value, LINE, **LOCATED, concentration=[0.01, -0.6]),
    *bijector(b.FrechetCDF, lambda m, x, loc, scale, concentration: m.exp(-((x - loc) / scale) ** -concentration),
              POSITIVE, **LOCATED, concentration=[0.5, 2.0]),
    *bijector(b.MoyalCDF, lambda m, x, loc, scale: m.erfc(m.exp((loc - x) / scale / 2) / m.sqrt(2)), LINE, **LOCATED),
    *bijector(b.WeibullCDF, lambda m, x, scale, concentration: 1 - m.exp(-(x / scale) ** concentration), POSITIVE,
              scale=[1.0, 2.0], concentration=[0.5, 3.0]),
    *bijector(b.RayleighCDF, lambda m, x, scale: 1 - m.exp(-(x / scale) ** 2 / 2), POSITIVE, scale=[0.5, 2.0]),
    *bijector(b.GompertzCDF, lambda m, x, concentration, rate: 1 - m.exp(-concentration * m.expm1(rate * x)),
              POSITIVE, concentration=[0.5, 2.0], rate=[2.0, 0.3]),
    *bijector(b.KumaraswamyCDF, lambda m, x, concentration1, concentration0:
              1 - (1 - x**concentration1) ** concentration0, POSITIVE,
              concentration1=[0.5, 3.0], concentration0=[0.7, 2.0]),
    *bijector(lambda scale: b.CumulativeDistribution(distributions.Normal(0.5, scale)),
              lambda m, x, scale: m.ncdf(x, 0.5, scale), LINE, name="CumulativeDistribution", scale=[1.0, 2.0]),
    *bijector(our_spline, spline, [-1.7, -0.8, -0.2, 0.4, 0.9], name="RationalQuadraticSpline",
              gap=[0.5, 1.25], slope=[0.3, 2.0], as_object=True),
    *bijector(our_free_spline, free_spline, [-1.7, -0.8, -0.2, 0.4, 0.9], name="FreeSpline",
              logit=[0.5, -1.25], bend=[-0.7, 2.0]),
    *bijector(b.ScaleMatvecDiag, lambda m, x, scale_diag: scale_diag * x, TRIPLES, scale_diag=[2.0, -0.5, 1.5]),
    *bijector(b.ScaleMatvecTriL, lambda m, x, scale_tril: np.tril(scale_tril) @ x, TRIPLES, scale_tril=SQUARE),
    *bijector(b.ScaleMatvec, lambda m, x, scale: scale @ x, TRIPLES, scale=SQUARE),
    *bijector(lambda lower_upper: b.ScaleMatvecLU(lower_upper, [2, 0, 1]), lu_product, TRIPLES, name="ScaleMatvecLU",
              lower_upper=SQUARE, as_object=True),
    *bijector(b.Householder, lambda m, x, reflection_axis: x - 2 * reflection_axis * (reflection_axis @ x)
              / (reflection_axis @ reflection_axis), TRIPLES, reflection_axis=[2.0, -0.5, 1.5]),
    *bijector(b.Cumsum, lambda m, x: np.cumsum(x), TRIPLES),
    *bijector(b.DiscreteCosineTransform, cosines, TRIPLES),
    *bijector(lambda: b.Permute([2, 0, 1]), lambda m, x: x[[2, 0, 1]], TRIPLES, name="Permute"),
    *bijector(lambda: b.Transpose([1, 0]), lambda m, x: x.T, [TRIPLES], name="Transpose"),
    *bijector(lambda: b.Reshape([-1], [2, 3]), lambda m, x: x.ravel(), [TRIPLES], name="Reshape"),
    *bijector(b.Ascending, lambda m, x: np.cumsum([x[0], *each(m.exp, x[1:])]), TRIPLES),
    *bijector(b.SoftmaxCentered, lambda m, x: np.append(each(m.exp, x), 1) / (1 + sum(each(m.exp, x))), TRIPLES),
    *bijector(b.IteratedSigmoidCentered, broken_stick, TRIPLES, free=lambda y: y[:-1]),
    *bijector(b.UnitVector, lambda m, x: np.append(2 * x, x @ x - 1) / (x @ x + 1), [*TRIPLES, [3.0, -4.0, 1.0]]),
    *bijector(b.ZeroSum, zero_sum, TRIPLES),
    *bijector(b.FillTriangular, lambda m, x: np.array([[x[2], 0], [x[1], x[0]]]), TRIPLES),
    *bijector(lambda: b.TransformDiagonal(b.Exp()), lambda m, x: np.where(np.eye(3), each(m.exp, x), x), [SQUARE],
              name="TransformDiagonal"),
    *bijector(b.FillScaleTriL, lambda m, x, diag_shift: np.array([[softplus(m, x[2]) + diag_shift, 0],
              [x[1], softplus(m, x[0]) + diag_shift]]), TRIPLES, diag_shift=0.125),
    *bijector(b.CholeskyOuterProduct, lambda m, x: x @ x.T, FACTORS, free=lower),
    *bijector(b.MatrixInverseTriL, lambda m, x: through_mpmath(m.inverse, m, x), FACTORS, free=lower),
    *bijector(b.CholeskyToInvCholesky, lambda m, x: through_mpmath(lambda a: m.cholesky((a * a.T) ** -1), m, x),
              FACTORS, free=lower),
    *bijector(b.CorrelationCholesky, correlation_factor, TRIPLES, free=below),
    *bijector(our_correlations, lambda m, x: correlation_factor(m, x) @ correlation_factor(m, x).T, TRIPLES,
              name="CorrMatrixCholesky", free=below),
    *bijector(lambda shift, scale: b.Chain([b.Shift(shift), b.Ascending(), b.Scale(scale)]),
              lambda m, x, shift, scale: shift + np.cumsum([x[0] * scale[0], *each(m.exp, (x * scale)[1:])]), TRIPLES,
              name="Chain", shift=7.0, scale=[0.5, -1.0, 1.5], quick=True, as_object=True),
    *bijector(lambda low: b.Invert(b.Softplus(low=low)), lambda m, x, low: m.log(m.expm1(x - low)), POSITIVE,
              name="Invert", low=[0.0, -1.0], as_object=True),
    *bijector(lambda: b.Independent(b.Exp(), 1), lambda m, x: each(m.exp, x), TRIPLES, name="Independent"),
    *bijector(lambda scale: b.Blockwise([b.Scale(scale), b.Ascending()], [1, 2]),
              lambda m, x, scale: np.array([scale * x[0], x[1], x[1] + m.exp(x[2])]), TRIPLES, name="Blockwise",
              scale=-2.0, as_object=True),
    *bijector(lambda: b.Inline(ops.exp, ops.log, lambda y: -ops.log(y)), lambda m, x: m.exp(x), LINE, name="Inline"),
    *bijector(
        lambda weight: b.RealNVP(-1, shift_and_log_scale_fn=lambda kept, count: (kept, weight * kept)),
        lambda m, x, weight: np.append(x[:2] * each(m.exp, weight * x[2]) + x[2], x[2]), TRIPLES, name="RealNVP",
        weight=[0.5, -0.3]),
    *bijector(our_autoregression, autoregression, [[0.3, -1.2, 0.7, 0.2]],
              name="MaskedAutoregressiveFlow", weight=0.4),
    Row("AbsoluteValue", lambda x: {"y": b.AbsoluteValue()(x), "x": ops.stack(b.AbsoluteValue().inverse(ops.abs(x)))},
        {"x": LINE}, lambda x: {"y": abs(x), "x": [-abs(x), abs(x)]}, gradients=["x"]),
    extremes(b.Sigmoid, sigmoid, [-60.0, 1e-3, 60.0], [1e-12, 0.5 + 2**-20, 1 - 2**-23],
             lambda m, y: m.log(y / (1 - y))),
    extremes(b.Tanh, lambda m, x: m.tanh(x), [-40.0, 1e-3, 1e-9], [1e-9, 1e-3, 1 - 2**-23], lambda m, y: m.atanh(y)),
    extremes(b.Softplus, softplus, [-60.0, 20.0], [1e-12, 20.0, 30.0], lambda m, y: m.log(m.expm1(y))),
    Row("IteratedSigmoidCentered at extremes", b.IteratedSigmoidCentered().forward_log_det_jacobian,
        {"x": [20.0, 20.0]}, lambda x: np.log(2 * np.exp(-20) / (1 + 2 * np.exp(-20))) * 2 - np.log1p(2 * np.exp(-20))
        - 20 - 2 * np.log1p(np.exp(-20))),
]
# fmt: on
