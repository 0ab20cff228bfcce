"""Gaussian processes: kernels, means, solvers and the processes themselves."""

from probabstract.gp.inducing import inducing_points as inducing_points
from probabstract.gp.means import ConstantMean as ConstantMean, LinearMean as LinearMean, Mean as Mean
