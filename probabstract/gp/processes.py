"""The processes, for `pa.distributions`."""

from probabstract.gp.prior import GaussianProcess
from probabstract.gp.regression import GaussianProcessRegressionModel

__all__ = ["GaussianProcess", "GaussianProcessRegressionModel"]
