"""What the pictures hold."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import probabstract as pa
from probabstract import bijectors as b, distributions as d

matplotlib = pytest.importorskip("matplotlib")
matplotlib.use("Agg")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pa.plot.canvas.pyplot().close("all")


def test_a_density_is_a_curve_for_each_member_over_a_histogram():
    ax = pa.plot.density(d.Normal([0.0, 5.0], 1.0), 5000)
    for loc, line, bars in zip([0, 5], ax.lines, ax.patches, strict=True):
        x, y = line.get_data()
        heights, edges, _ = bars.get_data()
        assert x[0] < -2.5 < 7.5 < x[-1]
        assert_allclose(y, stats.norm(loc).pdf(x))
        assert_allclose(heights, stats.norm(loc).pdf((edges[1:] + edges[:-1]) / 2), atol=0.06)


def test_draws_out_of_range_do_not_lift_the_histogram():
    ax = pa.plot.density(d.Normal(0.0, 1.0), [0.1, 0.5, 7.0, 9.0], limits=(0, 1))
    heights, edges, _ = ax.patches[0].get_data()
    assert_allclose(heights @ np.diff(edges), 0.5)


@pytest.mark.parametrize("scale", [1.0, 0.1])
def test_a_mass_is_stems_over_shares(scale):
    ax = pa.plot.density(b.Scale(scale)(d.Binomial(3, probs=0.5)), scale * np.array([0, 3, 3, 1]))
    assert_allclose(ax.lines[0].get_data(), [scale * np.arange(4), [0.125, 0.375, 0.375, 0.125]])
    assert_allclose([bar.get_height() for bar in ax.patches], [0.25, 0.25, 0, 0.5])


def test_contours_enclose_their_masses():
    ax = pa.plot.contour(d.MultivariateNormalDiag([1.0, -1.0]), 10, masses=(0.5,))
    radii = np.hypot(*(ax.collections[1].get_paths()[0].vertices - [1, -1]).T)
    assert_allclose(radii, stats.chi(2).median(), 0.05)
    assert len(ax.collections[-1].get_offsets()) == 10


def test_a_bijector_is_drawn_beside_its_log_determinant():
    curve, slope = pa.plot.bijector(b.Exp(), inverse=True)
    y = curve.lines[0].get_xdata()
    assert_allclose([curve.lines[0].get_ydata(), slope.lines[0].get_ydata()], [np.log(y), -np.log(y)])


def test_tensors_that_carry_gradients():
    torch = pytest.importorskip("torch")
    loc = torch.tensor([0.0, 1.0], requires_grad=True)
    assert len(pa.plot.density(d.Normal(loc, 1.0), d.Normal(loc, 1.0).sample(20, seed=0)).lines) == 2
    assert len(pa.plot.bijector(b.Shift(loc))[1].lines) == 2
    assert pa.plot.contour(d.MultivariateNormalDiag(loc), 20).collections


def test_what_cannot_be_drawn_is_named(monkeypatch):
    with pytest.raises(ValueError, match=r"Try plot\.contour"):
        pa.plot.density(d.MultivariateNormalDiag([0.0, 0.0]))
    with pytest.raises(ValueError, match="one distribution of pairs"):
        pa.plot.contour(d.Normal(0.0, 1.0))
    with pytest.raises(ValueError, match="maps of scalars"):
        pa.plot.bijector(b.Ascending())
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match=r"probabstract\[plot\]"):
        pa.plot.density(d.Normal(0.0, 1.0))
