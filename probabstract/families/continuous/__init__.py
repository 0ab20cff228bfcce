"""Families of real scalars."""

from probabstract.families.continuous.normal import Normal
