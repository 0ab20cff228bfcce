"""Distributions in standard form, and the base classes of the families that are increasing functions of them."""

from probabstract.families.continuous.standard.form import Standard, Symmetric
from probabstract.families.continuous.standard.warped import LocationScale, LogLocationScale, Warped
