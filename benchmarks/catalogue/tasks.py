"""From a subject and a task to a job."""

import math
import re
from functools import partial
from typing import Any

import numpy as np

import probabstract as pa
from benchmarks.catalogue.frameworks import Framework
from benchmarks.catalogue.libraries import Library
from benchmarks.catalogue.subjects import Subject, split
from benchmarks.harness import Call, Job
from probabstract import bijectors, ops
from probabstract.runtime import trees
from probabstract.runtime.arrays import is_array

TASKS = ("log_prob", "gradient", "sample", "cdf", "quantile", "kl", "forward")
OURS = Library()


def _argument(subject: Subject, instance: Any, task: str, count: int) -> Any:
    """What the method is given: for the densities, draws of the distribution itself."""
    generator = np.random.default_rng(1)
    if task == "forward":
        free = generator.normal(size=(count, *[3] * instance.forward_min_event_ndims))
        return bijectors.for_constraint(instance.domain).forward(free)
    if task == "kl":
        return split(subject.members(count, seed=2))[0]
    if task == "quantile":
        return generator.uniform(0.001, 0.999, count)
    return None if task == "sample" else instance.sample(() if instance.batch_shape else count, seed=1).astype(float)


def _middle(leaves: list[np.ndarray]) -> Any:
    """The generators differ, so only the shape and the distribution of the draws can agree."""
    bounded = np.arctan(leaves[0].astype(float))
    return np.array([1, bounded.size / 1e6, *([bounded.mean(), bounded.std()] if bounded.size > 5000 else [])])


def _in_order(leaves: list[np.ndarray]) -> Any:
    """A constant log-determinant may come back unbroadcast."""
    return np.concatenate([np.ravel(x if x.ndim else np.broadcast_to(x, leaves[0].shape[:1])) for x in leaves])


def job(framework: Framework, group: str, only: str, choice: tuple[Subject, str, int, str]) -> Job | None:
    """None if the task does not apply, or no peer has it. Draws always share one set of parameters."""
    subject, task, size, dtype = choice
    name = f"{subject.name} {task}, {size:,} {dtype}"
    is_bijector = isinstance(subject.batch, bijectors.Bijector)
    method = "log_prob" if task == "gradient" else task
    is_wanted = re.search(only, f"{framework.backend} {group} {name}")
    if not is_wanted or is_bijector != (task == "forward") or (task == "gradient" and not framework.gradient):
        return None
    event = (3,) * subject.batch.forward_min_event_ndims if is_bijector else subject.batch.event_shape
    if task in ("cdf", "quantile") and event:
        return None
    count = max(size // math.prod(event), 1)
    peers = [one for one in framework.peers if getattr(one, method) and one.builder(subject, subject.batch)]

    def call(library: Library, instance: Any, argument: Any) -> Call:
        given = split(instance)[0] | {"x": argument}
        given |= {name: given[name].astype(int) for name in library.integers(subject) if is_array(given[name])}
        with pa.using(backend=framework.backend, dtype=dtype):
            parameters = trees.map_leaves(ops.asarray, given)
        argument = parameters.pop("x")
        build, use = library.builder(subject, instance), getattr(library, method)
        if task == "gradient":  # in the parameters that can be fitted
            fixed = {name: parameters.pop(name) for name in list(parameters) if not instance.table[name].trainable}
            function = framework.gradient(lambda parameters, x: use(build({**parameters, **fixed}), x))
        else:
            function = {
                "sample": lambda parameters, seed: use(build(parameters), count, seed),
                "kl": lambda parameters, other: use(build(parameters), build(other)),
            }.get(task, lambda parameters, x: use(build(parameters), x))
        if task == "sample":
            argument = library.seed if framework.seed is None else framework.seed
        return partial(framework.compile(function) if "compiled" in group else function, parameters, argument)

    if not peers or (
        task == "gradient" and not any(subject.batch.table[one].trainable for one in split(subject.batch)[0])
    ):
        return None
    instance = subject.members(None if task == "sample" or "shared" in group else count, seed=0)
    argument = _argument(subject, instance, task, count)
    return Job(
        name,
        {framework.backend: call(OURS, instance, argument)},
        {one.title: call(one, instance, argument) for one in peers},
        _middle if task == "sample" else _in_order,
        tolerance=0.05 if task == "sample" else 1e-3 if dtype == "float32" else 1e-6,
        dtype=dtype,
        group=f"Catalogue, {group}",
        seconds=0.15,
    )
