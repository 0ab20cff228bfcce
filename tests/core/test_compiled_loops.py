"""Compiled loops must give the very bits of the recordings that they replace, and never leave their arrays."""

import math
from contextlib import nullcontext

import mpmath
import numpy as np
import pytest
from scipy import stats

import probabstract as pa
from probabstract import distributions as d, ops
from probabstract.parameters import methods
from probabstract.runtime import trees
from probabstract_conformance.rows import Instance, all_rows
from probabstract_numpy import long_arrays, programs, threads
from probabstract_numpy.compiler import grouping, operations
from probabstract_numpy.compiler.loops import Loop
from probabstract_numpy.compiler.recipes import Instruction, Recipe
from probabstract_numpy.long_arrays import LONG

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
        ran, run = [], Loop.__call__
        monkeypatch.setattr(Loop, "__call__", lambda *given: ran.append(given) or run(*given))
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


def compiled_alone(function, *arrays):
    operation = operations.operation_for(function, arrays)
    instruction = Instruction(operation, tuple(range(len(arrays))))
    recipe = Recipe(1, tuple([x.dtype for x in arrays]), (), (instruction,), (len(arrays),))
    return Loop(recipe, range(1, LONG))(*arrays)[0]


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "bool"])
def test_each_operation_agrees_with_numpy_at_the_edges(dtype):
    with np.errstate(all="ignore"):
        edges = np.array(EDGES if "float" in dtype else [0, 1, -1, 5, 31, 32, 2**31 - 1, -(2**31)]).astype(dtype)
        a, b = [x.ravel() for x in np.meshgrid(*[np.tile(edges, 2)] * 2)]
        ufuncs = [one for one, kind in operations._EXACT if isinstance(one, np.ufunc) and kind == a.dtype.kind]
        for ufunc in ufuncs + [np.arcsin, np.arccos] * ("float" in dtype):
            assert_same_bits([ufunc(*(a, b)[: ufunc.nin])], [compiled_alone(ufunc, *(a, b)[: ufunc.nin])])


def test_a_loop_refuses_arrays_that_it_would_overrun():
    recipe = Recipe(1, (np.dtype(float),) * 2, (), (Instruction(operations._EXACT[np.add, "f"], (0, 1)),), (2,))
    loop = Loop(recipe, range(1, LONG))
    np.testing.assert_array_equal(loop(np.ones(20), np.arange(40, dtype="float32")[::2])[0], np.arange(1, 41, 2))
    with pytest.raises(ValueError, match="shape mismatch"):
        loop(np.ones(20), np.ones(19))
    with pytest.raises(programs.Misfit):
        loop(np.ones(3), np.ones(3))


def test_a_normal_density_is_one_loop(monkeypatch, both_ways):
    made, make = [], grouping.Group.as_loop
    monkeypatch.setattr(grouping.Group, "as_loop", lambda group, *rest: made.append(group) or make(group, *rest))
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
        found = long_arrays.ELEMENTARY[name](*[np.tile(one, 2) for one in arguments])[: len(x)]
        theirs = getattr(np, name)(*arguments)
    is_edge = ~np.isfinite(theirs) | (theirs == 0) | np.any([~np.isfinite(one) | (one == 0) for one in arguments], 0)
    np.testing.assert_allclose(found[is_edge], theirs[is_edge], 4 * limits.eps, limits.smallest_subnormal)
    assert (np.signbit(found) == np.signbit(theirs))[~np.isnan(theirs)].all()
    with mpmath.workdps(30):
        function = getattr(mpmath, name)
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
        monkeypatch.setattr(long_arrays, "REPAYS_COMPILING", enough)
        choices = [long_arrays.where(a < b, *sides) for sides in [(a, b), (0, b), (a, np.nan), (a[0], b[:, :1])]]
        return [*choices, long_arrays.horner(a, (0.1, -0.7, 1 / 3, 2.0))]

    assert_same_bits(results(math.inf), results(0))
