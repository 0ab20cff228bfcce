"""Invertible, differentiable maps, with their log-determinants."""

from probabstract.bijectors.affine import Scale, Shift
from probabstract.bijectors.bijector import Bijector
from probabstract.bijectors.chain import Chain
from probabstract.bijectors.exponential import Exp
