"""Gaussian processes: kernels, means, solvers and the processes themselves."""

from probabstract.gp.means import ConstantMean, LinearMean, Mean
from probabstract.gp.inducing import inducing_points
