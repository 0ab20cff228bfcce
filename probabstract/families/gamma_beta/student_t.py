import math

from probabstract import ops, random, special
from probabstract.families.continuous.normal import LOG_SQRT_2PI
from probabstract.families.continuous.standard import PowerTailed
from probabstract.families.continuous.standard.form import LOG_2
from probabstract.families.gamma_beta.bell import Bell, ScoredDraws
from probabstract.families.gamma_beta.of_beta import Split, from_odds, log_beta_cdf
from probabstract.families.gamma_beta.of_gamma import is_surely_between, log_root_ratio, quotient_or_inf
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


def _largest_root(x: Array) -> float:
    """The square of this does not overflow."""
    return math.sqrt(ops.finfo(x).max) / 16


class StandardStudentT(Bell):
    """Z²/df is the odds of a Beta(½, df/2) variable."""

    def __init__(self, df: Array) -> None:
        self.df = self.tail_power = df

    @property
    def log_normalizer(self) -> Array:
        return LOG_SQRT_2PI - log_root_ratio(self.df / 2)

    @property
    def entropy(self) -> Array:
        return self.log_normalizer + (self.df + 1) / 2 * special.digamma_difference(self.df / 2, 0.5)

    def log_kernel(self, z: Array) -> Array:
        root, limit = z / ops.sqrt(self.df), _largest_root(z)
        if is_surely_between(root, -limit, limit):
            return -(self.df + 1) / 2 * ops.log1p(root * root)
        is_far = ops.abs(root) > limit
        near = ops.where(is_far, 0, z) / ops.sqrt(self.df)
        far = 2 * ops.log(ops.where(is_far, ops.abs(z), 1)) - ops.log(self.df)
        return -(self.df + 1) / 2 * ops.where(is_far, far, ops.log1p(near * near))

    def split(self, distance: Array) -> Split:
        root = ops.minimum(distance, _largest_root(distance) * ops.sqrt(self.df)) / ops.sqrt(self.df)
        return from_odds(root * root, 2 * ops.log(distance) - ops.log(self.df))

    def log_beyond(self, distance: Array) -> Array:
        return log_beta_cdf(self.df / 2, 0.5, self.split(distance).flipped())

    def distance(self, beyond: Array) -> Array:
        return ops.exp((ops.log(self.df) - special.logit_betaincinv(self.df / 2, 0.5, beyond)) / 2)

    def _normal_and_log_stretch(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        first, second = random.split(key)
        return random.normal(first, shape), (ops.log(self.df / 2) - random.log_gamma(second, self.df / 2, shape)) / 2

    def draw(self, key: Key, shape: Shape) -> Array:
        normal, log_stretch = self._normal_and_log_stretch(key, shape)
        return normal * ops.exp(log_stretch)

    def draw_and_kernel(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        normal, log_stretch = self._normal_and_log_stretch(key, shape)
        log_odds = 2 * (ops.log(ops.abs(normal)) + log_stretch) - ops.log(self.df)
        return normal * ops.exp(log_stretch), -(self.df + 1) / 2 * ops.softplus(log_odds)


class StandardHalfStudentT(StandardStudentT):
    @property
    def log_normalizer(self) -> Array:
        return LOG_SQRT_2PI - LOG_2 - log_root_ratio(self.df / 2)

    def log_cdf(self, z: Array) -> Array:
        return log_beta_cdf(0.5, self.df / 2, self.split(z))

    def log_survival(self, z: Array) -> Array:
        return self.log_beyond(z)

    def survival(self, z: Array) -> Array:
        return ops.exp(self.log_beyond(z))

    def quantile(self, p: Array) -> Array:
        return ops.exp((ops.log(self.df) + special.logit_betaincinv(0.5, self.df / 2, p)) / 2)

    def _normal_and_log_stretch(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        normal, log_stretch = super()._normal_and_log_stretch(key, shape)
        return ops.abs(normal), log_stretch


class _WithDegrees(ScoredDraws, PowerTailed):
    df: Array = parameter(constraints.positive)
    loc: Array = parameter(constraints.real)
    scale: Array = parameter(constraints.positive)


class StudentT(_WithDegrees):
    """Student's t, with density proportional to (1 + z²/df)^(−(df + 1)/2) at z = (x − loc) / scale."""

    @property
    def _standard(self) -> Bell:
        return StandardStudentT(self.df)

    def _mean(self) -> Array:
        return ops.where(self.df > 1, self.loc, ops.nan)

    def _stddev(self) -> Array:
        df = ops.where(self.df > 2, self.df, 3)
        return ops.where(self.df > 2, self.scale * ops.sqrt(df / (df - 2)), ops.where(self.df > 1, ops.inf, ops.nan))


class HalfStudentT(_WithDegrees):
    """The half of a StudentT distribution from `loc` upwards."""

    @property
    def _standard(self) -> Bell:
        return StandardHalfStudentT(self.df)

    def _support(self) -> Constraint:
        return constraints.Interval(self.loc, math.inf, "[)")

    def _mean(self) -> Array:
        return self.loc + quotient_or_inf(self.scale * self.df * self._standard.peak(), self.df - 1)

    def _stddev(self) -> Array:
        df = ops.where(self.df > 2, self.df, 3)
        variance = df / (df - 2) - ops.square(df / (df - 1) * StandardHalfStudentT(df).peak())
        return ops.where(self.df > 2, self.scale * ops.sqrt(variance), ops.inf)
