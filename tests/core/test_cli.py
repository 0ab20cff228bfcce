import numpy as np
import pytest

from probabstract.cli import main
from probabstract.cli.compare import disagreement

MODEL = """
import probabstract as pa
from probabstract.plugin import MissingCapabilityError

def main():
    return {"[bold]draws": pa.distributions.Normal(0, 1).sample(5, seed=0)}

def uneven():
    one = pa.ops.ones(())
    return {"same": one, "odd one": one + 1e-6 * (pa.backend_of(one) == "torch")}

def slope():
    if pa.backend_of(pa.ops.ones(())) == "torch":
        raise MissingCapabilityError("torch", "gradients")
    return {"slope": pa.grad(pa.ops.sin)(0.0)}

def fragile():
    one = pa.ops.ones(2)
    return {"total": one.sum()}
"""


@pytest.fixture
def model(tmp_path):
    for framework in ("jax", "torch", "tensorflow"):
        pytest.importorskip(framework)
    (tmp_path / "model.py").write_text(MODEL, encoding="utf-8-sig", newline="\r\n")
    return tmp_path / "model.py"


def test_compare_shows_a_column_for_each_backend(model, capsys):
    assert main(["compare", str(model)]) == 0
    heading, _, first, *rest = capsys.readouterr().out.splitlines()
    assert heading.split() == ["numpy", "jax", "tfp", "torch", "disagreement"]
    assert first.split()[0] == "[bold]draws" and len(set(first.split()[1:5])) == 1
    assert rest[-1] == "4 backends agree."


@pytest.mark.parametrize(
    ("function", "code", "message"),
    [
        ("uneven", 1, "disagree on: odd one."),
        ("fragile", 1, "tfp failed at"),
        ("slope", 0, "torch is left out: the torch backend has no gradients."),
        ("absent", 2, "has no function absent"),
    ],
)
def test_compare_says_what_went_wrong(model, capsys, function, code, message):
    assert main(["compare", f"{model}:{function}"]) == code
    assert message in capsys.readouterr().out


def test_compare_takes_a_tolerance(model):
    assert main(["compare", f"{model}:uneven", "--tolerance", "1e-5"]) == 0


def test_compare_names_a_missing_file(capsys):
    assert main(["compare", "nowhere.py"]) == 2
    assert "no file nowhere.py" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ([np.nan, np.inf], [np.nan, np.inf], 0),
        ([1.0, 2.0], [1.0, np.nan], np.inf),
        ([1.0], [1.0, 1.0], np.inf),
        ([10**12], [10**12 + 1], np.inf),
        ([1e-30], [2e-30], 0.5),
        ([1.0, 1e-17], [1.0, 0.0], 1e-14),
    ],
)
def test_disagreement(a, b, expected):
    assert disagreement(np.array(a), np.array(b)) == pytest.approx(expected, abs=0)


def test_backends_reports_faulty_plugins_beside_those_that_work(run_python, install_plugin):
    install_plugin("crashing", "raise RuntimeError('no luck')")
    install_plugin(
        "outdated",
        """
        from probabstract.plugin import BackendSpec, hookimpl

        @hookimpl
        def probabstract_backend():
            return BackendSpec("outdated", 0, object, ("nothing",), (), "")
        """,
    )
    script = """
        import sys
        sys.modules.update(jax=None, torch=None, tensorflow=None)
        from probabstract.cli import main
        sys.exit(main(["backends"]))
    """
    result = run_python(script, PROBABSTRACT_DTYPE="float32")
    rows = [line.split() for line in result.stdout.splitlines()]
    assert result.returncode == 0 and ["dtype", "float32", "PROBABSTRACT_DTYPE"] in rows
    assert {("numpy", "ready"), ("jax", "unavailable"), ("crashing", "broken")} <= {tuple(row[:2]) for row in rows}
    for explanation in ("no luck", "written for plugin API 0", 'pip install "probabstract[jax]"'):
        assert explanation in result.stdout
