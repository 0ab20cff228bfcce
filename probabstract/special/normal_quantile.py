"""Inverses of the normal distribution function, by Wichura's rational approximations (Algorithm AS 241, 1988)."""

import math

from probabstract import ops
from probabstract.ops import Array
from probabstract.special.normal import ROOT_HALF, ROOT_PI, normal_hazard
from probabstract.special.series import horner, polynomial

# fmt: off
_CENTRE = (
    (3.3871328727963666080, 1.3314166789178437745e2, 1.9715909503065514427e3, 1.3731693765509461125e4,
     4.5921953931549871457e4, 6.7265770927008700853e4, 3.3430575583588128105e4, 2.5090809287301226727e3),
    (1.0, 4.2313330701600911252e1, 6.8718700749205790830e2, 5.3941960214247511077e3,
     2.1213794301586595867e4, 3.9307895800092710610e4, 2.8729085735721942674e4, 5.2264952788528545610e3),
)
_SHOULDER = (
    (1.42343711074968357734, 4.63033784615654529590, 5.76949722146069140550, 3.64784832476320460504,
     1.27045825245236838258, 2.41780725177450611770e-1, 2.27238449892691845833e-2, 7.74545014278341407640e-4),
    (1.0, 2.05319162663775882187, 1.67638483018380384940, 6.89767334985100004550e-1,
     1.48103976427480074590e-1, 1.51986665636164571966e-2, 5.47593808499534494600e-4, 1.05075007164441684324e-9),
)
_TAIL = (
    (6.65790464350110377720, 5.46378491116411436990, 1.78482653991729133580, 2.96560571828504891230e-1,
     2.65321895265761230930e-2, 1.24266094738807843860e-3, 2.71155556874348757815e-5, 2.01033439929228813265e-7),
    (1.0, 5.99832206555887937690e-1, 1.36929880922735805310e-1, 1.48753612908506148525e-2,
     7.86869131145613259100e-4, 1.84631831751005468180e-5, 1.42151175831644588870e-7, 2.04426310338993978564e-15),
)
# fmt: on


def _rational(coefficients: tuple[tuple[float, ...], tuple[float, ...]], x: Array) -> Array:
    return horner(x, coefficients=coefficients[0]) / horner(x, coefficients=coefficients[1])


def _quantile(offset: Array, log_tail: Array) -> Array:
    """Φ⁻¹(p), from offset = p − ½ and log_tail = log min(p, 1 − p), which is at least −27² or else −inf."""
    r = ops.sqrt(-log_tail)
    size = ops.branch(r <= 5, lambda r: _rational(_SHOULDER, r - 1.6), lambda r: _rational(_TAIL, r - 5), r)
    size = ops.where(r == math.inf, r, size)
    centre = offset * _rational(_CENTRE, 0.180625 - offset * offset)
    return ops.where(ops.abs(offset) <= 0.425, centre, ops.where(offset < 0, -size, size))


@ops.routine(fused=True)
def ndtri(p: Array) -> Array:
    """The x at which Φ(x) = p."""
    return _quantile(p - 0.5, ops.log(ops.where(p < 0.5, p, 1 - p)))


@ops.routine(fused=True)
def erfinv(y: Array) -> Array:
    """The x at which erf(x) = y."""
    return ROOT_HALF * _quantile(0.5 * y, ops.log(0.5 * (1 - ops.abs(y))))


@ops.routine(fused=True)
def ndtri_exp(log_p: Array) -> Array:
    """The x at which log Φ(x) = log_p."""

    def ordinary(log_p: Array) -> Array:
        log_tail = ops.where(log_p < -math.log(2), log_p, ops.log(-ops.expm1(log_p)))
        return _quantile(0.5 * ops.expm1(log_p + math.log(2)), log_tail)

    def remote(log_p: Array) -> Array:
        half_square = -log_p
        for _ in range(4):  # each pass through the asymptotic series gains three digits
            mills = polynomial([1, -1 / 2, 3 / 4, -15 / 8, 105 / 16], 1 / half_square)
            half_square = ops.log(mills / (2 * ROOT_PI * ops.sqrt(half_square))) - log_p
        return ops.where(log_p == -math.inf, log_p, -ops.sqrt(half_square) / ROOT_HALF)

    return ops.branch(log_p < -(27.0**2), remote, ordinary, log_p)


ndtri.derivatives(lambda x, _: ROOT_PI / ROOT_HALF * ops.exp(0.5 * x * x))
erfinv.derivatives(lambda x, _: ROOT_PI / 2 * ops.exp(x * x))
ndtri_exp.derivatives(lambda x, _: 1 / normal_hazard(-x))
