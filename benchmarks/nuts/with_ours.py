from typing import Any

import numpy as np

import probabstract as pa
from benchmarks.nuts.shared import Draws, Size, example


def prepare(backend: str) -> None:
    pa.configure(backend=backend)
    pa.jit(pa.grad(pa.ops.exp))(0.0)
    pa.infer.Trace({"x": np.eye(8)}).problems()


def sample(posterior: dict[str, Any], size: Size, backend: str) -> Draws:
    trace = pa.infer.sample(example["model_of"](posterior), size.draws, tune=size.draws, chains=size.chains, seed=0)
    return {name: trace.by_chain(name) for name in trace}
