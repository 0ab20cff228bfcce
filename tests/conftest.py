import os
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

import probabstract as pa
from probabstract.ops import routines
from probabstract.parameters import methods
from probabstract.plugin.discovery import load

FRAMEWORKS = {"numpy": "numpy", "jax": "jax", "torch": "torch", "tfp": "tensorflow"}


@pytest.fixture(params=FRAMEWORKS)
def backend(request):
    """Each backend in turn, selected for the length of the test."""
    if find_spec(FRAMEWORKS[request.param]) is None:
        pytest.skip(f"{FRAMEWORKS[request.param]} is not installed")
    with pa.using(backend=request.param):
        yield request.param


@pytest.fixture
def without_fast_paths(monkeypatch):
    """NumPy on the core's portable routines alone."""
    monkeypatch.setattr(load("numpy"), "fast_paths", {})
    monkeypatch.setattr(methods, "_familiar", {})
    monkeypatch.setattr(methods, "_methods", {})
    routines._bind.cache_clear()
    yield
    routines._bind.cache_clear()


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and published results, which is not part of the project."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder


@pytest.fixture
def run_python(tmp_path):
    """Runs a script, or `-m` arguments, in a new process in an empty folder, with further environment variables."""

    def run(*arguments, **environment):
        arguments = ("-c", textwrap.dedent(arguments[0])) if len(arguments) == 1 else arguments
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("PROBABSTRACT_")}
        inherited["PYTHONPATH"] = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, env=inherited | environment, capture_output=True, text=True)

    return run


@pytest.fixture
def install_plugin(tmp_path):
    """Puts a plugin where `run_python` finds it as it would any outsider's: through an entry point."""

    def install(name, source):
        (tmp_path / f"plugin_{name}.py").write_text(textwrap.dedent(source))
        metadata = tmp_path / f"plugin_{name}-1.dist-info"
        metadata.mkdir()
        (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: plugin_{name}\nVersion: 1\n")
        (metadata / "entry_points.txt").write_text(f"[probabstract]\n{name} = plugin_{name}\n")

    return install
