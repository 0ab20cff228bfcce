"""Invertible, differentiable maps, with their log-determinants."""

from probabstract.bijectors.affine import Identity, Scale, Shift
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.cdfs import (
    CumulativeDistribution,
    FrechetCDF,
    GeneralizedExtremeValueCDF,
    GompertzCDF,
    GumbelCDF,
    KumaraswamyCDF,
    MoyalCDF,
    NormalCDF,
    RayleighCDF,
    WeibullCDF,
)
from probabstract.bijectors.chain import Chain
from probabstract.bijectors.conditioners import Conditioner
from probabstract.bijectors.defaults import for_constraint, register_constraint
from probabstract.bijectors.exponential import Exp, Expm1, Log, Log1p, PowerTransform
from probabstract.bijectors.flows import MaskedAutoregressiveFlow, RealNVP
from probabstract.bijectors.linear import (
    Cumsum,
    DiscreteCosineTransform,
    Householder,
    ScaleMatvec,
    ScaleMatvecDiag,
    ScaleMatvecLU,
    ScaleMatvecTriL,
)
from probabstract.bijectors.matrices import (
    CholeskyOuterProduct,
    CholeskyToInvCholesky,
    CorrelationCholesky,
    CorrMatrixCholesky,
    FillScaleTriL,
    FillTriangular,
    MatrixInverseTriL,
    TransformDiagonal,
)
from probabstract.bijectors.powers import AbsoluteValue, Power, Reciprocal, Square
from probabstract.bijectors.rearranging import Permute, Reshape, Transpose
from probabstract.bijectors.sigmoid import Sigmoid, Softsign, Tanh, ToInterval
from probabstract.bijectors.soft import SoftClip, Softfloor, Softplus
from probabstract.bijectors.spline import RationalQuadraticSpline
from probabstract.bijectors.tail_weights import LambertWTail, Sinh, SinhArcsinh
from probabstract.bijectors.vectors import Ascending, IteratedSigmoidCentered, SoftmaxCentered, UnitVector, ZeroSum
from probabstract.bijectors.wrappers import Blockwise, Independent, Inline, Invert
