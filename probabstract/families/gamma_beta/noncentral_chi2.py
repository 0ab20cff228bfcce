import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from probabstract import ops, random, special
from probabstract.families import numerical
from probabstract.families.distribution import Distribution
from probabstract.families.gamma_beta.gamma import Gamma
from probabstract.families.gamma_beta.of_gamma import is_negligible, log_gamma_tail
from probabstract.families.numerical import both_tails, leading
from probabstract.families.numerical.searches import repeat_until
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key
from probabstract.special.gamma_series import gamma_mass_by_series
from probabstract.special.short_cuts import UNDERFLOW, absolute, of_log_tail, short_cut
from probabstract.special.vectorised import is_long_in_cpu_code

TERMS_FOR_RATES, MOST_TERMS = [(24, 2.0), (36, 5.0), (64, 16.0)], 128
"""So many counts hold all but 1e-17 of a Poisson distribution below that rate."""
MOST_SETTLING = 1000


def _log_mixture(rate: Array, centre: Array, log_component: Callable[[Array], Array]) -> Array:
    """log Σⱼ Poisson(j; rate)·component(j), for terms that peak near j = `centre`.

    The terms form a smooth bell about √centre wide, so a wide one may be sampled at a stride with no loss.
    """
    below, above = (28, 36) if ops.finfo(rate).bits == 64 else (20, 28)
    centre = ops.stop_gradient(centre)
    stride = ops.round(ops.pow(2.0, ops.floor(ops.log2(ops.maximum(ops.sqrt(centre) / 2, 1)))))
    counts = stride * (ops.maximum(ops.floor(centre / stride) - below, 0) + leading(range(below + above), centre))
    # At a rate of 0, the slope in the rate comes from the term at j = 1, which must then not vanish altogether.
    rate = rate + ops.where(rate == 0, ops.finfo(rate).smallest_normal * 1e8, 0)
    return ops.logsumexp(special.log_poisson_term(counts, rate) + log_component(counts), 0) + ops.log(stride)


class NoncentralChi2(Distribution):
    """The sum of the squares of `df` normals of unit variance, whose squared means add up to `noncentrality`.

    It is also a χ² variable with df + 2J degrees of freedom, for a Poisson count J of rate noncentrality/2.
    """

    df: Array = parameter(constraints.positive)
    noncentrality: Array = parameter(constraints.nonnegative)

    def _support(self) -> Constraint:
        return constraints.nonnegative

    def _given(self, count: Array) -> Gamma:
        return Gamma(self.df / 2 + count, 0.5)

    def _likeliest_count(self, x: Array) -> Array:
        """The j with j·(j + df/2) = noncentrality·x/4."""
        root = ops.abs(ops.sqrt(self.noncentrality) * ops.sqrt(x))  # either may be -0.0
        return root / 2 * ops.exp(-ops.asinh(self.df / (2 * root)))

    def _draw_parts(self, key: Key, shape: Shape) -> tuple[Array, Array, Array]:
        """A count j, a factor and a square, such that a draw is χ²(df + 2j)·factor + square.

        Where its slopes are tame, the square is that of one normal with all the noncentrality. Elsewhere j is J, and a
        factor of 1 gives the draw an unbiased slope in the noncentrality, though J has none.
        """
        (first, second), is_apart = random.split(key), (self.df > 1.5) & (self.noncentrality > 0.5)
        square = ops.square(random.normal(first, shape) + ops.sqrt(ops.where(is_apart, self.noncentrality, 1)))
        if ops.surely(is_apart):
            return -0.5, 1.0, square
        shift = ops.where(is_apart, 0, self.noncentrality)
        fixed = ops.stop_gradient(shift)
        count = random.poisson(second, fixed / 2, shape)
        factor = 1 + (shift - fixed) / ops.stop_gradient(self.df + 2 * count)
        return ops.where(is_apart, -0.5, count), factor, ops.where(is_apart, square, 0)

    def _sample(self, key: Key, shape: Shape) -> Array:
        first, second = random.split(key)
        count, factor, square = self._draw_parts(first, shape)
        return self._given(count)._draw(second, shape) * factor + square

    def _sample_and_log_prob(self, key: Key, shape: Shape) -> tuple[Array, Array]:
        first, second = random.split(key)
        count, factor, square = self._draw_parts(first, shape)
        central, log_prob = self._given(count)._draw_and_score(second, shape)
        x = central * factor + square
        is_tiny = is_negligible(x * (1 + self.noncentrality / self.df)) & (square == 0)  # only J = 0 leads there
        at_zero_count = log_prob + (self.df / 2 - 1) * ops.log(factor) - self.noncentrality / 2
        return x, ops.where(is_tiny, at_zero_count, self._log_prob(ops.where(is_tiny, 1, x)))

    def _log_prob(self, x: Array) -> Array:
        return _log_density(self, x)

    def _is_lower(self, x: Array) -> Array:
        """Whether the lower tail is the one to compute, and the upper its complement."""
        return (x < self._mean()) & ((self._mean() > 1) | (self.df * ops.log(x) < -1))

    def _log_tails(self, x: Array) -> tuple[Array, Array]:
        return both_tails(_log_near_tail(self, x), self._is_lower(x))

    def _quantile(self, p: Array) -> Array:
        return _quantile(self, p)

    def _mean(self) -> Array:
        return self.df + self.noncentrality

    def _variance(self) -> Array:
        return 2 * self.df + 4 * self.noncentrality


