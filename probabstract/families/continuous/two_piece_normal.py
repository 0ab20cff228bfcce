from probabstract.families.continuous.half_normal import HALF_NORMAL
from probabstract.families.continuous.standard import LocationScale, Standard
from probabstract.families.continuous.standard.two_piece import TwoPiece
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class TwoPieceNormal(LocationScale):
    """Gaussian halves of scale/skewness below `loc` and of scale·skewness above it."""

    skewness: Array = parameter(constraints.positive)

    @property
    def _standard(self) -> Standard:
        return TwoPiece(HALF_NORMAL, 1 / self.skewness, self.skewness)
