"""Large calls of vector families run in blocks of rows, which must not show."""

import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import bijectors as b, distributions as d, ops
from probabstract.parameters import methods
from probabstract_conformance.rows import Instance, all_rows
from probabstract_numpy import rows, threads

COUNT = 1000


@pytest.fixture(autouse=True)
def cuts(monkeypatch):
    """Those that were made, with blocks so small that a thousand rows need several."""
    made, run = [], rows.InRows._in_rows
    methods.forget()
    monkeypatch.setattr(rows, "BLOCK", 512)
    monkeypatch.setattr(threads, "available", lambda: 3)
    monkeypatch.setattr(rows.InRows, "_in_rows", lambda *given: made.append(given[1]) or run(*given))
    yield made
    methods.forget()


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@pytest.mark.parametrize("batch", [(), (1,), (COUNT,), (2, 1), (2, COUNT)])
def test_values_and_gradients(batch, cuts):
    loc, x, factor = normal(*batch, 3), 1 + normal(COUNT, 3), np.tril(2 + np.abs(normal(3, 3)))
    weights = normal(COUNT)
    score = pa.value_and_grad(lambda *p: ops.sum(weights * d.MultivariateNormal(p[0], factor).log_prob(p[1])), (0, 1))
    slopes = weights[:, None] * (x - loc) @ np.linalg.inv(factor @ factor.T)
    total = (weights * stats.multivariate_normal.logpdf(x - loc, cov=factor @ factor.T)).sum()
    for _ in range(3):
        value, (in_loc, in_x) = score(loc, x)
        np.testing.assert_allclose(value, total, 1e-12)
        np.testing.assert_allclose(in_x, -slopes.reshape(-1, COUNT, 3).sum(0), 0, 1e-12)
        np.testing.assert_allclose(in_loc, (slopes if COUNT in batch else slopes.sum(-2)).reshape(loc.shape), 0, 1e-11)
    assert len(cuts) == 3


def test_the_gradients_of_two_results(cuts):
    def loss(scales):
        y, log_det = b.ScaleMatvecDiag(scales).forward_and_log_det(x)
        return ops.sum(y) + 3 * ops.sum(log_det)

    x, scales = normal(COUNT, 3), np.exp(normal(COUNT, 3))
    for _ in range(3):
        np.testing.assert_allclose(pa.grad(loss)(scales), x + 3 / scales)
    assert len(cuts) == 3


@pytest.mark.parametrize("shape", [(29, 3000), (3, 40, 700)])
def test_a_few_wide_rows(shape, cuts):
    logits, x = normal(*shape), np.random.default_rng(0).integers(shape[-1], size=shape[:-1])
    score = pa.value_and_grad(lambda logits: ops.sum(d.Categorical(logits=logits).log_prob(x)))
    is_own = x[..., None] == np.arange(shape[-1])
    for _ in range(3):
        value, slopes = score(logits)
        np.testing.assert_allclose(value, special.log_softmax(logits, -1)[is_own].sum())
        np.testing.assert_allclose(slopes, is_own - special.softmax(logits, -1))
    assert len(cuts) == 3


def test_an_event_as_long_as_the_batch_is_not_cut(cuts):
    x = normal(300)
    estimate = d.MixtureSameFamily(d.Categorical(logits=np.zeros(300)), d.Normal(x, 1.0))
    np.testing.assert_allclose(estimate.prob(x), stats.norm.pdf(x[:, None], x).mean(1))
    np.testing.assert_allclose(d.Categorical(logits=x).log_prob(np.arange(300)), special.log_softmax(x))


def test_an_axis_that_a_determinant_sums_over_is_not_cut(cuts):
    x, scales = normal(2, COUNT, 3), np.exp(normal(COUNT, 3))
    bijector = b.Chain([b.Exp(), b.ScaleMatvecDiag(scales)])
    terms = scales * x + np.log(scales)
    np.testing.assert_allclose(bijector.forward_log_det_jacobian(x, 2), terms.sum((1, 2)))
    assert not cuts
    np.testing.assert_allclose(bijector.forward_log_det_jacobian(x, 1), terms.sum(2), 0, 1e-12)
    assert cuts


def test_blocks_take_their_own_paths_and_an_error_has_the_index_in_the_whole(cuts):
    concentration, x = np.exp(normal(COUNT, 3)), special.softmax(normal(COUNT, 3), 1)
    concentration[500] *= 1e6
    expected = [stats.dirichlet.logpdf(*pair) for pair in zip(x, concentration, strict=True)]
    x[700], expected[700] = -1, -np.inf
    dirichlet = d.Dirichlet(concentration)
    np.testing.assert_allclose(dirichlet.log_prob(x), expected, 1e-7)
    assert cuts
    concentration[900, 1] = -1
    with pytest.raises(ValueError, match=r"at index \(900"):
        dirichlet.log_prob(x)


@pytest.mark.parametrize("method", ["log_prob", "posterior_mode"])
def test_sequences_with_masks_and_lengths(method, cuts):
    generator = np.random.default_rng(0)
    x, lengths = generator.poisson(3.0, (COUNT, 6)), generator.integers(1, 7, COUNT)
    mask, chances = generator.random((COUNT, 6)) < 0.2, generator.dirichlet([1, 1], 3)
    model = d.HiddenMarkovModel(
        d.Categorical(probs=chances[0]), d.Categorical(probs=chances[1:]), d.Poisson([2.0, 4.0])
    )
    whole = getattr(model, method)(x, mask, lengths=lengths)
    parts = [getattr(model, method)(x[i], mask[i], lengths=lengths[i]) for i in np.split(np.arange(COUNT), 10)]
    np.testing.assert_allclose(whole, np.concatenate(parts), 1e-12, 1e-14)
    assert len(cuts) == 1


def test_the_first_call_gives_the_bits_of_later_ones(backend, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK", 2**16)
    loc, x = ops.asarray(normal(3)), ops.asarray(normal(30_000, 3))
    score = pa.value_and_grad(lambda loc: ops.sum(d.Independent(d.Logistic(loc, 2.0), 1).log_prob(x)))
    first, *later = [[pa.to_numpy(one).tolist() for one in score(loc)] for _ in range(4)]
    assert later == [first] * 3


INSTANCES = [
    row.function(**row.arrays()) for table in all_rows().values() for row in table if isinstance(row, Instance)
]
NOT_POINTWISE = [
    one
    for one in INSTANCES
    if isinstance(one, d.Distribution) and one._cost == "elements" and one._is_fusable() and not one._is_pointwise()
]


@pytest.mark.parametrize(
    "family", {type(one): one for one in NOT_POINTWISE}.values(), ids=lambda one: type(one).__name__
)
def test_every_family_scores_a_large_batch_as_its_members(family, monkeypatch):
    monkeypatch.setattr(rows, "BLOCK", 2048)
    x = family.sample(3, seed=0)
    expected, chosen = family.log_prob(x), np.random.default_rng(0).integers(3, size=600)
    np.testing.assert_allclose(family.log_prob(x[chosen]), expected[chosen], 1e-11, 1e-12)
    if family.batch_shape:
        members = np.random.default_rng(1).integers(family.batch_shape[0], size=600)
        np.testing.assert_allclose(
            family[members].log_prob(x[chosen, members]), expected[chosen, members], 1e-11, 1e-12
        )
