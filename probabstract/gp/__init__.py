"""Gaussian processes: kernels, means, solvers and the processes themselves."""

from probabstract.gp.inducing import inducing_points
from probabstract.gp.means import ConstantMean, LinearMean, Mean
