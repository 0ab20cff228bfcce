"""Compiled loops must give the very bits of the recordings that they replace, and never leave their arrays."""

import math
from contextlib import nullcontext

import mpmath
import numpy as np
import pytest
from scipy import special, stats

import probabstract as pa
from probabstract import distributions as d, ops
from probabstract.parameters import methods
from probabstract.runtime import trees
from probabstract_conformance.rows import Instance, all_rows
from probabstract_numpy import fusing, long_arrays, programs, threads
from probabstract_numpy.compiler import groups, operations
from probabstract_numpy.compiler.loops import FixedLoop, Loop
from probabstract_numpy.compiler.operands import Operand
from probabstract_numpy.compiler.recipes import Entry, Instruction, Recipe
from probabstract_numpy.kernels import Kernel
from probabstract_numpy.long_arrays import LONG
from probabstract_numpy.recording import as_one_step

INSTANCES = [row.function(**row.arrays()) for rows in all_rows().values() for row in rows if isinstance(row, Instance)]
FAMILIES = {
    type(one).__name__: one
    for one in INSTANCES
    if isinstance(one, d.Distribution) and one._cost == "elements" and one._is_built_in() and len(one.batch_shape) == 1
}
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, 2.5, -7.0, 1e-310, 1e-40, 1e30, -1e300, np.inf, -np.inf, np.nan]


@pytest.fixture
def both_ways(monkeypatch):
    """A call's arrays from its recordings, and then from their loops, of which there must be some."""

    def results(call):
        methods.forget()
        monkeypatch.setattr(programs, "suppress", lambda _: nullcontext())
        monkeypatch.setattr(programs, "REPAYS_COMPILING", math.inf)
        plain = [call() for _ in range(3)][-1]
        monkeypatch.setattr(programs, "REPAYS_COMPILING", 0)
        call()
        ran = []
        for kind in (Loop, FixedLoop):
            monkeypatch.setattr(kind, "__call__", lambda *given, run=kind.__call__: ran.append(given) or run(*given))
        compiled = call()
        assert ran
        return trees.flatten(plain)[0], trees.flatten(compiled)[0]

    return results


def assert_same_bits(expected, found):
    for a, b in zip(expected, found, strict=True):
        assert (type(a), a.dtype, a.shape) == (type(b), b.dtype, b.shape)
        np.testing.assert_array_equal(a, b)


@pytest.mark.parametrize("position, name", list(enumerate(FAMILIES)))
def test_every_family_gives_the_same_bits_compiled(position, name, both_ways):
    batch, count = FAMILIES[name], (5, 37, 37, LONG + 3)[position % 4]
    count = count if batch._is_pointwise() else min(count, 37)
    family = batch[np.random.default_rng(position).integers(batch.batch_shape[0], size=count) if position % 3 else 0]

    def call():
        x = family.sample(() if family.batch_shape else count, seed=1)
        return x, family.log_prob(x)

    with pa.using(dtype="float32" if position % 5 < 2 else "float64"):
        assert_same_bits(*both_ways(call))


@pytest.mark.parametrize("count", [3, LONG + 1])
def test_gradients_give_the_same_bits_compiled(count, both_ways):
    a, b, x = np.random.default_rng(0).uniform(0.2, 30, (3, count))
    slopes = pa.value_and_grad(lambda p: ops.sum(d.Gamma(*p).log_prob(x) + d.Laplace(p[0], 2.0).cdf(x)))
    assert_same_bits(*both_ways(lambda: slopes((a, b))))


def test_a_compiled_call_takes_any_layout_and_still_checks_its_parameters(both_ways):
    loc, scale, x = np.random.default_rng(0).uniform(1, 2, (3, 60, 50))
    layouts = [(loc, scale, x), (loc.T, scale.T, x.T), (loc[0], scale[:, :1], x), (loc[::2], 2.0, x[::-2])]
    layouts += [(loc[:1, :1], scale[0], x[0]), (loc.astype(">f8"), scale, x.astype(int)), (loc[:0], scale[:0], 1.0)]
    assert_same_bits(*both_ways(lambda: [d.Gumbel(loc, scale).log_prob(x) for loc, scale, x in layouts]))
    gumbel = d.Gumbel(loc, scale)
    for position in [(0, 0), (31, 7), (59, 49)]:
        scale[position] = 0
        with pytest.raises(ValueError, match="scale must be"):
            gumbel.log_prob(x)
        scale[position] = 1


def test_a_kernel_rounds_alike_behind_a_product(both_ways):
    shifted = as_one_step(Kernel(lambda x: x + 0.1, "float64"), pointwise=True)
    function, x = fusing.fuse(lambda x: shifted(x * 1.3), elementwise=True), np.linspace(0, 1, 100)
    assert_same_bits(*both_ways(lambda: function(x)))


