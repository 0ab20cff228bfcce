"""The built wheel and the example plugin, installed by pip and used from an empty folder."""

import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "probabstract", *ROOT.glob("backends/probabstract_*"), *ROOT.glob("conformance/probabstract_*")]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder that holds both. Their dependencies stay those of this environment."""
    pytest.importorskip("hatchling")
    pytest.importorskip("array_api_strict")
    folder = tmp_path_factory.mktemp("site")
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--no-compile", "--quiet"]
    projects = [ROOT, ROOT / "examples" / "strict_backend"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, "--target", folder, *projects], check=True)
    return folder


@pytest.fixture
def run(run_python, site):
    return partial(run_python, PYTHONPATH=str(site))


def test_the_wheel_has_every_file_and_no_generic_name(site):
    for package in PACKAGES:
        files = [path.relative_to(package) for path in package.rglob("*.*") if "__pycache__" not in path.parts]
        assert Path("py.typed") in files
        assert [path for path in files if not (site / package.name / path).exists()] == []
    assert {path.name for path in site.iterdir() if not path.name.startswith("probabstract")} <= {"bin"}


def test_using_it_prints_nothing_and_imports_no_framework(run, site):
    script = f"""
        import sys
        import probabstract as pa

        assert pa.__file__.startswith({str(site)!r})
        gamma = pa.distributions.Gamma(0.5, 2.0)
        gamma.log_prob([-1.0, 0.0, float("nan")]), gamma.quantile(1e-300), gamma.sample(3, seed=0)
        pa.infer.fit(gamma, [0.5, 1.0, 4.0])
        assert not {{"jax", "torch", "tensorflow", "array_api_strict", "matplotlib"}} & set(sys.modules)
    """
    result = run(script, PYTHONWARNINGS="default")
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


USER_CODE = """\
import probabstract as pa
from probabstract import bijectors, distributions, kernels, ops

normal = distributions.Normal(0.0, scale=ops.exp(1.0))
shape: tuple[int, ...] = normal.batch_shape
pa.jit(normal.log_prob), pa.infer.sample, bijectors.Exp(), kernels.MaternOneHalf(1.0, 2.0)
distributions.Normal(0.0, sigma=1.0)
normal.log_density(0.0)
number: int = pa.backend_of(0.0)
"""


def test_a_strict_type_checker_in_another_project_finds_just_the_mistakes(run, tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "user.py").write_text(USER_CODE)
    # Other libraries are not what is tested, and reading them takes long.
    others = ",".join(f"{name}.*" for name in ("numpy", "keras", "matplotlib", "xarray", "arviz_base", "arviz_stats"))
    skipped = "follow_imports = skip\nfollow_imports_for_stubs = True"
    (tmp_path / "mypy.ini").write_text(f"[mypy]\nstrict = True\n[mypy-{others}]\n{skipped}\n")
    errors = [line for line in run("-m", "mypy", "user.py").stdout.splitlines() if "error:" in line]
    assert [(line.split(":")[1], line.split()[-1]) for line in errors] == [
        ("7", "[call-arg]"),
        ("8", "[attr-defined]"),
        ("9", "[assignment]"),
    ]


@pytest.mark.parametrize("extent", [["--quick"], ["--spread", "--shard", "1/3"]], ids=["quick", "spread"])
def test_the_example_plugin_conforms(run, extent):
    result = run("-m", "probabstract", "conformance", "--backend", "strict", *extent)
    assert result.returncode == 0, result.stdout


def test_the_example_plugin_runs_the_demo_but_for_its_gradients(run):
    script = f"""
        import sys
        from probabstract.cli import main

        sys.modules.update(jax=None, torch=None, tensorflow=None)  # as if they were not installed
        sys.exit(main(["compare", {str(ROOT / "examples" / "demo.py")!r}]))
    """
    result = run(script)
    assert result.returncode == 0 and "2 backends agree" in result.stdout
    assert ["slope" in line for line in result.stdout.splitlines() if "has no gradients" in line] == [True, True]
