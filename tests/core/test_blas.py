"""Small linear algebra keeps OpenBLAS on one thread, and leaves its setting as it was."""

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

import probabstract as pa
from probabstract import ops
from probabstract_numpy import blas


@pytest.fixture
def thread_counts():
    pools = ThreadpoolController().select(internal_api="openblas")
    if not pools.lib_controllers:
        pytest.skip("NumPy was built on another BLAS")
    with pools.limit(limits=2):
        yield lambda *_: {pool.num_threads for pool in pools.lib_controllers}


@pytest.mark.parametrize(("size", "inside"), [(8, 1), (500, 2)])
def test_only_small_problems_lose_their_threads(thread_counts, size, inside):
    assert blas.sparing_threads(thread_counts, np.eye(size)) == {inside}
    assert thread_counts() == {2}


def test_an_error_restores_the_threads(thread_counts):
    with pytest.raises(np.linalg.LinAlgError):
        blas.sparing_threads(np.linalg.inv, np.zeros((3, 3)))
    assert thread_counts() == {2}


def test_a_large_product_has_the_slopes_of_its_broadcast_operands():
    generator = np.random.default_rng(0)
    a, b, weights = (generator.normal(size=shape) for shape in [(2, 1, 70, 80), (3, 80, 90), (2, 3, 70, 90)])
    in_a, in_b = pa.grad(lambda a, b: ops.sum(weights * ops.matmul(a, b)), (0, 1))(a, b)
    np.testing.assert_allclose(in_a[:, 0], np.einsum("pqik,qjk->pij", weights, b), atol=1e-11)
    np.testing.assert_allclose(in_b, np.einsum("pqik,pij->qjk", weights, a[:, 0]), atol=1e-11)