def recipe_of(function, *arrays):
    instruction = Instruction(operations.operation_for(function, arrays), tuple(map(Entry, range(len(arrays)))))
    return Recipe(tuple([Operand(x.dtype, (None,)) for x in arrays]), (instruction,), ((Entry(len(arrays)), 0),))


def compiled_alone(function, *arrays):
    return Loop(recipe_of(function, *arrays), range(1, LONG))(*arrays)[0]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "bool"])
def test_each_operation_agrees_with_numpy_at_the_edges(dtype):
    with np.errstate(all="ignore"):
        edges = np.array(EDGES if "float" in dtype else [0, 1, -1, 5, 31, 32, 2**31 - 1, -(2**31)]).astype(dtype)
        a, b = [x.ravel() for x in np.meshgrid(*[np.tile(edges, 2)] * 2)]
        ufuncs = [one for one, kind in operations._EXACT if isinstance(one, np.ufunc) and kind == a.dtype.kind]
        for ufunc in ufuncs + [np.arcsin, np.arccos] * ("float" in dtype):
            assert_same_bits([ufunc(*(a, b)[: ufunc.nin])], [compiled_alone(ufunc, *(a, b)[: ufunc.nin])])


def test_a_loop_refuses_arrays_that_it_would_overrun():
    recipe = recipe_of(np.add, np.ones(1), np.ones(1))
    loop = Loop(recipe, range(1, LONG))
    np.testing.assert_array_equal(loop(np.ones(20), np.arange(40, dtype="float32")[::2])[0], np.arange(1, 41, 2))
    with pytest.raises(ValueError, match="shape mismatch"):
        loop(np.ones(20), np.ones(19))
    with pytest.raises(programs.Misfit):
        loop(np.ones(3), np.ones(3))
    vector, x = Operand(np.dtype(float), (20,), (1,)), np.arange(40.0)
    fixed = FixedLoop(recipe._replace(operands=(vector, vector), lengths=(20,)), [vector])
    np.testing.assert_array_equal(fixed(x[:20], x[20:])[0], np.arange(20, 60, 2))
    for other in (x[:19], x[::2], x[:20].astype("float32"), x[None, :20], x[0], np.broadcast_to(x[0], 20)):
        with pytest.raises(programs.Misfit):
            fixed(x[:20], other)


def over_short_axes(x, table, index):
    picked = ops.pick_last(x, index)[..., None] + ops.take(table, index)[..., None]
    sums = ops.concat([ops.cumulative_sum(x, -1), ops.flip(x, -1)[..., 1:] * picked], -1)
    pairs = ops.stack([x, x * table[: x.shape[-1]]], 0)
    firsts = ops.argmax(x > 0, -1), ops.argmax(ops.sqrt(ops.floor(x + 1)), -1)
    return sums, ops.logsumexp(pairs, (0, -1)), ops.flip(x, 0) - x, ops.sum(x, 0), ops.any(x > 1, -1), firsts


@pytest.mark.parametrize("shape", [(3,), (2, 12), (13, 13), (14, 1, 2), (LONG + 5, 3), (50, 2, 21, 4), (70, 40)])
@pytest.mark.parametrize("order", ["C", "F"])
def test_sums_slices_and_picks_give_the_same_bits_compiled(shape, order, both_ways):
    generator, dtype = np.random.default_rng(0), "float32" if order == "C" else "float64"
    x, table = generator.normal(size=shape).astype(dtype, order), generator.normal(size=80).astype(dtype)[::-2]
    fused, index = fusing.fuse(over_short_axes), generator.integers(shape[-1], size=shape[:-1])
    plain, compiled = both_ways(lambda: fused(x, table, np.asarray(index)))
    assert_same_bits(plain, compiled)
    np.testing.assert_allclose(compiled[1], special.logsumexp([x, x * table[: shape[-1]]], (0, -1)), 1e-5, 1e-6)


@pytest.mark.parametrize("length", [2, 7])
def test_gradients_of_vector_families_give_the_same_bits_compiled(length, both_ways):
    generator = np.random.default_rng(0)
    x, labels = generator.normal(size=(300, length)), generator.integers(length, size=300)

    def total(loc, factor, logits):
        mixture = d.MixtureSameFamily(d.Categorical(logits=logits), d.Normal(loc, 2.0))
        scores = d.MultivariateNormalTriL(loc, factor).log_prob(x) + mixture.log_prob(x[:, 0])
        return ops.sum(scores * d.Categorical(logits=logits).log_prob(labels))

    factor = np.tril(generator.uniform(1, 2, (length, length)))
    assert_same_bits(*both_ways(lambda: pa.value_and_grad(total, (0, 1, 2))(x[0], factor, x)))


