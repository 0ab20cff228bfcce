"""Special functions that run on every backend, keep their accuracy in the tails, and can be differentiated twice."""

from probabstract.special.bessel import bessel_iv_ratio, i0e, i1e, log_bessel_ive, log_bessel_kve
from probabstract.special.gamma import digamma, digamma_remainder, lgamma, polygamma, stirling_remainder, trigamma
from probabstract.special.gamma_ratios import (
    digamma_difference,
    lbeta,
    lgamma_ratio,
    log_multivariate_gamma,
    multivariate_digamma,
)
from probabstract.special.incomplete_beta import betainc, betaincinv, log_betainc, logit_betaincinv
from probabstract.special.incomplete_gamma import (
    gammainc,
    gammaincc,
    gammainccinv,
    gammaincinv,
    log_gamma_draw_slope,
    log_gammainc,
    log_gammaincc,
    log_gammainccinv,
    log_gammaincinv,
)
from probabstract.special.logarithms import log1mexp, log1pmx, xlog1py, xlogy
from probabstract.special.normal import erf, erfc, erfcx, log_ndtr, ndtr, normal_hazard
from probabstract.special.normal_quantile import erfinv, ndtri, ndtri_exp
from probabstract.special.others import hurwitz_zeta, lambertw, owens_t
from probabstract.special.saddle_point import log_binomial_term, log_poisson_term
