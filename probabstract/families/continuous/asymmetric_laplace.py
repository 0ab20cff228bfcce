from probabstract.families.continuous.exponential import StandardExponential
from probabstract.families.continuous.standard import LocationScale, Standard
from probabstract.families.continuous.standard.two_piece import TwoPiece
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class AsymmetricLaplace(LocationScale):
    """Exponential tails of scale·asymmetry below `loc` and of scale/asymmetry above it."""

    loc: Array = parameter(constraints.real, default=0.0)
    scale: Array = parameter(constraints.positive, default=1.0)
    asymmetry: Array = parameter(constraints.positive, default=1.0)

    @property
    def _standard(self) -> Standard:
        return TwoPiece(StandardExponential(), self.asymmetry, 1 / self.asymmetry)
