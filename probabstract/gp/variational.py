"""The sparse variational process of Hensman, Fusi and Lawrence (2013), whose loss is a sum over observations."""

from collections.abc import Callable
from typing import Any, Self

from probabstract import ops
from probabstract.families.multivariate.roots import gram, squared_norm
from probabstract.gp.inducing import Inducing
from probabstract.gp.kernels.kernel import Kernel
from probabstract.gp.likelihood import whitened
from probabstract.gp.process import points_parameter
from probabstract.gp.quadrature import SUPPORTS, expectation, expected_log_likelihood
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, constraints, option, parameter, part, placed

NODES = 20
LogLikelihood = Callable[[Array, Array], Array]


class VariationalGaussianProcess(Inducing):
    """A process whose values at the inducing points are believed to be N(loc, scale·scaleᵀ), by default the prior.

    With `use_whitening_transform` that belief is about L⁻¹(u − mean), whose prior is standard. The `likelihood` of an
    observation is "gaussian", "bernoulli" (the function is its logit) or "poisson" (its log rate). As a distribution
    this is the function at the index points, plus `predictive_noise_variance`, by default the observations' noise.
    """

    kernel: Kernel = part()
    index_points: Array = points_parameter("index_points")
    inducing_index_points: Array = points_parameter("inducing_index_points", trainable=True)
    variational_inducing_observations_loc: Array = parameter(constraints.real_vector, default=None)
    variational_inducing_observations_scale: Array = parameter(constraints.real_matrix, default=None)
    mean_fn: Any = part(default=None)
    observation_noise_variance: Array = parameter(constraints.nonnegative, default=None)
    predictive_noise_variance: Array = parameter(constraints.nonnegative, default=None, trainable=False)
    use_whitening_transform: bool = option(default=False, kw_only=True)
    likelihood: str = option(default="gaussian", kw_only=True)

    def variational_loss(
        self,
        observations: Array,
        observation_index_points: Array = None,
        log_likelihood_fn: LogLikelihood | None = None,
        quadrature_size: int = NODES,
        kl_weight: Array = 1.0,
        name: Any = None,
    ) -> Array:
        """The negative evidence lower bound. For a minibatch, `kl_weight` is its share of all the observations.

        `log_likelihood_fn(observations, f)` replaces `likelihood`. It may sum over the points or not.
        """
        process = self._observing(observations, observation_index_points, log_likelihood_fn)
        return process._loss(observations, kl_weight, log_likelihood_fn, quadrature_size)

    def surrogate_posterior_expected_log_likelihood(
        self,
        observations: Array,
        observation_index_points: Array = None,
        log_likelihood_fn: LogLikelihood | None = None,
        quadrature_size: int = NODES,
    ) -> Array:
        """The data's term of the evidence lower bound."""
        return -self.variational_loss(observations, observation_index_points, log_likelihood_fn, quadrature_size, 0.0)

    @placed()
    def surrogate_posterior_kl_divergence_prior(self) -> Array:
        """The bound's other term: the divergence of the belief at the inducing points from the prior."""
        return self._over_batch(_divergence(*self._belief(self._inducing_factor())), ())

    def observation_mean(self, index_points: Array = None) -> Array:
        """The expected observation at each point: for a Bernoulli the chance of a one, and for a Poisson the count."""
        return self.at(index_points)._observation_mean()

    def whitened(self) -> Self:
        """The same process, with its belief written out in the whitened form, which is far easier to fit."""
        loc, scale = self._whitened_belief()
        names = "variational_inducing_observations_loc", "variational_inducing_observations_scale"
        return self.copy(**dict(zip(names, (loc, scale), strict=True)), use_whitening_transform=True)

    @classmethod
    def optimal_variational_posterior(
        cls,
        kernel: Kernel,
        inducing_index_points: Array,
        observation_index_points: Array,
        observations: Array,
        observation_noise_variance: Array,
        mean_fn: Any = None,
        jitter: Array = None,
    ) -> tuple[Array, Array]:
        """The best unwhitened loc and scale under a Gaussian likelihood."""
        from probabstract.gp.sparse import SparseGaussianProcess  # whose posterior is one of these

        sparse = SparseGaussianProcess(
            kernel, observation_index_points, inducing_index_points, mean_fn, observation_noise_variance, jitter=jitter
        )
        return sparse.posterior_predictive(observations)._unwhitened_belief()

    def _check(self) -> None:
        title, count = type(self).__name__, self._count("inducing_index_points")
        if self.likelihood not in SUPPORTS:
            raise InvalidParameterError(
                f"{title}: likelihood must be one of {tuple(SUPPORTS)}, got {self.likelihood!r}"
            )
        if self.likelihood != "gaussian" and self._has("observation_noise_variance"):
            raise InvalidParameterError(f"{title}: a {self.likelihood} likelihood has no observation_noise_variance")
        for name, rank in (
            ("variational_inducing_observations_loc", 1),
            ("variational_inducing_observations_scale", 2),
        ):
            if self._has(name) and ops.shape(getattr(self, name))[-rank:] != (count,) * rank:
                found = ops.shape(getattr(self, name))
                raise InvalidParameterError(f"{title}: {name} has shape {found}, for {count} inducing points")

    def _observing(self, observations: Array, points: Array, log_likelihood_fn: LogLikelihood | None) -> Self:
        process, title = self.at(points), type(self).__name__
        process._check_observations("observations", observations, None, "index_points")
        if log_likelihood_fn is None:
            support, seen = SUPPORTS[self.likelihood], ops.peek(observations)
            if seen is not None and not support.holds(seen.astype(float)):
                raise ValueError(f"{title}: each observation of a {self.likelihood} likelihood must be {support}")
            if self.likelihood == "gaussian" and not self._has("observation_noise_variance"):
                raise ValueError(f"{title}: a gaussian likelihood needs an observation_noise_variance")
        return process

    @placed(constants=["function", "nodes"])
    def _loss(self, y: Array, kl_weight: Array, function: LogLikelihood | None, nodes: int) -> Array:
        factor, y = self._inducing_factor(), ops.astype(y, float)
        belief = self._belief(factor)
        mean, variance = self._marginals(factor, *belief, self._points())
        if function is None:
            noise = self.observation_noise_variance[..., None] if self.likelihood == "gaussian" else None
            each = expected_log_likelihood(self.likelihood, y, mean, variance, noise, nodes)
            expected = ops.sum(ops.where(SUPPORTS[self.likelihood].contains(y), each, ops.nan), -1)
        else:
            mean, variance, _ = ops.broadcast_arrays(mean, variance, y)
            each = expectation(lambda f: function(y, f), mean, variance, nodes)
            expected = ops.sum(each, -1) if each.ndim == mean.ndim else each
        return self._nan_if_invalid(kl_weight * _divergence(*belief) - expected)

    @placed()
    def _observation_mean(self) -> Array:
        mean = self._mean()
        if self.likelihood == "bernoulli":
            mean = expectation(ops.sigmoid, mean, ops.maximum(self._latent_variance(), 0.0), 5 * NODES)
        elif self.likelihood == "poisson":
            mean = ops.exp(mean + self._latent_variance() / 2)
        return self._statistic("mean", mean, self.event_shape)

    @placed()
    def _whitened_belief(self) -> tuple[Array, Array]:
        loc, scale = self._belief(self._inducing_factor())
        return loc, ops.cholesky(gram(scale))

    @placed()
    def _unwhitened_belief(self) -> tuple[Array, Array]:
        factor = self._inducing_factor()
        loc, scale = self._belief(factor)
        mean = self._prior_mean(self._points("inducing_index_points"))
        return mean + ops.matvec(factor, loc), ops.matmul(factor, ops.cholesky(gram(scale)))

    def _belief(self, factor: Array) -> tuple[Array, Array]:
        """The loc and scale of the whitened inducing values."""
        loc, scale = self.variational_inducing_observations_loc, self.variational_inducing_observations_scale
        if not self.use_whitening_transform and loc is not None:
            loc = whitened(factor, loc - self._prior_mean(self._points("inducing_index_points")))
        if not self.use_whitening_transform and scale is not None:
            scale = ops.solve_triangular(factor, scale)
        count = self._count("inducing_index_points")
        return ops.zeros(count) if loc is None else loc, ops.eye(count) if scale is None else scale

    def _marginals(self, factor: Array, loc: Array, scale: Array, points: Array) -> tuple[Array, Array]:
        projection = self._projection(factor, points)
        kept = ops.sum(ops.square(ops.matmul(ops.matrix_transpose(scale), projection)), -2)
        unexplained = ops.maximum(self.kernel._diagonal(points) - ops.sum(ops.square(projection), -2), 0.0)
        return self._prior_mean(points) + ops.matvec(ops.matrix_transpose(projection), loc), unexplained + kept

    def _marginal(self, moment: int) -> Array:
        factor, width = self._inducing_factor(), self._count("inducing_index_points")
        belief = self._belief(factor)
        return self._over_blocks(lambda points: self._marginals(factor, *belief, points)[moment], width)

    def _mean(self) -> Array:
        return self._marginal(0)

    def _latent_variance(self) -> Array:
        return self._marginal(1)

    def _latent_covariance(self) -> Array:
        prior, factor = super()._latent_covariance(), self._inducing_factor()
        rows = ops.matrix_transpose(self._projection(factor, self._points()))
        return prior - gram(rows) + gram(ops.matmul(rows, self._belief(factor)[1]))

    def _noise_variance(self) -> Array:
        given = [x for x in (self.predictive_noise_variance, self.observation_noise_variance) if x is not None]
        return given[0][..., None] if given else ops.zeros(1)


def _divergence(loc: Array, scale: Array) -> Array:
    """From the standard normal."""
    covariance = gram(scale)
    log_det = ops.sum(ops.log(ops.diagonal(ops.cholesky(covariance))), -1)
    return (squared_norm(loc) + ops.sum(ops.diagonal(covariance) - 1, -1)) / 2 - log_det
