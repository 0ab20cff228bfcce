import multiprocessing

import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions, ops

NORMAL = distributions.Normal(0, 1)


def test_a_seed_fixes_the_draws_and_the_stream_advances(backend):
    np.testing.assert_array_equal(NORMAL.sample(4, seed=3), NORMAL.sample(4, seed=pa.random.key(np.int64(3))))
    pa.random.set_seed(1)
    first, second = float(NORMAL.sample()), float(NORMAL.sample())
    pa.random.set_seed(1)
    assert float(NORMAL.sample()) == first != second


def test_derived_keys_are_distinct_and_neutral(backend):
    key = pa.random.key(-5)
    keys = [key, *pa.random.split(key, 3), *[pa.random.fold_in(key, data) for data in (0, 1, -1, 2**32, 2**32 + 1)]]
    assert len({repr(one) for one in keys}) == len(keys)
    assert {pa.backend_of(one.words) for one in keys} == {"numpy"}
    assert repr(pa.jit(lambda k, i: pa.random.fold_in(k, i))(key, np.array(1))) == repr(keys[5])


def test_more_draws_extend_fewer():
    gamma = distributions.Gamma(0.5, 1)
    np.testing.assert_array_equal(gamma.sample(1000, seed=0)[:10], gamma.sample(10, seed=0))


def test_many_short_rows_extend_fewer(backend):
    family = distributions.Dirichlet([[0.5, 2.0, 30.0], [1.0, 1.0, 1.0]])
    many, few = [pa.to_numpy(family.sample(count, seed=3)) for count in (20_000, 50)]
    np.testing.assert_allclose(many[:50], few, 1e-10)


@pytest.mark.parametrize("side", ["left", "right"])
def test_many_values_among_a_few_edges(side):
    edges, values = np.array([-np.inf, 0, 1, 1, 2.5]), np.resize([np.nan, -np.inf, -1, 0, 1, 2, 2.5, np.inf], 5000)
    np.testing.assert_array_equal(ops.searchsorted(edges, values, side=side), np.searchsorted(edges, values, side))


def test_jax_keys_seed_any_backend(backend):
    jax = pytest.importorskip("jax")
    for key in (jax.random.key(7), jax.random.PRNGKey(7)):
        draws = NORMAL.sample(3, seed=key)
        assert pa.backend_of(draws) == backend
        np.testing.assert_array_equal(draws, NORMAL.sample(3, seed=7))


def test_the_bits_are_those_of_jax():
    threefry_2x32 = pytest.importorskip("jax.extend.random").threefry_2x32
    words = np.random.default_rng(0).integers(0, 2**32, 102, dtype=np.uint32)
    k0, k1, *_ = signed = words.view(np.int32)
    ours = [pa.random.bits.threefry(k0, k1, c0, c1) for c0, c1 in zip(signed[2:52], signed[52:], strict=True)]
    np.testing.assert_array_equal(np.transpose(ours).ravel().view(np.uint32), threefry_2x32(words[:2], words[2:]))


@pytest.mark.parametrize(
    ("seed", "error"), [(0.5, TypeError), ("one", TypeError), ([1, 2, 3], ValueError), (2**64, ValueError)]
)
def test_a_bad_seed_is_refused(seed, error):
    with pytest.raises(error, match="seed"):
        NORMAL.sample(seed=seed)


def test_forked_workers_get_streams_of_their_own(run_python):
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this platform does not fork")
    script = """
        import os, probabstract as pa
        pa.random.set_seed(0)
        for _ in range(2):
            if os.fork() == 0:
                print(pa.random.as_key(None), flush=True)
                os._exit(0)
            os.wait()
        print(pa.random.as_key(None))
    """
    assert len(set(run_python(script).stdout.splitlines())) == 3


def test_an_unseeded_draw_is_never_frozen(backend):
    draw = pa.jit(lambda x: x + NORMAL.sample())
    if backend == "jax":
        with pytest.raises(RuntimeError, match="frozen"):
            draw(0.0)
    else:
        assert float(draw(0.0)) != float(draw(0.0))
    assert float(pa.grad(lambda x: distributions.Normal(x, 1).sample())(0.0)) == 1


@pytest.mark.parametrize("concentration", [0.05, 3.0])
def test_gamma_draws_have_unbiased_gradients(concentration):
    slope = pa.grad(lambda a: ops.mean(pa.random.gamma(0, a, 100_000)))(concentration)
    assert slope == pytest.approx(1, abs=0.04)
