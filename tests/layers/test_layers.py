"""Keras has one backend for each process, so its checks run in processes of their own."""

from pathlib import Path

import numpy as np
import pytest

CHECKS = Path(__file__).with_name("keras_checks.py")
FRAMEWORKS = ("tensorflow", "jax", "torch")


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_the_layers(run_python, framework):
    pytest.importorskip(framework)
    result = run_python("-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", CHECKS, KERAS_BACKEND=framework)
    assert result.returncode == 0, result.stdout


def test_keras_follows_our_setting_and_a_model_moves_between_frameworks(run_python, tmp_path):
    script = """
        import os, numpy as np, probabstract as pa
        layers = pa.layers
        import keras
        if os.path.exists("model.keras"):
            model = keras.saving.load_model("model.keras")
        else:
            model = layers.Sequential([keras.Input((1,)), keras.layers.Dense(2), layers.IndependentNormal(seed=3)])
            model.save("model.keras")
        print(keras.backend.backend(), *model.predict(np.ones((3, 1)), verbose=0))
    """
    outputs = [
        run_python(script, PROBABSTRACT_BACKEND=name, KERAS_HOME=str(tmp_path)).stdout.split()
        for name in ("torch", "jax")
    ]
    assert [output[0] for output in outputs] == ["torch", "jax"]
    np.testing.assert_allclose(*[np.array(output[1:], float) for output in outputs], atol=1e-4)
