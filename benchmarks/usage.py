"""What a single timing hides: inputs of many lengths, and a process that has only just started."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import probabstract as pa
from benchmarks.catalogue.frameworks import FRAMEWORKS
from benchmarks.catalogue.libraries import Library
from benchmarks.catalogue.subjects import subjects
from benchmarks.catalogue.tasks import OURS
from benchmarks.harness import Job

FIRST_CALLS = {
    "numpy": ("SciPy", "from scipy import stats; print(stats.gamma.logpdf(1.0, 2.0))"),
    "torch": ("torch", "import torch; print(torch.distributions.Gamma(2.0, 1.0).log_prob(torch.ones(())).item())"),
    "jax": ("NumPyro", "import numpyro; print(float(numpyro.distributions.Gamma(2.0, 1.0).log_prob(1.0)))"),
    "tfp": ("TFP", "import tensorflow_probability as t; print(float(t.distributions.Gamma(2.0, 1.0).log_prob(1.0)))"),
}
OUR_FIRST_CALL = (
    "import probabstract as pa; pa.configure(backend={!r}); print(float(pa.distributions.Gamma(2, 1).log_prob(1)))"
)


def printed(script: str) -> np.ndarray:
    keeps_bytecode = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}  # pip compiled the peers, and not our working copy
    process = subprocess.run([sys.executable, "-c", script], env=keeps_bytecode, capture_output=True, check=True)
    return np.array(float(process.stdout))


def loop(library: Library, build: Any, parameters: dict[str, Any], series: list[Any]) -> list[Any]:
    return [library.log_prob(build(parameters), x) for x in series]


def jobs() -> Iterator[Job]:
    normal = next(subject for subject in subjects() if subject.name == "Normal")
    one = normal.members(None, seed=0)
    for framework in FRAMEWORKS:
        with pa.using(backend=framework.backend):
            series = [pa.ops.asarray(np.linspace(-2, 2, length)) for length in range(101, 401)]
            parameters = {"loc": pa.ops.asarray(one.loc), "scale": pa.ops.asarray(one.scale)}

        ours, peer = [
            partial(loop, library, library.builder(normal, one), parameters, series)
            for library in (OURS, framework.peers[0])
        ]
        yield Job("Normal log_prob", {framework.backend: ours}, {framework.peers[0].title: peer}, group="300 lengths")
    for backend, (title, script) in FIRST_CALLS.items():
        ours = partial(printed, OUR_FIRST_CALL.format(backend))
        yield Job("Gamma log_prob", {backend: ours}, {title: partial(printed, script)}, group="A new process")
