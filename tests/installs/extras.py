"""What each of the extras named on the command line promises, and inference, which needs none."""

import runpy
import sys
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
from job import main

import probabstract as pa
from probabstract import cli, distributions

extras = set(sys.argv[1:])
frameworks = sorted(extras & {"jax", "tfp", "torch"})


def counts(y):
    pa.rv("y", distributions.Poisson(pa.rv("rate", distributions.Gamma(2.0, 1.0))), observed=y)


with warnings.catch_warnings():
    warnings.simplefilter("ignore", pa.infer.SamplingWarning)  # the chains are short
    trace = pa.infer.sample(pa.Model(counts, [3, 5, 4, 6]), draws=200, tune=100, chains=2, seed=0)
assert abs(trace.summary().loc["rate", "mean"] - 20 / 5) < 0.3

for backend in frameworks:  # `compare` passes over a backend that does not load
    with pa.using(backend=backend):
        assert pa.backend_of(main()["draws"]) == backend
if "tfp" in extras:
    assert isinstance(pa.from_native(pa.to_native(distributions.Normal(0, 1), "tfp")), distributions.Normal)
if "keras" in extras and frameworks:
    with pa.using(backend=frameworks[0]):
        assert pa.layers.IndependentNormal(1)(np.ones((3, 2), "float32")).batch_shape == (3,)
elif "keras" in extras:
    try:
        import_module("probabstract.layers")
    except ImportError as error:
        assert "and a framework" in str(error)
    else:
        raise AssertionError("the layers loaded with no framework")
if "plot" in extras:
    pa.plot.trace(trace)[0, 0].figure.savefig("trace.png")
    assert trace.to_arviz()["posterior"]["rate"].shape == (2, 200)
    assert "rate" in pa.Model(counts, [3]).to_graphviz().source
if "examples" in extras:
    assert runpy.run_path(str(Path(__file__).parents[2] / "examples" / "regimes.py"))["main"]()
if "conformance" in extras:
    assert cli.main(["conformance", "--backend", "numpy", "--quick"]) == 0
print(f"Python {sys.version.split()[0]}, NumPy {np.__version__}, extras {sorted(extras)}: passed")
