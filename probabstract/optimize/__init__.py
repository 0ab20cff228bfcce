"""Minimising a loss over a tree of constrained parameters."""

from probabstract.optimize.minimizer import Minimizer, Minimum, minimize
