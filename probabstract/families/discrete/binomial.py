from probabstract import ops, random
from probabstract.families.discrete.trials import Trials
from probabstract.ops import Array, Shape
from probabstract.parameters import constraints, parameter
from probabstract.parameters.constraints import Constraint
from probabstract.random import Key


class Binomial(Trials):
    """The number of successes in `total_count` trials, each with the chance p."""

    total_count: Array = parameter(constraints.nonnegative_integer)

    def _support(self) -> Constraint:
        return constraints.Interval(0, self.total_count, whole=True)

    def _sample(self, key: Key, shape: Shape) -> Array:
        return random.binomial(key, self.total_count, self._p(), shape, complement=self._q())

    def _failures(self, x: Array) -> Array:
        return self.total_count - x

    def _log_prob(self, x: Array) -> Array:
        return self._log_term(x)

    def _mean(self) -> Array:
        return self.total_count * self._p()

    def _variance(self) -> Array:
        return self.total_count * self._p() * self._q()

    def _mode(self) -> Array:
        return ops.minimum(ops.floor((self.total_count + 1) * self._p()), self.total_count)
