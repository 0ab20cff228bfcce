"""Rows for an object that has no oracle: the NumPy backend stands in for one, once the laws have been seen to hold."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

import cloudpickle
import numpy as np

from probabstract import bijectors, distributions, kernels, ops, random
from probabstract.ops import Array
from probabstract.optimize.coordinates import Coordinates, described
from probabstract.runtime.placement import host
from probabstract_conformance import laws
from probabstract_conformance.builders import LEVELS, TAILS
from probabstract_conformance.laws import Law
from probabstract_conformance.rows import Instance, Row, Tolerance, weights

POINT_COUNT = 12
NUDGE = 0.02
STATISTICS = ("mean", "variance", "stddev", "covariance", "entropy")


class Subject(ABC):
    """An object, as a function of one vector that moves its trainable parameters within their constraints."""

    def __init__(self, instance: Any, at: Any) -> None:
        self.instance, self.name = instance.to(backend="numpy", dtype="float64"), type(instance).__name__
        self.points = self.lined_up(np.asarray(self.default_points() if at is None else at, float))
        self.coordinates = Coordinates(self.instance, list(described(self.instance)), host())
        # Differences move each input in proportion to itself, so the object as it was given is at a vector of ones.
        self.ones = np.ones_like(self.coordinates.start)

    def lined_up(self, points: np.ndarray) -> np.ndarray:
        """The points, with room for the batch after their first axis."""
        missing = 1 + len(self.instance.batch_shape) + self.event_ndims() - points.ndim
        return np.expand_dims(points, tuple(range(1, 1 + missing)))

    def first_event(self) -> np.ndarray:
        return self.points[(0,) * (self.points.ndim - self.event_ndims())]

    def moved(self, parameters: Array) -> Any:
        return self.coordinates.layout.tree(ops.add(parameters, self.coordinates.start - 1), self.coordinates.parts)

    def row(self, call: Callable[[Any, Array], Any], tolerance: Tolerance, varied: list[str]) -> Row:
        def function(parameters: Array, x: Array) -> Any:
            return call(self.moved(parameters), x)

        inputs = {"parameters": self.ones, "x": self.points}
        return Row(self.name, function, inputs, function, gradients=varied, tolerance=tolerance)

    def rows(self, tolerance: Tolerance) -> list[Row]:
        options: dict[str, Any] = {"dtypes": ["float64"], "compiles": False, "pickler": cloudpickle}
        return [
            self.row(self.results, tolerance, ["parameters"] if self.ones.size else []),
            Instance(self.name, self.moved, {"parameters": self.ones}, self.probe, tolerance=tolerance, **options),
        ]

    @abstractmethod
    def event_ndims(self) -> int: ...

    @abstractmethod
    def default_points(self) -> Any: ...

    @abstractmethod
    def laws(self) -> Iterator[Law]: ...

    @abstractmethod
    def results(self, instance: Any, x: Array) -> dict[str, Array]:
        """What every backend must agree on, with its gradients."""

    @abstractmethod
    def probe(self, instance: Any) -> Array:
        """Some result whose last axes are the batch."""


class DistributionSubject(Subject):
    def event_ndims(self) -> int:
        return len(self.instance.event_shape)

    def default_points(self) -> Any:
        return self.instance.sample(POINT_COUNT, seed=0)

    def laws(self) -> Iterator[Law]:
        neighbour = self.moved(1 + NUDGE * weights(self.ones.shape, 0))
        return laws.of_distribution(self.instance, self.points, neighbour)

    def _own(self, instance: Any, calls: dict[str, tuple[Array, ...]]) -> dict[str, Array]:
        """The results of its own formulas. The numerical ones that it inherits have rows in the tables."""
        results = {}
        for method, arguments in calls.items():
            if self.instance._defines(f"_{method}"):
                with suppress(NotImplementedError):
                    results[method] = getattr(instance, method)(*arguments)
        return results

    def results(self, instance: Any, x: Array) -> dict[str, Array]:
        levels = np.reshape(LEVELS, (-1, *[1] * len(instance.batch_shape)))
        tails = {} if instance.event_shape else {**dict.fromkeys(TAILS, (x,)), "quantile": (levels,)}
        return {"log_prob": instance.log_prob(x), **self._own(instance, {**tails, **dict.fromkeys(STATISTICS, ())})}

    def rows(self, tolerance: Tolerance) -> list[Row]:
        # Without gradients, since those of a rejection sampler are not the differences of its draws.
        draws = self.row(lambda instance, _: {"sample": instance.sample(POINT_COUNT, seed=0)}, tolerance, [])
        return super().rows(tolerance) + [draws] * laws.has_own_sampler(self.instance)

    def probe(self, instance: Any) -> Array:
        return instance.log_prob(self.first_event())


class BijectorSubject(Subject):
    def event_ndims(self) -> int:
        return self.instance.forward_min_event_ndims

    def default_points(self) -> Any:
        domain = self.instance.domain
        if self.event_ndims() or domain is None:
            raise ValueError(f"{self.name} needs at=, with some of its inputs along the first axis")
        return bijectors.for_constraint(domain).forward(random.normal(0, (POINT_COUNT, *self.instance.batch_shape)))

    def laws(self) -> Iterator[Law]:
        return laws.of_bijector(self.instance, self.points)

    def results(self, instance: Any, x: Array) -> dict[str, Array]:
        y, log_det = instance.forward_and_log_det(x)
        back, inverse_log_det = instance.inverse_and_log_det(y)
        return {"forward": y, "its log-determinant": log_det, "inverse": back, "the inverse's": inverse_log_det}

    def probe(self, instance: Any) -> Array:
        return instance.forward_log_det_jacobian(self.first_event())


class KernelSubject(Subject):
    def event_ndims(self) -> int:
        return self.instance.feature_ndims

    def lined_up(self, points: np.ndarray) -> np.ndarray:
        return points

    def default_points(self) -> Any:
        return random.normal(0, (POINT_COUNT, *[2] * self.event_ndims()))

    def laws(self) -> Iterator[Law]:
        return laws.of_kernel(self.instance, self.points)

    def results(self, instance: Any, x: Array) -> dict[str, Array]:
        return {"matrix": instance.matrix(x), "diagonal": instance.diagonal(x)}

    def probe(self, instance: Any) -> Array:
        return instance.matrix(self.points)[..., 0, 1]


def subject_of(instance: Any, at: Any) -> Subject:
    if isinstance(instance, distributions.Distribution):
        return DistributionSubject(instance, at)
    if isinstance(instance, bijectors.Bijector):
        return BijectorSubject(instance, at)
    if isinstance(instance, kernels.PositiveSemidefiniteKernel):
        return KernelSubject(instance, at)
    raise TypeError(f"check takes an instance of a distribution, bijector or kernel, got {instance!r:.80}")
