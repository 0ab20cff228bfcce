import pytest

from probabstract.ops import routines
from probabstract.plugin.discovery import load


@pytest.fixture(params=["host", "sequential", "parallel"])
def parallel(request, monkeypatch):
    """The models' option of that name, with NumPy's host loops switched off where it is set."""
    if request.param != "host":
        monkeypatch.setattr(load("numpy"), "fast_paths", {})
    routines._bind.cache_clear()
    yield {"host": None, "sequential": False, "parallel": True}[request.param]
    routines._bind.cache_clear()
