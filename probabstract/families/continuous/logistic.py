import math

from probabstract import ops
from probabstract.families.continuous.standard import LocationScale, Symmetric
from probabstract.families.continuous.standard.elementary import logit
from probabstract.ops import Array


class StandardLogistic(Symmetric):
    stddev, entropy = math.pi / math.sqrt(3), 2.0

    def log_kernel(self, z: Array) -> Array:
        return z - 2 * ops.softplus(z)

    def cdf(self, z: Array) -> Array:
        return ops.sigmoid(z)

    def log_cdf(self, z: Array) -> Array:
        return ops.log_sigmoid(z)

    def quantile(self, p: Array) -> Array:
        return logit(p)


LOGISTIC = StandardLogistic()


class Logistic(LocationScale):
    """The distribution whose cdf is sigmoid((x − loc) / scale)."""

    _standard = LOGISTIC
