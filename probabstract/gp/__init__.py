"""Gaussian processes: kernels, means, solvers and the processes themselves."""

from probabstract.gp.means import ConstantMean, LinearMean, Mean