def _log_density_by_bessel(of: NoncentralChi2, x: Array) -> tuple[Array, Array]:
    order, root, centre = of.df / 2 - 1, ops.sqrt(x), ops.sqrt(of.noncentrality)
    power, bessel = order * ops.log(root / centre), special.log_bessel_ive(order, root * centre)
    # A small df is rounded away in the order, and two slopes cancel at a small noncentrality.
    lost = 1 / of.df + ops.abs(order) / of.noncentrality
    size = 4 * (ops.abs(power) + ops.abs(bessel)) + ops.abs(x - of.noncentrality) + lost
    return power + bessel - ops.square(root - centre) / 2 - math.log(2), size


def _log_density_until_settled(of: NoncentralChi2, x: Array) -> tuple[Array, Array]:
    """The mixture, term by term from J = 0."""
    a, z, rate = of.df / 2, x / 2, of.noncentrality / 2

    def advance(state: Sequence[Array]) -> list[Array]:
        j, term, total = state
        term = term * (rate * z / ((j + 1) * (a + j)))
        return [j + 1, term, total + term]

    start = ops.broadcast_arrays(0.0, 1.0, ops.ones_like(x))
    count, _, total = repeat_until(lambda s: ~(s[1] > ops.finfo(x).eps / 16 * s[2]), advance, start, MOST_SETTLING)
    log_first, log_factor = special.log_poisson_term(a, z), ops.log(total * a / x)
    size = count + rate + ops.abs(log_first) + ops.abs(log_factor) + UNDERFLOW / x
    return log_first - rate + log_factor, ops.where(count < MOST_SETTLING, size, math.nan)


@short_cut(_log_density_until_settled, absolute, iterates=True)
@short_cut(_log_density_by_bessel, absolute, compiled=True)
def _log_density(of: NoncentralChi2, x: Array) -> Array:
    return _log_mixture(of.noncentrality / 2, of._likeliest_count(x), lambda j: of._given(j).log_prob(x))


def _add_term(a: Array, z: Array, rate: Array, sums: Sequence[Array], j: Array) -> list[Array]:
    """From J = j − 1 to j, a `step` of mass zᵃ⁺ʲ⁻¹·e⁻ᶻ/Γ(a + j) passes from the lower tail to the upper."""
    lower, upper, chances, chance, step, beyond = sums
    chances = chances + chance
    lower, upper, beyond = lower + step * chances, upper + chance * beyond, beyond + step
    return [lower, upper, chances, chance * (rate * (1 / j)), step * (z / (a + j)), beyond]


