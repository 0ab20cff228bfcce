import numpy as np
import pandas as pd
import pytest

import probabstract as pa
from probabstract import distributions, ops

Normal = distributions.Normal
SINGLE = np.ones(2, np.float32)


@pytest.mark.parametrize(
    ("loc", "value", "dtype"),
    [
        (0, 1, "float64"),
        ([0.0, 1.0], SINGLE, "float32"),
        (SINGLE, np.float64(0.5), "float32"),
        (SINGLE, [1, 2], "float32"),
        (SINGLE, np.ones(2), "float64"),
        (SINGLE.astype("float16"), 0.5, "float32"),
        (pd.Series(SINGLE), pd.Series([1, 2]), "float32"),
    ],
)
def test_neutral_data_goes_where_the_settings_say(backend, loc, value, dtype):
    result = Normal(loc, 1).log_prob(value)
    assert (pa.backend_of(result), pa.device_of(result), ops.dtype_of(result)) == (backend, "cpu:0", dtype)


@pytest.fixture(params=["jax", "torch", "tfp"])
def tensor(request):
    """Makes tensors of one framework, while the settings stay at their defaults."""
    pytest.importorskip({"tfp": "tensorflow"}.get(request.param, request.param))

    def make(value, dtype):
        with pa.using(backend=request.param):
            return ops.asarray(value, dtype=dtype)

    make.backend = request.param
    return make


@pytest.mark.parametrize(
    ("loc", "value", "dtype"),
    [
        ("float32", None, "float32"),
        ("float32", "float64", "float64"),
        ("float16", None, "float32"),
        ("int32", None, "float64"),
    ],
)
def test_native_tensors_decide(tensor, loc, value, dtype):
    result = Normal(tensor([0, 1], loc), np.ones(2)).log_prob(tensor(1, value) if value else np.ones(2))
    assert (pa.backend_of(result), ops.dtype_of(result)) == (tensor.backend, dtype)
    np.testing.assert_allclose(pa.to_numpy(result), [-1.4189385, -0.9189385], rtol=1e-6)


def test_a_neutral_object_decides_anew_at_each_call(tensor):
    normal = Normal([0.0, 1.0], 1)
    assert pa.backend_of(normal.sample(seed=0, like=tensor(0, "float32"))) == tensor.backend
    assert pa.backend_of(normal.mean()) == pa.backend_of(normal[0].mean()) == "numpy"


def test_to_moves_and_keeps_what_it_is_not_told(tensor):
    moved = Normal(0, 1).to(backend=tensor.backend, dtype="float32")
    assert (pa.backend_of(moved.loc), ops.dtype_of(moved.mean())) == (tensor.backend, "float32")
    assert pa.backend_of(moved.to(dtype="float64").mean()) == tensor.backend
    assert moved.to(backend="numpy").mean().dtype == np.float32
    assert ops.dtype_of(Normal(0, 1).to(like=moved.loc).mean()) == "float32"


def test_a_list_of_tensors_is_stacked(tensor):
    mean = Normal([tensor(1, "float32"), 2.0], 1).mean()
    assert (pa.backend_of(mean), pa.to_numpy(mean).tolist()) == (tensor.backend, [1, 2])


def test_mixed_frameworks_and_devices_are_named():
    torch, jnp = pytest.importorskip("torch"), pytest.importorskip("jax.numpy")
    with pytest.raises(TypeError, match="torch and jax"):
        Normal(torch.zeros(1), 1).log_prob(jnp.zeros(1))
    with pytest.raises(ValueError, match="cpu:0 and meta:0"):
        Normal(torch.zeros(1), torch.ones(1, device="meta"))


def test_awkward_numpy_arrays_convert(backend):
    backwards, read_only = np.arange(3.0)[::-1], np.broadcast_to(1.0, 3)
    masked = np.ma.array([1.0, 2.0, 3.0], mask=[False, True, False])
    np.testing.assert_array_equal(pa.to_numpy(ops.add(ops.add(backwards, read_only), masked)), [4, np.nan, 4])
    with pytest.raises(TypeError, match="expected real numbers"):
        ops.exp(np.array([1j]))


@pytest.mark.parametrize(("index", "message"), [(-1, "pandas codes a missing group"), (3, "outside the range 0 to 2")])
def test_take_refuses_an_index_out_of_range(backend, index, message):
    with pytest.raises(IndexError, match=message):
        ops.take([1.0, 2.0, 3.0], ops.asarray([0, index]))


@pytest.mark.parametrize("backend", ["jax", "tfp"], indirect=True)
def test_an_unseen_index_out_of_range_takes_nan(backend):
    taken = pa.jit(ops.take)([1.0, 2.0, 3.0], np.array([0, -1, 3]))
    np.testing.assert_array_equal(pa.to_numpy(taken), [1, np.nan, np.nan])


def test_cholesky_names_a_matrix_that_is_not_positive_definite(backend):
    with pytest.raises(ValueError, match=r"batch index \(1,\) is not positive definite"):
        ops.cholesky([[[1, 0], [0, 1]], [[1, 2], [2, 1]]])
