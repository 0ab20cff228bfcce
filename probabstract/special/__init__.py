"""Special functions that run on every backend, keep their accuracy in the tails, and can be differentiated twice."""

from probabstract.special.bessel import (
    bessel_iv_ratio as bessel_iv_ratio,
    i0e as i0e,
    i1e as i1e,
    log_bessel_ive as log_bessel_ive,
    log_bessel_kve as log_bessel_kve,
)
from probabstract.special.gamma import (
    digamma as digamma,
    digamma_remainder as digamma_remainder,
    lgamma as lgamma,
    polygamma as polygamma,
    stirling_remainder as stirling_remainder,
    trigamma as trigamma,
)
from probabstract.special.gamma_ratios import (
    digamma_difference as digamma_difference,
    lbeta as lbeta,
    lgamma_ratio as lgamma_ratio,
    log_multivariate_gamma as log_multivariate_gamma,
    multivariate_digamma as multivariate_digamma,
)
from probabstract.special.incomplete_beta import (
    betainc as betainc,
    betaincinv as betaincinv,
    log_betainc as log_betainc,
    logit_betaincinv as logit_betaincinv,
)
from probabstract.special.incomplete_gamma import (
    gammainc as gammainc,
    gammaincc as gammaincc,
    gammainccinv as gammainccinv,
    gammaincinv as gammaincinv,
    log_gamma_draw_slope as log_gamma_draw_slope,
    log_gammainc as log_gammainc,
    log_gammaincc as log_gammaincc,
    log_gammainccinv as log_gammainccinv,
    log_gammaincinv as log_gammaincinv,
)
from probabstract.special.logarithms import log1mexp as log1mexp, log1pmx as log1pmx, xlog1py as xlog1py, xlogy as xlogy
from probabstract.special.normal import (
    erf as erf,
    erfc as erfc,
    erfcx as erfcx,
    log_ndtr as log_ndtr,
    ndtr as ndtr,
    normal_hazard as normal_hazard,
)
from probabstract.special.normal_quantile import erfinv as erfinv, ndtri as ndtri, ndtri_exp as ndtri_exp
from probabstract.special.others import hurwitz_zeta as hurwitz_zeta, lambertw as lambertw, owens_t as owens_t
from probabstract.special.saddle_point import (
    log_binomial_term as log_binomial_term,
    log_poisson_term as log_poisson_term,
)
