import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

import probabstract as pa
from probabstract import bijectors, constraints, distributions as d, kernels

VERSION_1 = Path(__file__).with_name("format_1.safetensors")
X = np.array([0.5, 1.0, 2.0])


def objects():
    """What the file of format version 1 holds."""
    conditioner = bijectors.Conditioner.autoregressive(3, hidden=(4,), bins=3)
    kernel = kernels.MaternThreeHalves(2.0, 1.5) + kernels.ExpSinSquared(1.0, 1.0, 3.0)
    return {
        "gamma": d.Independent(d.Gamma([2.0, 3.0, 4.0], 1.5, name="rates"), 1),
        "flat": d.ImproperUniform(constraints.Interval(0, np.inf), (), (3,)),
        "flow": bijectors.MaskedAutoregressiveFlow(bijector_fn=conditioner)(d.MultivariateNormalDiag(X, X)),
        "process": d.GaussianProcessRegressionModel(kernel, X, X + 0.1, X, observation_noise_variance=0.1, mean_fn=1.0),
        "chain": d.HiddenMarkovModel(d.Categorical(probs=[1, 1]), d.Categorical(logits=np.eye(2)), d.Normal([0, 2], 1)),
    }


def assert_all_as_built(loaded):
    assert loaded.keys() == objects().keys()
    for name, built in objects().items():
        np.testing.assert_allclose(pa.to_numpy(loaded[name].log_prob(X)), built.log_prob(X), 1e-10)


def test_a_file_of_version_1_opens():
    assert_all_as_built(pa.load(VERSION_1))


def test_what_one_backend_saves_another_loads(backend, tmp_path):
    pa.save({name: one.to(backend=backend) for name, one in objects().items()}, tmp_path / "saved")
    with pa.using(backend="numpy"):
        assert_all_as_built(pa.load(tmp_path / "saved"))


def test_a_trace_comes_back_whole(tmp_path):
    draws = np.arange(12.0).reshape(2, 3, 2)[..., ::-1]
    pa.save(pa.infer.Trace({"a.b": draws}, {"diverging": draws[..., 0] > 8}, {"y": X}), tmp_path / "trace")
    trace = pa.load(tmp_path / "trace")
    assert (trace.by_chain("a.b").tolist(), trace.divergences, trace.observed["y"].tolist()) == (
        draws.tolist(),
        2,
        [0.5, 1, 2],
    )


def test_a_failed_save_leaves_the_old_file(tmp_path):
    pa.save(d.Normal(1, 2), tmp_path / "saved")
    with pytest.raises(TypeError, match=r"mean_fn.*a function"):
        pa.save(d.GaussianProcess(kernels.Constant(1.0), X, mean_fn=np.sin), tmp_path / "saved")
    assert repr(pa.load(tmp_path / "saved")) == "Normal(loc=1, scale=2)" and len(list(tmp_path.iterdir())) == 1


def described(name, **fields):
    return {
        "format": "probabstract",
        "version": "1",
        "object": json.dumps({"object": name, "fields": fields, "literals": []}),
    }


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ({}, "pa.save did not write"),
        ({"format": "probabstract", "version": "2"}, "format version 2.*upgrade"),
        (described("os:system"), "has not defined or imported"),
        (described("families:Normal", loc=0.0, scale=-1.0), "scale must be"),
        (described("families:Normal", loc={"array": "absent"}), "damaged"),
    ],
)
def test_a_foreign_or_faulty_file_is_named(tmp_path, header, message):
    save_file({"x": X}, tmp_path / "other", header)
    with pytest.raises(ValueError, match=f"cannot load .*other.*{message}"):
        pa.load(tmp_path / "other")


def test_a_truncated_file_is_named(tmp_path):
    (tmp_path / "cut").write_bytes(VERSION_1.read_bytes()[:-8])
    with pytest.raises(ValueError, match="truncated"):
        pa.load(tmp_path / "cut")
