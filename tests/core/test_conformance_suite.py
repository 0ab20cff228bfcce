"""The suite itself, tried on plugins that are each broken in one way."""

import json
import re

import pytest

import probabstract as pa
from probabstract.parameters import Parameterized
from probabstract.plugin.contract import OPERATIONS
from probabstract_conformance.rows import all_rows

PLUGIN = """
import numpy as np
from probabstract.plugin import BackendSpec, hookimpl
import probabstract_{base} as base

def load():
    backend = base.probabstract_backend().load()
    right = dict(vars(backend))
    {fault}
    return backend

@hookimpl
def probabstract_backend():
    return BackendSpec("faulty", 1, load, base.probabstract_backend().array_modules, (), "")

@hookimpl
def probabstract_fast_paths(backend):
    return {fast_paths} if backend == "faulty" else None

@hookimpl
def probabstract_conformance_rig(backend):
    return base.probabstract_conformance_rig("torch") if backend == "faulty" and "{base}" == "torch" else None
"""
OTHER_BITS = '{"threefry": lambda k0, k1, c0, c1: (c0 * 69069 + k0, c0 * 1664525 + k1)}'


@pytest.fixture
def conformance(run_python, tmp_path):
    def run(*arguments, extent="--quick"):
        result = run_python("-m", "probabstract", "conformance", extent, "--report", "report.json", *arguments)
        report = tmp_path / "report.json"
        return result, json.loads(report.read_text()) if report.exists() else None

    return run


@pytest.mark.parametrize(
    ("base", "fault", "fast_paths", "message"),
    [
        ("numpy", "backend.log1p = lambda x: right['log1p'](x) * (1 + 1e-8)", "{}", "ops.log1p is "),
        ("numpy", "backend.sqrt = lambda x: right['sqrt'](x) * np.ones(1)[0]", "{}", "ops.sqrt has the dtype float64"),
        ("numpy", "backend.cos = lambda x: right['cos'](backend.stop_gradient(x))", "{}", "ops.cos: the gradient in x"),
        ("numpy", "", OTHER_BITS, "threefry is "),
        (
            "torch",
            "backend.atan = lambda x: right['atan'](x) if x.is_cpu else x.new_ones(x.shape, device='cpu')",
            "{}",
            "ops.atan is on the device cpu:0",
        ),
    ],
    ids=["slightly wrong", "lost dtype", "cut gradient", "other bits", "wrong device"],
)
def test_a_fault_is_caught_and_named_first(conformance, install_plugin, base, fault, fast_paths, message):
    pytest.importorskip(base)
    install_plugin("faulty", PLUGIN.format(base=base, fault=fault, fast_paths=fast_paths))
    result, report = conformance("--backend", "faulty", "--exitfirst")
    assert result.returncode == 1
    assert message in report["causes"][0]["message"] and message in result.stdout


BROKEN_LOG = PLUGIN.format(base="numpy", fault="backend.log = lambda x: right['log'](x) * 1.001", fast_paths="{}")


def test_a_broken_operation_is_not_buried_under_what_rests_on_it(conformance, install_plugin):
    install_plugin("faulty", BROKEN_LOG)
    result, report = conformance("--backend", "faulty", "-k", "ops.log or Normal or Laplace", extent="--spread")
    assert [cause["row"] for cause in report["causes"]] == ["ops.log"] and len(report["failures"]) > 20
    assert "/ops.log-" in result.stdout and "Normal" not in result.stdout and len(result.stdout.splitlines()) < 40
    assert sum(area["failed"] for area in report["areas"].values()) == len(report["failures"])


@pytest.mark.parametrize(
    ("more", "stale"),
    [
        ("*/ops.exp-*  # not all of these are run", {}),
        (
            "*/ops.exp-eager-float32\nnowhere",
            {"*/ops.exp-eager-float32": "it no longer fails", "nowhere": "it names no case"},
        ),
    ],
)
def test_known_failures_are_honoured_unless_stale(conformance, install_plugin, tmp_path, more, stale):
    install_plugin("faulty", BROKEN_LOG)
    (tmp_path / "known.txt").write_text(f"# ours\n\nops_elementwise/ops.log-*  # three digits\n{more}", "utf-8-sig")
    result, report = conformance("--backend", "faulty", "--known-failures", "known.txt", "-k", "ops.log- or ops.exp-")
    assert (report["failures"], report["areas"]["ops_elementwise"]["known"], report["stale"]) == ([], 2, stale)
    assert result.returncode == bool(stale) and result.stdout.count("Stale known failure") == len(stale)


def test_a_sound_plugin_passes_and_its_skips_are_explained(conformance, install_plugin):
    install_plugin("faulty", PLUGIN.format(base="numpy", fault="", fast_paths="{}"))
    result, report = conformance("--backend", "faulty")
    assert (result.returncode, report["failures"]) == (0, [])
    assert report["skips"].keys() == {"the backend has no second device", "the backend declares no compiler"}
    assert sum(report["skips"].values()) == sum(area["skipped"] for area in report["areas"].values())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--backend", "absent"], "unknown backend 'absent'"),
        (["--backend", "numpy", "--device", "gpu"], "no device gpu:0"),
        (["--backend", "faulty"], "lacks the operations tan"),
    ],
)
def test_what_is_missing_fails(conformance, install_plugin, arguments, message):
    install_plugin("faulty", PLUGIN.format(base="numpy", fault="del backend.tan", fast_paths="{}"))
    result, _ = conformance(*arguments)
    assert result.returncode != 0 and message in result.stderr


def test_every_public_class_and_operation_has_a_row():
    words = {word for rows in all_rows().values() for row in rows for word in re.findall(r"\w+", row.name)}
    members = [member for module in (pa.distributions, pa.bijectors, pa.kernels) for member in vars(module).values()]
    classes = [cls for cls in members if isinstance(cls, type) and issubclass(cls, Parameterized)]
    bases = {"Distribution", "Bijector", "PositiveSemidefiniteKernel", "Radial"}
    bookkeeping = {"devices", "device_of", "dtype_of", "native_dtype", "to_numpy"}  # every row uses these
    assert {*[cls.__name__ for cls in classes], *OPERATIONS} - bases - bookkeeping - words == set()
