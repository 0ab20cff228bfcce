"""Minimising a loss over a tree of constrained parameters."""

from probabstract.optimize.minimizer import Minimizer as Minimizer, Minimum as Minimum, minimize as minimize
