import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import probabstract as pa
from probabstract import distributions
from probabstract.runtime import sources

SHOW = "from probabstract.runtime import settings; print(*settings.current())"


def dtype_in_use():
    return distributions.Normal(0, 1).mean().dtype.name


def test_each_source_overrides_those_below_it(run_python, tmp_path):
    assert run_python(SHOW).stdout.split() == ["numpy", "cpu:0", "None"]
    (tmp_path / "probabstract.toml").write_text('backend = "jax"\ndtype = "float64"')
    script = f"""
        import probabstract as pa
        {SHOW}
        pa.configure(backend="numpy", dtype="float64")
        {SHOW}
        with pa.using(dtype="float32"):
            {SHOW}
        pa.configure(dtype=None)
        {SHOW}
    """
    assert run_python(script, PROBABSTRACT_DTYPE="float32").stdout.splitlines() == [
        "jax cpu:0 float32",
        "numpy cpu:0 float64",
        "numpy cpu:0 float32",
        "numpy cpu:0 float32",
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("probabstract.toml", b'backend = "torch"\ndevice = "gpu:1"'),
        ("probabstract.toml", b'\xef\xbb\xbfBackend = "PyTorch"\r\nDEVICE = " CUDA:1"\r\n'),
        ("probabstract.toml", b'[tool.probabstract]\nbackend = "torch"\ndevice = "gpu:1"'),
        ("pyproject.toml", b'[project]\nname = "x"\n[tool.probabstract]\nbackend = "torch"\ndevice = "gpu:1"'),
    ],
)
def test_the_nearest_file_is_read_as_people_save_it(tmp_path, monkeypatch, name, content):
    inner = tmp_path / "project" / "inner"
    inner.mkdir(parents=True)
    (tmp_path / "probabstract.toml").write_text('backend = "jax"')
    (inner / "pyproject.toml").write_text('[project]\nname = "says nothing of us"')
    (inner.parent / name).write_bytes(content)
    monkeypatch.chdir(inner)
    source = str(inner.parent / name)
    assert sources.from_nearest_file() == {"backend": ("torch", source), "device": ("gpu:1", source)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'bakend = "jax"', "unknown setting 'bakend'. Did you mean 'backend'"),
        (b"backend = jax", "not valid UTF-8 TOML"),
        ('backend = "jax"'.encode("utf-16"), "not valid UTF-8 TOML"),
        (b'backend = "jax"\nBackend = "torch"', "backend is set twice"),
        (b"dtype = 32", "dtype must be float32 or float64"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, monkeypatch, content, message):
    (tmp_path / "probabstract.toml").write_bytes(content)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=f"probabstract.toml.*{message}"):
        sources.from_nearest_file()


def test_a_misspelt_variable_is_an_error(monkeypatch):
    monkeypatch.setenv("PROBABSTRACT_DATA_FOLDER", "somebody else's")
    assert sources.from_environment() == {}
    monkeypatch.setenv("PROBABSTRACT_BACKND", "jax")
    with pytest.raises(ValueError, match=r"PROBABSTRACT_BACKND.*Did you mean 'backend'"):
        sources.from_environment()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"backend": "pytorh"}, "unknown backend 'pytorh'. Did you mean 'pytorch'"),
        ({"dtpye": "float32"}, "Did you mean 'dtype'"),
        ({"dtype": "float16"}, "float32 or float64"),
        ({"device": "gpu 1"}, "Devices are spelt"),
        ({"device": "cuda"}, "numpy backend has no device gpu:0"),
    ],
)
def test_a_bad_setting_is_refused_and_changes_nothing(setting, message):
    with pytest.raises(ValueError, match=message):
        pa.configure(**setting)
    with pytest.raises(ValueError, match=message), pa.using(**setting):
        pass
    assert dtype_in_use() == "float64"


def test_an_uninstalled_backend_says_what_to_install(run_python):
    result = run_python(
        "import sys; sys.modules['torch'] = None; import probabstract as pa; pa.configure(backend='torch')"
    )
    assert 'Run: pip install "probabstract[torch]"' in result.stderr.splitlines()[-1]


def test_threads_keep_their_own_settings():
    both_inside = threading.Barrier(2)

    def work(dtype):
        with pa.using(dtype=dtype):
            both_inside.wait()
            seen = dtype_in_use()
            both_inside.wait()
        return seen

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, ["float32", "float64"])) == ["float32", "float64"]


def test_tasks_keep_their_own_settings():
    async def work(dtype):
        with pa.using(dtype=dtype):
            await asyncio.sleep(0)
            return dtype_in_use()

    async def both():
        return await asyncio.gather(work("float32"), work("float64"))

    assert asyncio.run(both()) == ["float32", "float64"]
    assert dtype_in_use() == "float64"


def test_importing_loads_nothing_heavy(run_python):
    loaded = set(
        run_python(
            "import sys, probabstract as pa; pa.distributions, pa.infer, pa.plot; print(*sys.modules)"
        ).stdout.split()
    )
    assert "probabstract.distributions" in loaded
    assert not loaded & {"jax", "torch", "tensorflow", "numba", "autograd", "scipy", "matplotlib", "keras", "rich"}


def test_only_selecting_jax_outside_a_trace_turns_on_its_float64(run_python):
    pytest.importorskip("jax")
    script = """
        import jax, probabstract as pa
        normal = pa.distributions.Normal(0, 1)
        show = lambda x: print(x.dtype, jax.config.jax_enable_x64)
        show(normal.log_prob(jax.numpy.arange(2)))
        with pa.using(backend="jax", dtype="float32"):
            show(normal.mean())
        def selecting(x):
            with pa.using(backend="jax"):
                return normal.mean() + x
        show(jax.jit(selecting)(1.0))
        with pa.using(backend="jax"):
            show(normal.mean())
    """
    assert run_python(script).stdout.splitlines() == ["float32 False"] * 3 + ["float64 True"]
