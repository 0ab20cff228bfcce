"""The processes, for `pa.distributions`."""

from probabstract.gp.prior import GaussianProcess
from probabstract.gp.regression import GaussianProcessRegressionModel
from probabstract.gp.sparse import SparseGaussianProcess
from probabstract.gp.student_t import StudentTProcess, StudentTProcessRegressionModel
from probabstract.gp.variational import VariationalGaussianProcess

__all__ = [
    "GaussianProcess",
    "GaussianProcessRegressionModel",
    "SparseGaussianProcess",
    "StudentTProcess",
    "StudentTProcessRegressionModel",
    "VariationalGaussianProcess",
]
