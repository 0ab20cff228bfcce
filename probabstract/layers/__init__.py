"""Keras 3 layers that return distributions, on TensorFlow, JAX and torch."""

from probabstract.layers import keras_backend  # first, since Keras fixes its backend when it is imported

# isort: split
from probabstract.layers.distribution import DistributionLambda, KLDivergenceRegularizer
from probabstract.layers.heads import (
    IndependentBernoulli,
    IndependentNormal,
    IndependentPoisson,
    MixtureNormal,
    MultivariateNormalTriL,
)
from probabstract.layers.losses import negative_log_likelihood
from probabstract.layers.models import Model, Sequential
from probabstract.layers.weights import BlockwiseInitializer, DenseVariational, VariableLayer
