import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest

import probabstract as pa
from probabstract.cli import main

EXAMPLES = Path(__file__).parents[1] / "examples"
matplotlib.use("Agg")


def results_of(example, folder):
    results = runpy.run_path(str(EXAMPLES / example))["main"](folder)
    return {name: pa.to_numpy(value) for name, value in results.items()}


def test_the_tour_of_distributions(backend, tmp_path):
    found = results_of("tour_of_distributions.py", tmp_path)
    assert found["ten heads from the dealer"] == pytest.approx(0.0150908, abs=5e-8)
    assert found["ten heads from a fair coin"] == pytest.approx(0.0009765625, rel=1e-12)
    assert found["share of tails"] == pytest.approx(0.35, abs=0.002)
    np.testing.assert_allclose(found["entropy"], [1.4189385] * 5, atol=5e-8)
    np.testing.assert_allclose(found["KL from the first"], [0, 2, 8, 18, 32])
    np.testing.assert_allclose(found["cross entropy from the first"], found["entropy"] + [0, 2, 8, 18, 32])
    np.testing.assert_allclose(found["5% and 95% quantiles"], [-1.6448536, 1.6448536])
    np.testing.assert_allclose(found["covariance"], [[2, 1], [1, 1]])
    assert found["error of the posterior mean"] < 0.06
    assert len(list(tmp_path.glob("*.png"))) == 6


def test_the_tour_of_bijectors(backend, tmp_path):
    found = results_of("tour_of_bijectors.py", tmp_path)
    np.testing.assert_allclose(found.pop("log densities at the crosses"), [-2.56134, -65.5613], rtol=2e-6)
    assert len(found) == 5 and max(found.values()) < 1e-12
    assert len(list(tmp_path.glob("*.png"))) == 4


def test_the_demo_agrees_on_four_backends(capsys):
    for framework in ("jax", "torch", "tensorflow"):
        pytest.importorskip(framework)
    assert main(["compare", str(EXAMPLES / "demo.py")]) == 0
    assert "4 backends agree" in capsys.readouterr().out
