"""Families of real scalars that rest on the gamma, beta and Bessel functions."""

from probabstract.families.gamma_beta.beta import PERT as PERT, Beta as Beta
from probabstract.families.gamma_beta.chi import Chi as Chi
from probabstract.families.gamma_beta.exp_gamma import ExpGamma as ExpGamma, ExpInverseGamma as ExpInverseGamma
from probabstract.families.gamma_beta.gamma import Chi2 as Chi2, Gamma as Gamma
from probabstract.families.gamma_beta.gamma_ratios import FisherSnedecor as FisherSnedecor, GammaGamma as GammaGamma
from probabstract.families.gamma_beta.generalized_normal import GeneralizedNormal as GeneralizedNormal
from probabstract.families.gamma_beta.inverse_gamma import InverseGamma as InverseGamma
from probabstract.families.gamma_beta.noncentral_chi2 import NoncentralChi2 as NoncentralChi2
from probabstract.families.gamma_beta.normal_inverse_gaussian import NormalInverseGaussian as NormalInverseGaussian
from probabstract.families.gamma_beta.sigmoid_beta import SigmoidBeta as SigmoidBeta
from probabstract.families.gamma_beta.student_t import HalfStudentT as HalfStudentT, StudentT as StudentT
from probabstract.families.gamma_beta.von_mises import VonMises as VonMises
