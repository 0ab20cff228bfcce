"""Pictures, from any backend's tensors. Each function draws on `ax=`, or on a new figure, and returns the axes."""

from probabstract.plot.densities import contour as contour, density as density
from probabstract.plot.maps import bijector as bijector
from probabstract.plot.posteriors import autocorrelation as autocorrelation, predictive as predictive, trace as trace
from probabstract.plot.process import process as process
from probabstract.plot.states import states as states
