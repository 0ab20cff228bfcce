"""Run by `test_layers.py`, once for each of Keras's backends."""

import runpy
from pathlib import Path

import keras
import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import distributions, layers, ops

RNG = np.random.default_rng(0)
X = RNG.normal(size=(64, 1)).astype("float32")
Y = (2 * X[:, 0] + 1 + 0.5 * RNG.normal(size=64)).astype("float32")
numpy = pa.to_numpy


@pytest.fixture(autouse=True)
def seeded():
    keras.utils.set_random_seed(0)


def line(head=None, **options):
    inputs = keras.Input((1,))
    head = head or layers.DistributionLambda(lambda t: distributions.Normal(t[:, 0], ops.softplus(t[:, 1])))
    model = layers.Model(inputs, head(keras.layers.Dense(2, kernel_regularizer=keras.regularizers.L2(0.1))(inputs)))
    model.compile(keras.optimizers.Adam(0.1), **{"loss": lambda y, d: -d.log_prob(y), **options})
    return model


def test_variable_layers():
    initializer = layers.BlockwiseInitializer(
        ["zeros", keras.initializers.Constant(np.log(np.expm1(1.0)))], sizes=[1, 1]
    )
    values = layers.VariableLayer(shape=(3, 2), initializer=initializer)(np.zeros((10, 4)))
    np.testing.assert_allclose(numpy(values), [[0, 0.541325]] * 3, atol=1e-6)


def test_a_normal_that_ignores_its_input_is_fitted():
    x = numpy(5 * distributions.Beta(2.0, 5).sample(4000, seed=0) + 2)
    inputs = keras.Input((1,))
    weights = layers.VariableLayer(shape=(2), initializer="ones")(inputs)
    model = layers.Model(
        inputs, layers.DistributionLambda(lambda t: distributions.Normal(t[0], ops.softplus(t[1])))(weights)
    )
    assert numpy(model([0.3]).stddev()) == pytest.approx(1.3132616)
    model.compile(keras.optimizers.Adam(0.1), lambda y, d: -d.log_prob(y))
    model.fit(np.zeros(40 * len(x)), np.tile(x, 40), batch_size=1000, verbose=0)  # an epoch costs more than a step
    np.testing.assert_allclose(model.get_weights(), [[3.42, 0.20]], atol=0.05)
    assert len(np.unique(model.predict(np.zeros(40), batch_size=20, verbose=0))) == 40


def test_calls_give_distributions_and_predict_gives_fresh_draws():
    inputs = keras.Input((2,))
    model = layers.Model(inputs, layers.DistributionLambda(lambda t: distributions.Normal(t[:, 0], t[:, 1]))(inputs))
    for distribution in (model(np.array([[1.0, 2], [10, 4]])), model.layers[1](np.array([[1.0, 2], [10, 4]]))):
        assert isinstance(distribution, distributions.Normal) and numpy(distribution.parameters["scale"]).tolist() == [
            2,
            4,
        ]
    draws = model.predict(np.array([[0, 1]] * 40_000 + [[10, 3]] * 50_000), batch_size=10_000, verbose=0)
    assert draws.shape == (90_000,) and not np.allclose(draws[:10_000], draws[10_000:20_000])
    np.testing.assert_allclose(
        [draws[:40_000].mean(), draws[40_000:].mean(), draws[40_000:].std()], [0, 10, 3], atol=0.06
    )


def test_the_loss_has_weights_and_regularisers_and_lines_up_its_targets():
    model, weights = line(), RNG.uniform(size=64).astype("float32")
    terms = -stats.norm(*[numpy(model(X[:, 0]).parameters[name]) for name in ("loc", "scale")]).logpdf(Y)
    expected = np.mean(terms * weights) + 0.1 * np.sum(model.get_weights()[0] ** 2)
    for targets in (Y, Y[:, None]):
        model.compile(loss=layers.negative_log_likelihood)
        assert model.evaluate(X, targets, sample_weight=weights, batch_size=24, verbose=0) == pytest.approx(
            expected, 1e-4
        )
    model.compile(loss=layers.negative_log_likelihood)
    with pytest.raises((ValueError, RuntimeError), match="the targets have the shape"):
        model.evaluate(X, np.zeros((64, 2)), verbose=0)


