"""Pictures, from any backend's tensors. Each function draws on `ax=`, or on a new figure, and returns the axes."""

from probabstract.plot.densities import contour, density
from probabstract.plot.maps import bijector
from probabstract.plot.posteriors import autocorrelation, predictive, trace
from probabstract.plot.process import process
from probabstract.plot.states import states
