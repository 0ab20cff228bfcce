import numpy as np
import pytest

import probabstract as pa
from probabstract import distributions, kernels, ops

RNG = np.random.default_rng(0)
X = RNG.normal(size=(7, 3))
RADIAL = [
    kernels.ExponentiatedQuadratic,
    kernels.MaternOneHalf,
    kernels.MaternThreeHalves,
    kernels.MaternFiveHalves,
    kernels.RationalQuadratic,
]
EVERY = [
    *[kind(1.3, 0.8) for kind in RADIAL],
    kernels.ExpSinSquared(1.3, 0.8, 2.0),
    kernels.Cosine(1.3, 2.0),
    kernels.SpectralMixture([0.0, 1.0], [[0.1], [0.4]], [[0.2], [0.1]]),
    kernels.Linear(0.5, 1.3, 0.2),
    kernels.Polynomial(0.5, 1.3, exponent=3),
    kernels.ChangePoint([kernels.Constant(), kernels.MaternOneHalf(), kernels.Linear()], [-1.0, 1.0], [2.0, 3.0]),
    2.0 * kernels.FeatureSelected(kernels.MaternOneHalf(), -1) + 0.5,
    kernels.FeatureScaled(kernels.MaternOneHalf() + kernels.Linear(), 2.0),
    kernels.FeatureTransformed(kernels.MaternOneHalf(), pa.bijectors.Scale(0.5)),
]


@pytest.mark.parametrize("features", [1, 3, 20])
@pytest.mark.parametrize("kernel", EVERY, ids=lambda kernel: type(kernel).__name__)
def test_matrices_are_semidefinite_and_agree_with_pairs(kernel, features):
    x = np.random.default_rng(features).normal(size=(25, features)) / np.sqrt(features)
    x[1] = x[0]
    matrix = kernel.matrix(x)
    assert np.linalg.eigvalsh(matrix).min() > -1e-12 * matrix.max()
    np.testing.assert_allclose(matrix, kernel.apply(x[:, None], x[None]), atol=1e-12)
    np.testing.assert_allclose(np.diag(matrix), kernel.diagonal(x), atol=1e-12)
    gradients = pa.grad(lambda k, x: ops.sum(k.matrix(x)), (0, 1))(kernel, x)
    assert all(np.isfinite(leaf).all() for leaf in pa.runtime.trees.flatten(gradients)[0])


def test_close_points_far_from_the_origin_keep_their_distance():
    x = np.array([[0.0, 0, 0], [4096, 4096, 4096], [4096 + 2**-10, 4096, 4096]], np.float32)
    found = kernels.MaternOneHalf(1, 2**-10).matrix(x)
    assert found.dtype == np.float32 and found[1, 2] == pytest.approx(np.exp(-1), rel=1e-6) and found[1, 1] == 1


def test_the_curvature_at_zero_distance_is_right():
    for kernel, expected in [(kernels.MaternThreeHalves(), -3), (kernels.MaternFiveHalves(), -5 / 3)]:
        assert pa.grad(pa.grad(lambda t, k=kernel: k.apply(t[None], [0.0])))(0.0) == pytest.approx(expected)


def test_features_may_have_any_rank():
    images = RNG.normal(size=(4, 2, 3))
    flat = kernels.MaternFiveHalves().matrix(images.reshape(4, 6))
    np.testing.assert_allclose(kernels.MaternFiveHalves(feature_ndims=2).matrix(images), flat)
    scalars = kernels.MaternFiveHalves(feature_ndims=0).matrix(X[:, 0])
    np.testing.assert_allclose(scalars, kernels.MaternFiveHalves().matrix(X[:, :1]))


def test_batches_of_kernels_and_of_points_broadcast():
    kernel, points = kernels.RationalQuadratic([[1.0], [2.0]], inverse_length_scale=0.5), RNG.normal(size=(3, 5, 4))
    matrices = kernel.matrix(points, points[0, :2])
    assert matrices.shape == (2, 3, 5, 2)
    np.testing.assert_allclose(matrices[1, 2], kernels.RationalQuadratic(2, 2).matrix(points[2], points[0, :2]))


def test_white_noise_belongs_to_an_observation_and_not_to_a_place():
    np.testing.assert_array_equal(kernels.WhiteNoise(2).matrix([1, 1, 3]), 4 * np.eye(3))
    np.testing.assert_array_equal(kernels.WhiteNoise(2).matrix([1, 3], [1]), [[4], [0]])


def test_a_network_feeds_a_kernel_and_gets_gradients():
    weights = RNG.normal(size=(3, 2))

    def total(w):
        network = kernels.FeatureTransformed(kernels.ExponentiatedQuadratic(), lambda x: ops.tanh(ops.matmul(x, w)))
        return ops.sum(network.matrix(X))

    def direct(w):
        return ops.sum(kernels.ExponentiatedQuadratic().matrix(ops.tanh(ops.matmul(X, w))))

    np.testing.assert_allclose(pa.grad(total)(weights), pa.grad(direct)(weights))
    in_tfp_form = kernels.FeatureTransformed(kernels.Linear(), lambda x, feature_ndims, example_ndims: 2 * x)
    np.testing.assert_allclose(in_tfp_form.matrix(X), 4 * X @ X.T)


def test_a_kernel_in_tfps_manner_works_in_a_process():
    class Brownian(kernels.PositiveSemidefiniteKernel):
        def __init__(self, rate):
            self.rate = rate
            super().__init__(1, dtype=None, name="Brownian")

        def _apply(self, x1, x2, example_ndims=0):
            return self.rate * ops.minimum(x1, x2)[..., 0]

    process = distributions.GaussianProcess(Brownian(4.0), [1, 2, 3])
    steps = distributions.Normal(0, 2).log_prob([0.5, 1.0, -2.0])
    assert process.log_prob([0.5, 1.5, -0.5]) == pytest.approx(steps.sum())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.MaternOneHalf(length_scale=-1), "length_scale must be"),
        (lambda: kernels.MaternOneHalf(1, 1, 1), "exactly one"),
        (lambda: kernels.MaternOneHalf().matrix(X, X[0]), "vector is taken as points in one dimension"),
        (lambda: kernels.MaternOneHalf() + kernels.Linear(feature_ndims=2), "same feature_ndims"),
        (lambda: kernels.FeatureScaled(kernels.MaternOneHalf(), [1, 2, 3]).matrix(X[:, 0]), r"scales of shape \(3,\)"),
        (lambda: kernels.FeatureSelected(kernels.MaternOneHalf(), [3]).matrix(X), "columns"),
        (lambda: kernels.ChangePoint([kernels.Linear()] * 2, [0, 1], [1, 1]), "2 kernels need 1 locs"),
        (lambda: kernels.SpectralMixture([0, 0, 0], [[1], [2]], [[1], [2]]), "number of components"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