def test_typed_numbers_are_computed_in_the_dtype_of_keras():
    layer = layers.DistributionLambda(lambda t: distributions.Normal(t[:, 0], t[:, 1]))
    for given in ([[1, 2]], [[1.0, 2.0]], np.array([[1, 2]])):
        np.testing.assert_array_equal(numpy(layer(given).variance()), np.float32([4]), strict=True)
    model = line()
    np.testing.assert_array_equal(numpy(model(0.5).mean()), numpy(model(np.array([[0.5]])).mean()), strict=True)


def test_fitting_with_metrics_and_validation():
    model = line(layers.IndependentNormal(1, distributions.Distribution.mean), metrics=["mae"])
    model.set_weights([np.zeros((1, 2)), np.array([0.0, 2.0])])  # a tiny first scale would stall Adam
    x, y = np.tile(X, (8, 1)), np.tile(Y, 8)
    history = model.fit(x, y, batch_size=32, epochs=3, validation_data=(X[:32], Y[:32]), verbose=0).history
    assert history["val_mae"][-1] == pytest.approx(np.abs(numpy(model(X[:32]).mean())[:, 0] - Y[:32]).mean(), 1e-4)
    assert history["val_mae"][-1] < 0.55 and history["loss"][-1] < history["loss"][0]


@pytest.mark.parametrize("at_once", [1, 2])
def test_data_of_unknown_length_gets_one_step_for_each_batch(at_once):
    model, twin = line(steps_per_execution=at_once), line(run_eagerly=True)
    twin.set_weights(model.get_weights())
    batches = [(X[start : start + 24], Y[start : start + 24]) for start in range(0, 64, 24)]
    for _ in range(2):
        model.fit((batch for batch in batches), shuffle=False, verbose=0)
        for batch in batches:
            twin.train_on_batch(*batch)
    assert numpy(model.optimizer.iterations.value) == 6
    np.testing.assert_allclose(model.get_weights()[0], twin.get_weights()[0], 1e-4)


@pytest.mark.skipif(keras.backend.backend() != "tensorflow", reason="only there do batches have graphs by their shapes")
@pytest.mark.parametrize("at_once", [1, 3])
def test_batches_of_other_sizes_keep_their_turns(at_once):
    import tensorflow as tf

    model, twin = line(steps_per_execution=at_once), line(run_eagerly=True)
    twin.set_weights(model.get_weights())
    batches = tf.data.Dataset.from_tensor_slices((X[:40], Y[:40])).batch(12).repeat()
    model.fit(batches, epochs=2, steps_per_epoch=6, shuffle=False, verbose=0)
    for batch in batches.take(12):
        twin.train_on_batch(*batch)
    assert numpy(model.optimizer.iterations.value) == 12
    np.testing.assert_allclose(model.get_weights()[0], twin.get_weights()[0], 1e-4)


def test_several_outputs_with_heads_of_every_kind():
    inputs = keras.Input((1,))
    heads = {
        "count": (layers.IndependentPoisson(), 1),
        "flag": (layers.IndependentBernoulli(2), 2),
        "mixed": (layers.MixtureNormal(3), layers.MixtureNormal.params_size(3)),
        "pair": (layers.MultivariateNormalTriL(2), layers.MultivariateNormalTriL.params_size(2)),
    }
    outputs = {name: head(keras.layers.Dense(size)(inputs)) for name, (head, size) in heads.items()}
    model = layers.Model(inputs, {**outputs, "plain": keras.layers.Dense(1)(inputs)})
    losses = {**dict.fromkeys(heads, layers.negative_log_likelihood), "plain": "mse"}
    model.compile(loss=losses, loss_weights={**dict.fromkeys(losses, 1.0), "pair": 2.0})
    targets = {"count": np.ones(64), "flag": np.ones((64, 2)), "mixed": Y, "pair": np.ones((64, 2)), "plain": Y}
    given = model(X)
    expected = {f"{name}_loss": -numpy(given[name].log_prob(targets[name])).mean() for name in heads}
    expected["plain_loss"] = np.mean((numpy(given["plain"])[:, 0] - Y) ** 2)
    expected["loss"] = sum(expected.values()) + expected["pair_loss"]
    assert model.evaluate(X, targets, batch_size=64, verbose=0, return_dict=True) == pytest.approx(expected, 1e-4)


def test_a_loss_of_keras_gets_the_tensor():
    head = layers.IndependentNormal((), distributions.Distribution.mean)
    model, weights = line(head, loss="mse"), RNG.uniform(size=64).astype("float32")
    expected = np.mean(weights * (numpy(model(X).mean()) - Y) ** 2) + 0.1 * np.sum(model.get_weights()[0] ** 2)
    assert model.evaluate(X, Y, sample_weight=weights, batch_size=64, verbose=0) == pytest.approx(expected, 1e-4)


