"""Families of vectors and matrices."""

from probabstract.families.multivariate.normal import MultivariateNormalTriL
