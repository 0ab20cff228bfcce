import numpy as np
import pytest

from probabstract import distributions as d

POLE = d.Gamma(0.5, 1.0)


@pytest.mark.parametrize(
    "joint", [d.Independent(d.Gamma([0.5, 0.5], 1.0), 1), d.Sample(POLE, 2), d.Blockwise([POLE, POLE])]
)
def test_an_impossible_entry_outweighs_a_pole(joint):
    np.testing.assert_array_equal(joint.log_prob([[0, -1], [0, 1], [np.nan, -1]]), [-np.inf, np.inf, np.nan])
