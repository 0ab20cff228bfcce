"""Families of real scalars that rest on the gamma and beta functions."""

from probabstract.families.gamma_beta.gamma import Gamma