def test_padding_is_left_out_of_the_loss():
    hidden = [keras.layers.Embedding(3, 1, mask_zero=True), layers.IndependentPoisson()]
    model, x = layers.Sequential([keras.Input((4,), dtype="int32"), *hidden]), np.array([[1, 2, 0, 0]])
    model.compile(loss=layers.negative_log_likelihood)
    expected = -stats.poisson(np.exp(model.get_weights()[0][1:, 0])).logpmf([1, 4]).mean()
    assert model.evaluate(x, np.array([[1, 4, -1, -1]]), verbose=0) == pytest.approx(expected, 1e-4)


def test_a_subclass_with_its_own_call():
    class TwoStages(layers.Model):
        def __init__(self):
            super().__init__()
            self.first = layers.DistributionLambda(lambda t: distributions.Normal(t, 9.0), lambda d: 2 * d.mean())
            self.second = layers.Sequential([layers.DistributionLambda(lambda t: distributions.Normal(t[:, 0], 1.0))])

        def call(self, x):
            return self.second(self.first(x))

    assert isinstance(line(), layers.Model)
    model = TwoStages()
    model.compile(loss=layers.negative_log_likelihood)
    expected = -stats.norm(2 * X[:, 0]).logpdf(Y).mean()
    assert model.evaluate(X, Y, batch_size=64, verbose=0) == pytest.approx(expected, 1e-4)


@pytest.mark.skipif(keras.backend.backend() == "torch", reason="Keras needs torch_xla for it")
def test_an_exported_model_gives_fresh_draws(tmp_path):
    tensorflow = pytest.importorskip("tensorflow")
    signature = [keras.InputSpec("float32", X.shape)] if keras.backend.backend() == "jax" else None
    line().export(tmp_path, verbose=False, input_signature=signature)
    served = tensorflow.saved_model.load(tmp_path)
    assert len(np.unique([served.serve(X), served.serve(X)])) == 128


def test_a_variational_autoencoder_trains_and_reloads(tmp_path):
    prior = distributions.Independent(distributions.Normal([0.0, 0.0], 1.0), 1)
    regularizer = layers.KLDivergenceRegularizer(prior, use_exact_kl=True, weight=0.5)
    encoder = layers.Sequential(
        [keras.Input((1,)), keras.layers.Dense(4), layers.IndependentNormal(2, activity_regularizer=regularizer)]
    )
    decoder = layers.Sequential(
        [keras.Input((2,)), layers.DenseVariational(2, kl_weight=0.0), layers.IndependentNormal(1)]
    )
    inputs = keras.Input((1,))
    model = layers.Model(inputs, decoder(encoder(inputs)))
    model.compile("adam", lambda y, d: -d.log_prob(y))  # this one lambda loads without trust
    assert isinstance(model(X), distributions.Independent)
    total = sum(numpy(term) for term in model.losses)
    assert total == pytest.approx(0.5 * numpy(encoder(X).kl_divergence(prior)).mean(), 1e-4)
    before = encoder.get_weights()[0]
    model.fit(X, X, verbose=0)
    assert not np.allclose(before, encoder.get_weights()[0])
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(numpy(loaded.layers[1](X).mean()), numpy(encoder(X).mean()))
    assert np.isfinite(loaded.evaluate(X, X, verbose=0))


def test_a_lambda_reloads_only_when_trusted_and_its_draws_go_on(tmp_path):
    model = line(loss=lambda y, d: ops.negative(d.log_prob(y)))
    model.predict(X, verbose=0)
    model.save(tmp_path / "model.keras")
    with pytest.raises((ValueError, TypeError), match="safe_mode"):
        keras.saving.load_model(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras", safe_mode=False)
    np.testing.assert_allclose(loaded.predict(X, verbose=0), model.predict(X, verbose=0), 1e-5)


def test_the_heteroscedastic_network_fits_the_motorcycle_data(shared, tmp_path):
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "uncertain_network.py"))
    found = example["main"](shared / "data" / "mcycle.csv", tmp_path)
    assert found["weights"] == 152 and found["one normal"] == pytest.approx(-1.415, abs=0.01)
    assert found["network"] > found["one normal"] + 0.8
