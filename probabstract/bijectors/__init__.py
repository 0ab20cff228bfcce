"""Invertible, differentiable maps, with their log-determinants."""

from probabstract.bijectors.affine import Identity, Scale, Shift
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.chain import Chain
from probabstract.bijectors.defaults import for_constraint, register_constraint
from probabstract.bijectors.exponential import Exp
from probabstract.bijectors.invert import Invert
from probabstract.bijectors.sigmoid import Sigmoid, Softsign, Tanh, ToInterval
from probabstract.bijectors.soft import Softfloor, Softplus
