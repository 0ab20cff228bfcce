"""Distributions in standard form, and the base classes of the families that are increasing functions of them."""

from probabstract.families.continuous.standard.form import Standard as Standard, Symmetric as Symmetric
from probabstract.families.continuous.standard.warped import (
    LocationScale as LocationScale,
    LogLocationScale as LogLocationScale,
    PowerTailed as PowerTailed,
    Source as Source,
    Warped as Warped,
)
