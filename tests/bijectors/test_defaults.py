"""The default bijector of each constraint."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from probabstract import bijectors as b, constraints as c, distributions

CONTINUOUS = {name: one for name, one in vars(c).items() if isinstance(one, c.Constraint) and not one.is_discrete}
OTHERS = {
    "above": c.Interval(2, np.inf),
    "below": c.Interval(-np.inf, -2.0),
    "between": c.Interval(-3, 5),
    "arrays": c.Each(c.Interval(np.array([0, -np.inf, 1]), np.array([2, 4, np.inf])), 1),
    "simplexes": c.Each(c.simplex, 1),
    "image": b.Scale([2.0, 3.0, -1.0]).image(c.simplex),
    "tables": b.ZeroSum(2).codomain,
    "factors": b.FillScaleTriL().image(c.real_vector),
}


@pytest.mark.parametrize("name", [*CONTINUOUS, *OTHERS])
def test_it_reaches_the_set_and_comes_back(name):
    constraint = {**CONTINUOUS, **OTHERS}[name]
    bijector, event = b.for_constraint(constraint), (3,) * constraint.event_ndims
    x = np.random.default_rng(0).normal(size=(20, *bijector.inverse_event_shape(event)))
    y, log_det = bijector.forward_and_log_det(x, x.ndim - 1)
    assert (y.shape, log_det.shape) == ((20, *event), (20,))
    assert constraint.contains(y).all()
    assert_allclose(bijector.inverse(y), x, 1e-8)


def trace(y):
    return np.trace(y, axis1=-2, axis2=-1)


@pytest.mark.parametrize(
    ("constraint", "event", "log_weight", "integral"),
    [
        (c.Interval(-3, 5), (), np.zeros_like, 8),
        (c.Interval(-np.inf, 2), (), lambda y: y, np.exp(2)),
        (c.simplex, (3,), lambda y: 0, 1 / 2),
        (c.sphere, (3,), lambda y: 0, 4 * np.pi),
        (c.zero_sum, (3,), lambda y: -(y**2).sum(-1) / 2, 2 * np.pi),
        (c.ordered, (2,), lambda y: -(y**2).sum(-1) / 2, np.pi),
        (c.lower_cholesky, (2, 2), lambda y: -(y**2).sum((-2, -1)) / 2, (2 * np.pi) ** 1.5 / 4),
        (c.positive_definite, (2, 2), lambda y: -trace(y), np.exp(special.multigammaln(1.5, 2))),
        (c.correlation_cholesky, (3, 3), lambda y: 0, 2 * np.pi),
        (c.correlation_matrix, (3, 3), lambda y: 0, np.pi**2 / 2),
    ],
)
def test_the_log_determinant_integrates_to_known_volumes(constraint, event, log_weight, integral):
    bijector = b.for_constraint(constraint)
    shape = bijector.inverse_event_shape(event)
    size, line = int(np.prod(shape)), np.linspace(-10, 10, 51)
    x = np.stack(np.meshgrid(*[line] * size), -1).reshape(-1, *shape)
    y, log_det = bijector.forward_and_log_det(x, len(shape))
    assert_allclose(np.exp(log_weight(y) + log_det).sum() * 0.4**size, integral, 3e-3)


@pytest.mark.parametrize(
    "family",
    [
        distributions.ExpRelaxedOneHotCategorical(2.0, probs=[0.2, 0.3, 0.5]),
        distributions.Dirichlet([2.0, 3.0, 4.0]),
        distributions.ZeroSumNormal(1.0, [2, 3]),
        distributions.VonMisesFisher([0.6, 0.8, 0.0], 1.5),
        distributions.LKJ(3, 2.0),
        distributions.CholeskyLKJ(3, 2.0),
    ],
    ids=lambda family: type(family).__name__,
)
def test_densities_integrate_to_one_in_unconstrained_space(family):
    bijector = b.for_constraint(family.support)
    shape = bijector.inverse_event_shape(family.event_shape)
    size = int(np.prod(shape))
    x = np.stack(np.meshgrid(*[np.linspace(-6, 6, 37)] * size), -1).reshape(-1, *shape)
    y, log_det = bijector.forward_and_log_det(x, len(shape))
    assert_allclose(np.exp(family.log_prob(y) + log_det).sum() / 3**size, 1, 2e-3)


def test_a_transformed_support_is_reached_with_the_right_density():
    base = distributions.Dirichlet([2.0, 3.0, 4.0])
    stretched, x = b.Scale([2.0, 3.0, 4.0])(base), np.array([0.3, -0.5])
    y, log_det = b.for_constraint(stretched.support).forward_and_log_det(x)
    point, base_log_det = b.for_constraint(base.support).forward_and_log_det(x)
    assert_allclose(stretched.log_prob(y) + log_det, base.log_prob(point) + base_log_det)


def test_new_constraints_can_be_registered():
    small = c.Rule("small", 0, lambda x: abs(x) < 1, np.zeros_like)
    with pytest.raises(NotImplementedError, match="register_constraint"):
        b.for_constraint(small)
    b.register_constraint(small)(lambda _: b.Tanh())
    assert isinstance(b.for_constraint(c.Each(small, 2)), b.Tanh)


def test_a_discrete_set_has_none():
    with pytest.raises(ValueError, match="discrete"):
        b.for_constraint(c.boolean)


def test_every_parameter_of_a_bijector_can_be_fitted():
    fields = [field for one in vars(b).values() if isinstance(one, type) for field in one.table.values()]
    trainable = [field.constraint for field in fields if field.kind == "parameter" and field.trainable]
    assert len(trainable) > 30
    assert all(isinstance(b.for_constraint(constraint), b.Bijector) for constraint in trainable)
