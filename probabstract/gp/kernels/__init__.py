"""Covariance functions."""

from probabstract.gp.kernels.change_point import ChangePoint as ChangePoint
from probabstract.gp.kernels.features import (
    FeatureScaled as FeatureScaled,
    FeatureSelected as FeatureSelected,
    FeatureTransformed as FeatureTransformed,
)
from probabstract.gp.kernels.kernel import (
    PositiveSemidefiniteKernel as PositiveSemidefiniteKernel,
    Product as Product,
    Sum as Sum,
)
from probabstract.gp.kernels.periodic import (
    Cosine as Cosine,
    ExpSinSquared as ExpSinSquared,
    SpectralMixture as SpectralMixture,
)
from probabstract.gp.kernels.polynomial import Constant as Constant, Linear as Linear, Polynomial as Polynomial
from probabstract.gp.kernels.radial import (
    ExponentiatedQuadratic as ExponentiatedQuadratic,
    MaternFiveHalves as MaternFiveHalves,
    MaternOneHalf as MaternOneHalf,
    MaternThreeHalves as MaternThreeHalves,
    Radial as Radial,
    RationalQuadratic as RationalQuadratic,
)
from probabstract.gp.kernels.white_noise import WhiteNoise as WhiteNoise