def _log_near_tail_by_recurrence(of: NoncentralChi2, x: Array) -> tuple[Array, Array]:
    a, z, rate = of.df / 2, x / 2, of.noncentrality / 2
    count = next((count for count, most in TERMS_FOR_RATES if ops.surely(rate < most)), MOST_TERMS)
    log_first = special.log_poisson_term(a, z)

    add_term = partial(_add_term, a, z, rate)
    start = [0.0, 0.0, 0.0, ops.exp(-rate), ops.exp(log_first), special.gammaincc(a, z)]
    if is_long_in_cpu_code(log_first):  # written out, the terms would take minutes to compile inside a search
        start = list(ops.broadcast_arrays(*start))
        sums, _ = ops.scan(lambda sums, j: (add_term(sums, j), None), start, ops.arange(1.0, count + 1))
    else:
        sums = reduce(add_term, range(1, count + 1), start)
    lower, upper, _, chance, _, _ = sums
    rest, is_lower = special.gammainc(a + count, z), of._is_lower(x)
    near = ops.where(is_lower, lower + rest, upper)
    left_out = ops.where(rate < count / 2, 2 * chance, 1) * ops.where(is_lower, rest, 1)
    underflow = UNDERFLOW / ops.minimum(ops.exp(log_first), near)
    return ops.log(near), count + ops.abs(log_first) + left_out / near / ops.finfo(x).eps + underflow


def _tail_until_settled(of: NoncentralChi2, x: Array, is_upper: Array) -> tuple[Array, Array, Array]:
    """The same recurrence, for as long as each element needs it, with the log density too."""
    a, z, rate, eps = of.df / 2, x / 2, of.noncentrality / 2, ops.finfo(x).eps

    def is_going(state: Sequence[Array]) -> Array:
        j, _, lower, upper, _, chance, step, _ = state
        is_early = ops.where(is_upper, rate, z - a) > 0.9 * j
        return is_early | (ops.where(is_upper, chance, step) > eps / 16 * ops.where(is_upper, upper, lower))

    def advance(state: Sequence[Array]) -> list[Array]:
        j, density, *sums = state
        return [j + 1, density + sums[3] * sums[4] * (a + (j - 1)), *_add_term(a, z, rate, sums, j)]

    log_first = special.log_poisson_term(a, z)
    beyond = gamma_mass_by_series(a, ops.where(is_upper, z, 0), upper=True, eps=eps)
    start = list(ops.broadcast_arrays(1.0, 0.0, 0.0, 0.0, 0.0, ops.exp(-rate), ops.exp(log_first), beyond))
    j, density, lower, upper, *_ = repeat_until(lambda state: ~is_going(state), advance, start, MOST_SETTLING)
    near = ops.where(is_upper, upper, lower)
    size = j + ops.abs(log_first) + UNDERFLOW / ops.minimum(near, ops.minimum(start[5], start[6]))
    return ops.log(near), ops.where(j < MOST_SETTLING, size, math.nan), ops.log(density / x)


@short_cut(lambda of, x: _tail_until_settled(of, x, ~of._is_lower(x))[:2], of_log_tail, iterates=True)
@short_cut(_log_near_tail_by_recurrence, of_log_tail, compiled=True)
def _log_near_tail(of: NoncentralChi2, x: Array) -> Array:
    rate, likeliest = of.noncentrality / 2, of._likeliest_count(x)

    def tail(upper: bool) -> Callable[..., Array]:
        centre = (ops.maximum if upper else ops.minimum)(likeliest, rate)
        return lambda a, rate, x: _log_mixture(
            rate, centre, lambda j: log_gamma_tail(a + j, x / 2, ops.log(x) - math.log(2), upper=upper)
        )

    return ops.branch(of._is_lower(x), tail(upper=False), tail(upper=True), of.df / 2, rate, x)


def _rough_quantile(of: NoncentralChi2, p: Array) -> Array:
    spread = of._variance() / ops.square(3 * of._mean())  # the cube root is nearly normal, with this variance
    root = 1 - spread + ops.sqrt(spread) * special.ndtri(p)
    return of._mean() * (root * root * root)


def _plain_quantile(of: NoncentralChi2, p: Array) -> tuple[Array, Array]:
    return numerical.by_newton(_tail_until_settled, of, p, ops.maximum(_rough_quantile(of, p), 1e-3 * of._mean()))


@short_cut(_plain_quantile, iterates=True)
def _quantile(of: NoncentralChi2, p: Array) -> Array:
    return numerical.quantile(of, p, _rough_quantile(of, p))
