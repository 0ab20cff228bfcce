import pytest


@pytest.fixture(params=["host", "sequential", "parallel"])
def parallel(request):
    """The models' option of that name, with NumPy's host loops switched off where it is set."""
    if request.param != "host":
        request.getfixturevalue("without_fast_paths")
    return {"host": None, "sequential": False, "parallel": True}[request.param]
