from probabstract import ops
from probabstract.gp.inputs import flattened
from probabstract.gp.kernels.kernel import Kernel, Pairs
from probabstract.gp.terms import Term
from probabstract.ops import Array
from probabstract.parameters import constraints, parameter


class WhiteNoise(Kernel):
    """amplitude² between an observation and itself, and zero otherwise.

    In a process, two observations at one point have separate noise, and so has a prediction there. `apply` and `matrix`
    of two sets cannot tell observations apart, and take equal points for the same one.
    """

    amplitude: Array = parameter(constraints.nonnegative, default=1.0)

    is_stationary = True

    def _evaluate(self, pairs: Pairs) -> Array:
        if pairs.identity == "by value":
            x1, x2 = self._native(pairs)
            same = ops.all(flattened(x1 == x2, self.feature_ndims), -1)
        elif pairs.identity == "by position" and pairs.ndims == 2:
            same = ops.eye(ops.shape(pairs.first)[-2 - self.feature_ndims], dtype="bool")
        else:
            same = pairs.identity == "by position"
        return ops.where(same, self._lifted(self.amplitude**2, pairs.ndims), 0.0)

    def _terms(self, points: Array) -> list[Term] | None:
        return [Term(self.amplitude**2, is_white=True)]
