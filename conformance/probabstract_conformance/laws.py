"""What must hold of any distribution, bijector or kernel, whatever its formulas are. These run on NumPy in float64."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import integrate

from probabstract.parameters.constraints import Interval
from probabstract_conformance.checks import DRAW_COUNT, assert_fit

Law = tuple[str, Any, Any, Any]
"""A sentence that is true if the first two arrays are equal to within the third."""
Expectation = Callable[[Callable[[Any], Any]], tuple[Any, Any]]
"""From a function of the values to its expectation, and how far off that may be."""

SIGMAS = 6
SLACK = 1e-4
"""For what is found by quadrature or differences."""
LATTICE_MARGIN = 20_000
STEP = 1e-5


def _same(sentence: str, found: Any, expected: Any, tolerance: float = 1e-8) -> Law:
    return sentence, found, expected, tolerance * (1 + np.abs(expected))


def _by_draws(draws: np.ndarray) -> Expectation:
    def expectation(function: Callable[[Any], Any]) -> tuple[Any, Any]:
        values = function(draws)
        return values.mean(0), SIGMAS * values.std(0) / np.sqrt(len(values)) + 1e-9

    return expectation


def _pieces(distribution: Any, edges: np.ndarray, function: Callable[[Any], Any]) -> np.ndarray:
    """The integral or sum of function × density below the first edge, between each two, and above the last."""
    support = distribution.support

    def weighted(x: np.ndarray) -> np.ndarray:
        density = distribution.prob(x)
        return np.where((density > 0) & np.isfinite(density), function(x) * density, 0)

    if support.is_discrete:
        lattice = np.arange(edges.min() - LATTICE_MARGIN, edges.max() + LATTICE_MARGIN)
        lattice = lattice.reshape(-1, *[1] * (edges.ndim - 1))
        terms = weighted(lattice)
        return np.diff([np.sum(terms * (lattice <= edge), 0) for edge in (-np.inf, *edges, np.inf)], axis=0)

    def with_nodes_last(x: np.ndarray) -> np.ndarray:
        return np.moveaxis(weighted(np.moveaxis(x, -1, 0)), 0, -1) if x.ndim > edges.ndim else weighted(x)

    low, high = (np.broadcast_to(end, edges[:1].shape) for end in (support.low, support.high))
    starts, stops = np.concatenate([low, edges]), np.concatenate([edges, high])
    return integrate.tanhsinh(with_nodes_last, starts, stops, preserve_shape=True, minlevel=6, maxlevel=6).integral


def _of_tails(distribution: Any, edges: np.ndarray, below: np.ndarray) -> Iterator[Law]:
    yield _same("cdf accumulates the density", distribution.cdf(edges), below, SLACK)
    yield _same("survival_function is 1 − cdf", distribution.survival_function(edges), 1 - below, SLACK)
    yield _same("log_cdf is the log of cdf", np.exp(distribution.log_cdf(edges)), distribution.cdf(edges))
    above = distribution.survival_function(edges)
    yield _same("log_survival_function is its log", np.exp(distribution.log_survival_function(edges)), above)
    # Just under a step of a discrete cdf, so that rounding cannot tip the answer to the next value.
    levels = distribution.cdf(edges) * (1 - 1e-9 * distribution.support.is_discrete)
    yield _same("quantile inverts cdf", distribution.quantile(levels), edges, 1e-6)


def _of_moments(distribution: Any, expectation: Expectation) -> Iterator[Law]:
    integrands = {
        "mean": lambda x: x,
        "variance": lambda x: (x - distribution.mean()) ** 2,
        "entropy": lambda x: -distribution.log_prob(x),
    }
    for method, integrand in integrands.items():
        with suppress(NotImplementedError):
            claimed, (expected, slack) = getattr(distribution, method)(), expectation(integrand)
            exists = np.isfinite(claimed)  # no sum can show that a moment does not
            claimed, expected = np.where(exists, [claimed, expected], 0)
            yield f"{method} is that of the distribution", claimed, expected, slack


def has_own_sampler(distribution: Any) -> bool:
    return distribution._defines("_sample") or hasattr(distribution, "_sample_n")


def of_distribution(distribution: Any, points: np.ndarray, neighbour: Any) -> Iterator[Law]:
    """`points` are values in the support, and `neighbour` is the distribution at slightly different parameters."""
    yield "log_prob is finite at the points", np.isfinite(distribution.log_prob(points)), True, 0
    if distribution._defines("_mode"):
        with suppress(NotImplementedError):
            excess = distribution.log_prob(points) - distribution.log_prob(distribution.mode())
            yield "no point is likelier than mode", np.fmax(excess, 0), 0.0, 1e-9
    if not distribution.event_shape and isinstance(distribution.support, Interval) and not distribution.has_atoms:
        edges = np.sort(np.broadcast_to(points, (len(points), *distribution.batch_shape)), 0)
        masses = _pieces(distribution, edges, np.ones_like)
        yield _same("the total probability is 1", masses.sum(0), 1.0, SLACK)
        yield from _of_tails(distribution, edges, masses.cumsum(0)[:-1])

        def by_density(function: Callable[[Any], Any]) -> tuple[Any, Any]:
            parts = _pieces(distribution, edges, function)
            return parts.sum(0), SLACK * np.abs(parts).sum(0)

        yield from _of_moments(distribution, by_density)
        if has_own_sampler(distribution):
            assert_fit(
                f"{type(distribution).__name__}.sample",
                distribution.sample(DRAW_COUNT, seed=1),
                edges,
                masses.cumsum(0)[:-1],
            )
        return
    draws = distribution.sample(DRAW_COUNT, seed=1)
    yield from _of_moments(distribution, _by_draws(draws))
    ratios = np.exp(neighbour.log_prob(draws) - distribution.log_prob(draws))
    # The ratio averages 1 only if no parameter moves the support.
    if ratios.all() and np.isfinite(distribution.log_prob(neighbour.sample(DRAW_COUNT, seed=2))).all():
        mean, slack = _by_draws(ratios)(np.asarray)
        yield "sample and log_prob change alike with the parameters", mean, 1.0, slack


def of_bijector(bijector: Any, x: np.ndarray) -> Iterator[Law]:
    y, log_det = bijector.forward_and_log_det(x)
    yield _same("forward is the value of forward_and_log_det", bijector.forward(x), y)
    yield _same("forward_log_det_jacobian is its log-determinant", bijector.forward_log_det_jacobian(x), log_det)
    yield _same("inverse undoes forward", bijector.inverse(y), x, 1e-6)
    yield _same("the two log-determinants cancel", bijector.inverse_log_det_jacobian(y), -log_det, 1e-6)
    event, image = x.shape[x.ndim - bijector.forward_min_event_ndims :], y.shape[log_det.ndim :]
    yield "forward_event_shape is the shape of y", bijector.forward_event_shape(event) == image, True, 0
    size = np.prod(event, dtype=int)
    if size == np.prod(image):  # between spaces of different sizes, the measure is the bijector's own choice
        step = STEP * np.maximum(np.abs(x), 1e-3)
        moves = [step * unit for unit in np.eye(size).reshape(size, *event)]
        columns = [(bijector.forward(x + move) - bijector.forward(x - move)) / 2 for move in moves]
        stretch = np.linalg.slogdet(np.stack([one.reshape(*log_det.shape, size) for one in columns], -1)).logabsdet
        volume = np.log(step).sum(tuple(range(-len(event), 0)))
        yield _same("the log-determinant is that of forward's Jacobian", log_det, stretch - volume, SLACK)


def of_kernel(kernel: Any, points: np.ndarray) -> Iterator[Law]:
    matrix = kernel.matrix(points)
    yield _same("matrix is symmetric", matrix, matrix.mT)
    yield _same("diagonal is that of matrix", kernel.diagonal(points), np.linalg.diagonal(matrix))
    spectrum = np.linalg.eigvalsh(matrix)
    yield "no eigenvalue of matrix is negative", np.minimum(spectrum, 0), 0.0, 1e-10 * np.abs(spectrum).max()
    if kernel.is_stationary:
        yield _same("a stationary kernel ignores a shift", kernel.matrix(points + 0.7), matrix)


def assert_hold(name: str, laws: Iterator[Law]) -> None:
    """Raise at the first law that is broken, since later ones may rest on it."""
    for sentence, *arrays in laws:
        found, expected, slack = (x.astype(float) for x in np.broadcast_arrays(*arrays))
        wrong = np.argwhere(~((found == expected) | (np.abs(found - expected) <= slack)))
        if len(wrong):
            at = tuple(wrong[0].tolist())
            raise AssertionError(f"{name} breaks the law that {sentence}: {found[at]} at {at}, not {expected[at]}")
