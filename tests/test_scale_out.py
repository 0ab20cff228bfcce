"""On each framework's own engine for several devices or processes. Each needs a process of its own."""

import socket
import textwrap
from importlib.util import find_spec

import pytest


def needs(framework):
    return pytest.mark.skipif(find_spec(framework) is None, reason=f"{framework} is not installed")


@needs("jax")
def test_jax_keeps_the_sharding_and_the_draws(run_python):
    result = run_python("""
        import jax
        import numpy as np
        from jax.sharding import AxisType, NamedSharding, PartitionSpec

        import probabstract as pa
        from probabstract.distributions import Gamma, MultivariateNormalDiag, Normal

        jax.config.update("jax_num_cpu_devices", 4)
        pa.configure(backend="jax")
        rows = np.linspace(1, 3, 24).reshape(8, 3)
        mesh = jax.make_mesh((4,), ("data",), axis_types=(AxisType.Auto,))
        sharded = jax.device_put(rows, NamedSharding(mesh, PartitionSpec("data")))
        calls = {
            "values": lambda x: Gamma(2.0, [1.0, 2.0, 3.0]).log_prob(x),
            "events": lambda x: MultivariateNormalDiag(x, np.ones(3)).log_prob([1.0, 2.0, 3.0]),
            "draws": lambda x: Normal(x, 2.0).sample(seed=0),
            "draws by rejection": lambda x: Gamma(x, 2.0).sample(seed=0),
            "a gradient": pa.jit(pa.grad(lambda x: pa.ops.sum(Normal(0.0, x).log_prob(1.0)))),
        }
        for name, call in calls.items():
            found = call(sharded)
            assert [len(shard.data) for shard in found.addressable_shards] == [2] * 4, (name, found.sharding)
            with pa.using(backend="numpy"):
                np.testing.assert_allclose(found, call(rows), rtol=1e-10, err_msg=name)
        assert Normal(sharded, 2.0).sample(5, seed=0).addressable_shards[0].data.shape == (5, 2, 3)
    """)
    assert result.returncode == 0, result.stderr


TORCH = """
    import torch
    from torch import distributed

    import probabstract as pa

    class Counts(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.log_rate = torch.nn.Linear(1, 1)
            self.shape = pa.TransformedVariable(torch.tensor(2.0), pa.bijectors.Softplus())
            self.raw_shape = self.shape.variable

        def forward(self, x, y):
            return -pa.distributions.Gamma(self.shape, log_rate=self.log_rate(x)).log_prob(y).mean()

    def gradients(wrap, share):
        torch.manual_seed(0)
        model, x = wrap(Counts()), torch.linspace(0.1, 2, 16)[share, None]
        optimizer, found = torch.optim.SGD(model.parameters(), 0.1), []
        for _ in range(3):
            optimizer.zero_grad()
            model(x, x.exp()).backward()
            found.append([weight.grad.clone() for weight in model.parameters()])
            optimizer.step()
        return found

    def work(rank):
        distributed.init_process_group("gloo", store=distributed.FileStore("store", 2), rank=rank, world_size=2)
        together = gradients(torch.nn.parallel.DistributedDataParallel, slice(8 * rank, 8 * rank + 8))
        distributed.destroy_process_group()
        assert len(together[0]) == 3 and all(gradient.any() for gradient in together[0])
        torch.testing.assert_close(together, gradients(lambda model: model, slice(None)))

    if __name__ == "__main__":
        torch.multiprocessing.spawn(work, nprocs=2)
"""


@needs("torch")
def test_torch_trains_in_two_processes_as_in_one(run_python, tmp_path):
    (tmp_path / "train.py").write_text(textwrap.dedent(TORCH))
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    result = run_python("-B", "train.py", GLOO_SOCKET_IFNAME=loopback)
    assert result.returncode == 0, result.stderr


@needs("tensorflow")
def test_tensorflow_trains_on_two_replicas_as_on_one(run_python):
    result = run_python("""
        import numpy as np
        import tensorflow as tf

        import probabstract as pa

        cpu = tf.config.list_physical_devices("CPU")[0]
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
        data = np.linspace(0.1, 2, 16, dtype="float32")

        def gradients(strategy, compiled):
            with strategy.scope():
                shape = pa.TransformedVariable(tf.constant(2.0), pa.bijectors.Softplus())
                log_rate = tf.Variable(0.5)
            model, weights = pa.distributions.Gamma(shape, log_rate=log_rate), [shape.variable, log_rate]

            def step(y):
                with tf.GradientTape() as tape:
                    loss = -tf.reduce_sum(model.log_prob(y)) / len(data)
                return tape.gradient(loss, weights), model.mean()

            batches = tf.data.Dataset.from_tensor_slices(data).batch(len(data)).repeat(3)
            run, found = compiled(lambda y: strategy.run(step, (y,))), []
            for batch in strategy.experimental_distribute_dataset(batches):
                each, means = run(batch)
                found.append([strategy.reduce("sum", gradient, None) for gradient in each])
                for weight, gradient in zip(weights, found[-1]):
                    weight.assign_sub(0.1 * gradient)
            return found, [pa.device_of(mean) for mean in strategy.experimental_local_results(means)]

        alone, _ = gradients(tf.distribute.get_strategy(), lambda function: function)
        assert np.all(alone)
        mirrored = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
        together, devices = gradients(mirrored, lambda function: function)
        assert devices == ["cpu:0", "cpu:1"], devices
        np.testing.assert_allclose(together, alone, rtol=2e-5)
        np.testing.assert_allclose(gradients(mirrored, tf.function)[0], alone, rtol=2e-5)
    """)
    assert result.returncode == 0, result.stderr
