"""Student t processes: Gaussian ones whose overall variance is itself uncertain."""

from typing import Any

from probabstract import ops, random, special
from probabstract.families.multivariate.roots import squared_norm, times
from probabstract.gp.kernels.kernel import Kernel
from probabstract.gp.likelihood import whitened
from probabstract.gp.prior import Prior
from probabstract.gp.process import Process, points_parameter
from probabstract.gp.regression import Conditioned
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter, part, placed
from probabstract.random import Key


class StudentTAtPoints(Process):
    """A multivariate t with `_degrees` of freedom, whose covariance is `_inflation` times the Gaussian process's."""

    df: Array = parameter(constraints.Interval(2, ops.inf, "()"))

    @placed()
    def degrees_of_freedom(self) -> Array:
        """`df`, plus one for each observation."""
        return self._statistic("degrees of freedom", self._degrees(), ())

    def _degrees(self) -> Array:
        return self.df

    def _inflation(self) -> Array:
        return ops.ones(())

    def _variance(self) -> Array:
        return self._inflation()[..., None] * super()._variance()

    def _covariance(self) -> Array:
        return self._inflation()[..., None, None] * super()._covariance()

    def _log_normalizer(self, factor: Array, count: Array) -> Array:
        df = self._degrees()
        spread = count / 2 * ops.log(ops.pi * (df - 2) * self._inflation())
        return ops.sum(ops.log(ops.diagonal(factor)), -1) + spread - special.lgamma_ratio(df / 2, count / 2)

    def _log_prob_of_present(self, x: Array, missing: Array) -> Array:
        df, count = self._degrees(), _count_present(ops.shape(x)[-1], missing)
        factor = self._regular_covariance(missing).factor()
        distance = squared_norm(whitened(factor, self._residual(x, missing))) / self._inflation()
        return -(df + count) / 2 * ops.log1p(distance / (df - 2)) - self._log_normalizer(factor, count)

    def _sample(self, key: Key, shape: Shape) -> Array:
        df, (first, second) = self._degrees(), random.split(key)
        variance = self._inflation() * (df / 2 - 1) / random.gamma(second, df / 2, shape)
        noise = times(self._factor(), random.normal(first, (*shape, *self.event_shape)))
        return self._mean() + ops.sqrt(variance)[..., None] * noise

    def _entropy(self) -> Array:
        df, count = self._degrees(), ops.astype(self._count(), float)
        tail = (df + count) / 2 * (special.digamma((df + count) / 2) - special.digamma(df / 2))
        return self._log_normalizer(self._factor(), count) + tail


def _count_present(count: Any, missing: Array) -> Array:
    return ops.astype(count, float) if missing is None else ops.sum(ops.astype(~missing, float), -1)


class StudentTProcessRegressionModel(Conditioned, StudentTAtPoints):
    """A `StudentTProcess` given observations. Surprising ones widen every prediction, its noise included."""

    def _degrees(self) -> Array:
        if self.factorization is None:
            return self.df
        return self.df + _count_present(self._count("observation_index_points"), self._missing_observations())

    def _inflation(self) -> Array:
        if self.factorization is None:
            return ops.ones(())
        return (self.df - 2 + squared_norm(self.factorization.white)) / (self._degrees() - 2)


class StudentTProcess(Prior, StudentTAtPoints):
    """Like `GaussianProcess`, with the same mean and covariance, but with the heavier tails of `df` > 2 degrees."""

    kernel: Kernel = part()
    index_points: Array = points_parameter("index_points", default=None)
    mean_fn: Any = part(default=None)
    observation_noise_variance: Array = parameter(constraints.nonnegative, default=0.0)

    def posterior_predictive(
        self, observations: Array, predictive_index_points: Array = None, *, is_missing: Array = None, **changes: Any
    ) -> StudentTProcessRegressionModel:
        """The process given these observations at its index points. It factorises now, and then predicts anywhere."""
        model = StudentTProcessRegressionModel
        return self._conditioned(model, observations, predictive_index_points, is_missing, changes)
