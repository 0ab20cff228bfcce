"""Families of real scalars that rest on the gamma, beta and Bessel functions."""

from probabstract.families.gamma_beta.beta import PERT, Beta
from probabstract.families.gamma_beta.chi import Chi
from probabstract.families.gamma_beta.exp_gamma import ExpGamma, ExpInverseGamma
from probabstract.families.gamma_beta.gamma import Chi2, Gamma
from probabstract.families.gamma_beta.gamma_ratios import FisherSnedecor, GammaGamma
from probabstract.families.gamma_beta.generalized_normal import GeneralizedNormal
from probabstract.families.gamma_beta.inverse_gamma import InverseGamma
from probabstract.families.gamma_beta.noncentral_chi2 import NoncentralChi2
from probabstract.families.gamma_beta.normal_inverse_gaussian import NormalInverseGaussian
from probabstract.families.gamma_beta.sigmoid_beta import SigmoidBeta
from probabstract.families.gamma_beta.student_t import HalfStudentT, StudentT
from probabstract.families.gamma_beta.von_mises import VonMises
