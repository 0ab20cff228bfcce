"""Families of real scalars."""

from probabstract.families.continuous.exponential import Exponential
from probabstract.families.continuous.laplace import Laplace
from probabstract.families.continuous.normal import Normal
from probabstract.families.continuous.uniform import Uniform
