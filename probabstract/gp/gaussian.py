"""What Gaussian processes share, be they priors or posteriors."""

from probabstract import ops
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.multivariate.normal import Gaussian
from probabstract.gp.likelihood import dense_log_likelihood, factorized
from probabstract.gp.process import Process
from probabstract.ops import Array


class GaussianAtPoints(Process, Gaussian):
    def _log_prob_of_present(self, x: Array, missing: Array) -> Array:
        return self._log_prob_of_residual(self._residual(x, missing), missing)

    def _log_prob_of_residual(self, residual: Array, missing: Array) -> Array:
        covariance = self._regular_covariance(missing)
        matrices = ops.broadcast_shapes(ops.shape(covariance.latent)[:-2], ops.shape(covariance.diagonal)[:-1])
        if ops.same_shape(matrices, ops.broadcast_shapes(matrices, ops.shape(residual)[:-1])):
            scores = dense_log_likelihood(*covariance, residual)
        else:  # the rule would hold a matrix for each residual
            scores = factorized(*covariance, residual)[0]
        return scores if missing is None else scores + LOG_SQRT_2PI * ops.sum(ops.astype(missing, float), -1)
