"""Covariance functions."""

from probabstract.gp.kernels.change_point import ChangePoint
from probabstract.gp.kernels.features import FeatureScaled, FeatureSelected, FeatureTransformed
from probabstract.gp.kernels.kernel import PositiveSemidefiniteKernel, Product, Sum
from probabstract.gp.kernels.periodic import Cosine, ExpSinSquared, SpectralMixture
from probabstract.gp.kernels.polynomial import Constant, Linear, Polynomial
from probabstract.gp.kernels.radial import (
    ExponentiatedQuadratic,
    MaternFiveHalves,
    MaternOneHalf,
    MaternThreeHalves,
    Radial,
    RationalQuadratic,
)
from probabstract.gp.kernels.white_noise import WhiteNoise
