"""Keras 3 layers that return distributions, on TensorFlow, JAX and torch."""

from probabstract.layers import (
    keras_backend as keras_backend,  # first, since Keras fixes its backend when it is imported
)

# isort: split
from probabstract.layers.carrying import as_tensor as as_tensor
from probabstract.layers.distribution import (
    DistributionLambda as DistributionLambda,
    KLDivergenceRegularizer as KLDivergenceRegularizer,
)
from probabstract.layers.heads import (
    IndependentBernoulli as IndependentBernoulli,
    IndependentNormal as IndependentNormal,
    IndependentPoisson as IndependentPoisson,
    MixtureNormal as MixtureNormal,
    MultivariateNormalTriL as MultivariateNormalTriL,
)
from probabstract.layers.losses import negative_log_likelihood as negative_log_likelihood
from probabstract.layers.models import Model as Model, Sequential as Sequential
from probabstract.layers.weights import (
    BlockwiseInitializer as BlockwiseInitializer,
    DenseVariational as DenseVariational,
    VariableLayer as VariableLayer,
)