def test_a_normal_density_is_one_loop(monkeypatch, both_ways):
    made, make = [], groups.Group.as_loop
    monkeypatch.setattr(groups.Group, "as_loop", lambda group, *rest: made.append(group) or make(group, *rest))
    loc, scale, x = np.random.default_rng(0).uniform(1, 2, (3, 50))
    both_ways(lambda: d.Normal(loc, scale).log_prob(x))
    assert [sorted(group.operands) for group in made] == [["x0", "x1", "x2"]]


def test_a_function_of_mixed_dtypes_and_constant_choices_gives_the_same_bits_compiled(both_ways):
    def function(x, counts):
        steps = ops.astype(counts, int)
        slope = pa.grad(lambda y: ops.sum(x))(x)
        return (steps**2.0 + 1) * x + slope, (steps + 3) * 2 - 1 < x * x, ops.where(True, x + 1, x * 2) / 3 - 1

    compiled, x = pa.jit(function), np.linspace(-3, 3, 40, dtype="float32")
    assert_same_bits(*both_ways(lambda: compiled(x, np.arange(40))))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", long_arrays.ELEMENTARY)
def test_elementary_functions_of_long_arrays(name, dtype):
    generator, limits = np.random.default_rng(0), np.finfo(dtype)
    sizes = np.exp2(generator.uniform(limits.minexp - limits.nmant, limits.maxexp, 300))
    near_one = 1 - np.exp2(generator.uniform(-limits.nmant, 0, 100))
    quarter_turns = np.pi / 2 * np.floor(np.exp2(generator.uniform(0, 22, 100)))
    ordinary = [generator.normal(size=300), generator.uniform(-0.75, 0.75, 200) * limits.maxexp]
    with np.errstate(all="ignore"):
        x = np.concatenate(
            [sizes, -sizes, near_one, -near_one, quarter_turns, *ordinary, np.repeat(EDGES, len(EDGES))]
        ).astype(dtype)
        arguments = [x, np.roll(x, 7)] if name == "atan2" else [x]
        if name == "pow":  # at any size of the base, half of the powers are neither huge nor tiny
            moderate = (generator.uniform(-45, 45, len(x)) / np.log(np.abs(x))).astype(dtype)
            arguments.append(np.where(np.arange(len(x)) % 2, moderate, np.roll(x, 7)))
        found = long_arrays.ELEMENTARY[name](*[np.tile(one, 2) for one in arguments])[: len(x)]
        theirs = getattr(np, name)(*arguments)
    is_edge = ~np.isfinite(theirs) | (theirs == 0) | np.any([~np.isfinite(one) | (one == 0) for one in arguments], 0)
    np.testing.assert_allclose(found[is_edge], theirs[is_edge], 4 * limits.eps, limits.smallest_subnormal)
    assert (np.signbit(found) == np.signbit(theirs))[~np.isnan(theirs)].all()
    with mpmath.workdps(30):
        function = getattr(mpmath, "power" if name == "pow" else name)
        exact = [float(function(*point)) for point in zip(*[one[~is_edge].tolist() for one in arguments], strict=True)]
    assert (np.abs(found[~is_edge] - exact) <= 3 * np.spacing(np.abs(exact).astype(dtype))).all()


@pytest.mark.parametrize("shape", [(700, 3), (33, 21, 5), (70, 40), (40, 70), (LONG,), (LONG, 1)])
def test_copies_that_broadcast(shape):
    whole = np.random.default_rng(0).normal(size=shape)
    for x in (whole[0], whole[..., :1], whole[:1], whole[(0,) * (len(shape) - 1)], whole[::-1], whole.flat[0]):
        np.testing.assert_array_equal(long_arrays.broadcast_copy(x, shape, x.dtype), np.broadcast_to(x, shape))


@pytest.mark.parametrize("outlier", [0.5, -1.0, np.nan])
def test_threads_share_one_loop_and_its_checks(outlier, monkeypatch):
    monkeypatch.setattr(threads, "available", lambda: 3)
    rate, x = np.random.default_rng(0).uniform(1, 2, (2, 300_001))
    for position in [0, 150_000, -1] * 3:  # by which time it has been compiled
        spoilt = x.copy()
        spoilt[position] = outlier
        np.testing.assert_allclose(d.Exponential(rate).log_prob(spoilt), stats.expon.logpdf(spoilt, 0, 1 / rate), 1e-13)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_choices_and_polynomials_give_the_same_bits_compiled(dtype, monkeypatch):
    a, b = np.random.default_rng(0).normal(size=(2, 60, 50)).astype(dtype)

    def results(enough):
        monkeypatch.setattr(long_arrays, "LONG", enough)
        choices = [long_arrays.where(a < b, *sides) for sides in [(a, b), (0, b), (a, np.nan), (a[0], b[:, :1])]]
        return [*choices, long_arrays.horner(a, (0.1, -0.7, 1 / 3, 2.0))]

    assert_same_bits(results(math.inf), results(0))
