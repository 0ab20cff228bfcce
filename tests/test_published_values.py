"""Values computed in R, and hard cases computed with mpmath, on every backend."""

import json
from collections import defaultdict
from contextlib import nullcontext

import numpy as np
import pytest

import probabstract as pa
from probabstract import bijectors, distributions, ops
from probabstract.runtime.settings import step_by_step


@pytest.fixture(autouse=True)
def on_its_own_operations(backend):
    """Or each framework would hand these calls to NumPy, which would be tested four times."""
    with nullcontext() if backend == "numpy" else step_by_step():
        yield


def numbers(parameters):
    return {name: np.asarray(value, float) for name, value in parameters.items()}


def test_values_from_r(backend, shared):
    groups = defaultdict(list)
    for row in json.loads((shared / "data" / "r_reference.json").read_text()):
        groups[row["distribution"], tuple(row["params"])].append(row)
    wrong = []
    for (family, names), rows in groups.items():
        # One batch and one compilation for each family.
        def evaluate(batches, family=family):
            return {
                method: getattr(getattr(distributions, family)(**parameters), method)(*arguments)
                for method, (parameters, arguments) in batches.items()
            }

        by_method = defaultdict(list)
        for row in rows:
            by_method[row["method"]].append(row)
        batches = {
            method: (
                numbers({name: [row["params"][name] for row in chosen] for name in names}),
                [np.array([row["arg"] for row in chosen], float)] if chosen[0].get("arg") is not None else [],
            )
            for method, chosen in by_method.items()
        }
        for method, found in (pa.jit(evaluate) if backend == "jax" else evaluate)(batches).items():
            pairs = zip(by_method[method], pa.to_numpy(found), strict=True)
            wrong += [(row, value) for row, value in pairs if not np.isclose(value, row["expected"], 1e-7, 1e-12)]
    assert (sum(map(len, groups.values())), wrong) == (3845, [])


def evaluate_case(case):
    def value(**changed):
        if "kl" in case:
            (p, first), (q, second) = case["kl"]
            return pa.kl_divergence(
                getattr(distributions, p)(**numbers(first) | changed), getattr(distributions, q)(**numbers(second))
            )
        cls = (
            getattr(distributions, case["distribution"])
            if "distribution" in case
            else getattr(bijectors, case["bijector"])
        )
        arguments = [np.asarray(case["arg"], float)] if "arg" in case else []
        return getattr(cls(**numbers(case["params"]) | changed), case["method"])(*arguments)

    if "grad" not in case:
        return value()
    start = (case["kl"][0][1] if "kl" in case else case["params"])[case["grad"]]
    return pa.grad(lambda x: value(**{case["grad"]: x}))(start)


def test_hard_cases(backend, shared):
    cases, wrong = json.loads((shared / "data" / "hard_cases.json").read_text()), []
    for case in cases:
        with pa.using(dtype=case["dtype"]):
            found = evaluate_case(case)
        tolerance = {"float32": 1e-4, "float64": 1e-9}[case["dtype"]]
        if ops.dtype_of(found) != case["dtype"] or not np.isclose(float(found), float(case["expected"]), tolerance, 0):
            wrong.append((case["id"], found, case["expected"]))
    assert (len(cases), wrong) == (59, [])
