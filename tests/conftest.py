from importlib.util import find_spec
from pathlib import Path

import pytest

import probabstract as pa

FRAMEWORKS = {"numpy": "numpy", "jax": "jax", "torch": "torch", "tfp": "tensorflow"}


@pytest.fixture(params=FRAMEWORKS)
def backend(request):
    """Each backend in turn, selected for the length of the test."""
    if find_spec(FRAMEWORKS[request.param]) is None:
        pytest.skip(f"{FRAMEWORKS[request.param]} is not installed")
    with pa.using(backend=request.param):
        yield request.param


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and published results, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder
