"""Every kernel, under its public name."""

from probabstract.gp.kernels import *
