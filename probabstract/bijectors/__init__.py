"""Invertible, differentiable maps, with their log-determinants."""

from probabstract.bijectors.affine import Identity as Identity, Scale as Scale, Shift as Shift
from probabstract.bijectors.bijector import Bijector as Bijector
from probabstract.bijectors.cdfs import (
    CumulativeDistribution as CumulativeDistribution,
    FrechetCDF as FrechetCDF,
    GeneralizedExtremeValueCDF as GeneralizedExtremeValueCDF,
    GompertzCDF as GompertzCDF,
    GumbelCDF as GumbelCDF,
    KumaraswamyCDF as KumaraswamyCDF,
    MoyalCDF as MoyalCDF,
    NormalCDF as NormalCDF,
    RayleighCDF as RayleighCDF,
    WeibullCDF as WeibullCDF,
)
from probabstract.bijectors.chain import Chain as Chain
from probabstract.bijectors.conditioners import Conditioner as Conditioner
from probabstract.bijectors.defaults import for_constraint as for_constraint, register_constraint as register_constraint
from probabstract.bijectors.exponential import (
    Exp as Exp,
    Expm1 as Expm1,
    Log as Log,
    Log1p as Log1p,
    PowerTransform as PowerTransform,
)
from probabstract.bijectors.flows import MaskedAutoregressiveFlow as MaskedAutoregressiveFlow, RealNVP as RealNVP
from probabstract.bijectors.linear import (
    Cumsum as Cumsum,
    DiscreteCosineTransform as DiscreteCosineTransform,
    Householder as Householder,
    ScaleMatvec as ScaleMatvec,
    ScaleMatvecDiag as ScaleMatvecDiag,
    ScaleMatvecLU as ScaleMatvecLU,
    ScaleMatvecTriL as ScaleMatvecTriL,
)
from probabstract.bijectors.matrices import (
    CholeskyOuterProduct as CholeskyOuterProduct,
    CholeskyToInvCholesky as CholeskyToInvCholesky,
    CorrelationCholesky as CorrelationCholesky,
    CorrMatrixCholesky as CorrMatrixCholesky,
    FillScaleTriL as FillScaleTriL,
    FillTriangular as FillTriangular,
    MatrixInverseTriL as MatrixInverseTriL,
    TransformDiagonal as TransformDiagonal,
)
from probabstract.bijectors.powers import (
    AbsoluteValue as AbsoluteValue,
    Power as Power,
    Reciprocal as Reciprocal,
    Square as Square,
)
from probabstract.bijectors.rearranging import Permute as Permute, Reshape as Reshape, Transpose as Transpose
from probabstract.bijectors.sigmoid import (
    Sigmoid as Sigmoid,
    Softsign as Softsign,
    Tanh as Tanh,
    ToInterval as ToInterval,
)
from probabstract.bijectors.soft import SoftClip as SoftClip, Softfloor as Softfloor, Softplus as Softplus
from probabstract.bijectors.spline import FreeSpline as FreeSpline, RationalQuadraticSpline as RationalQuadraticSpline
from probabstract.bijectors.tail_weights import LambertWTail as LambertWTail, Sinh as Sinh, SinhArcsinh as SinhArcsinh
from probabstract.bijectors.vectors import (
    Ascending as Ascending,
    IteratedSigmoidCentered as IteratedSigmoidCentered,
    SoftmaxCentered as SoftmaxCentered,
    UnitVector as UnitVector,
    ZeroSum as ZeroSum,
)
from probabstract.bijectors.wrappers import (
    Blockwise as Blockwise,
    Independent as Independent,
    Inline as Inline,
    Invert as Invert,
)
