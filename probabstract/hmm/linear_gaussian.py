"""Kalman filtering and smoothing on plain arrays, for those who build their own systems."""

from probabstract import ops
from probabstract.hmm import kalman
from probabstract.hmm.sequences import aligned
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, Parameterized, option, parameter, placed

_AXES = {
    "initial_mean": "d",
    "initial_covariance": "dd",
    "transition_matrices": "Sdd",
    "transition_covariances": "Sdd",
    "transition_offsets": "Sd",
    "observation_matrices": "Tmd",
    "observation_variances": "Tm",
}


class LinearGaussianSystem(Parameterized):
    """xₜ₊₁ = Aₜ xₜ + bₜ + N(0, Qₜ) and yₜ = Hₜ xₜ + N(0, diag rₜ), from x₀ = N(mean, covariance).

    A, b and Q have an axis of T − 1 moves, and H and r one of T steps, before their own, of length 1 if they are the
    same throughout. Covariances may be singular and variances zero. Their values are not checked.
    """

    initial_mean: Array = parameter(None, event_ndims=1)
    initial_covariance: Array = parameter(None, event_ndims=2)
    transition_matrices: Array = parameter(None, event_ndims=3)
    transition_covariances: Array = parameter(None, event_ndims=3)
    observation_matrices: Array = parameter(None, event_ndims=3)
    observation_variances: Array = parameter(None, event_ndims=2)
    transition_offsets: Array = parameter(None, default=None, event_ndims=2)
    parallel: bool | None = option(default=None, kw_only=True)

    def _arguments(self, values: Array, mask: Array) -> list[Array]:
        """Those of the routines in `kalman`."""
        self._check_lengths(values, mask)
        size = ops.shape(self.initial_mean)[-1]
        offsets = ops.zeros((1, size)) if self.transition_offsets is None else self.transition_offsets
        seen = ops.ones(1)
        if mask is not None:
            missing = ops.astype(mask, "bool")
            values, seen = ops.where(missing[..., None], 0, values), ops.astype(~missing, float)
        start, noise = (self.initial_mean, self.initial_covariance), self.transition_covariances
        arrays = (*start, self.transition_matrices, offsets, noise, self.observation_matrices)
        return aligned(*zip((*arrays, self.observation_variances, values, seen), kalman.EVENT_NDIMS, strict=True))

    def _check_lengths(self, values: Array, mask: Array) -> None:
        if values.ndim < 2 or 0 in [n for n in ops.shape(values)[-2:] if isinstance(n, int)]:
            raise ValueError(f"LinearGaussianSystem: the values need steps and entries, got {ops.shape(values)}")
        steps, entries = ops.shape(values)[-2:]
        wanted = {"d": ops.shape(self.initial_mean)[-1], "m": entries, "T": steps, "S": steps - 1}
        for name, axes in (*_AXES.items(), ("mask", "T")):
            array = mask if name == "mask" else getattr(self, name)
            for axis, length in zip(axes, () if array is None else ops.shape(array)[-len(axes) :], strict=False):
                known = isinstance(length, int) and isinstance(wanted[axis], int)
                if known and length != wanted[axis] and (axis in "dm" or length != 1):
                    raise InvalidParameterError(
                        f"LinearGaussianSystem: {name} has shape {ops.shape(array)}, and for these values "
                        f"must end in {tuple(wanted[one] for one in axes)}"
                    )


@placed()
def kalman_log_likelihood(system: LinearGaussianSystem, values: Array, mask: Array = None) -> Array:
    """The log density of `values`, (..., T, m). `mask`, (..., T), is True at missing steps."""
    return kalman.kalman_likelihood(*system._arguments(values, mask), parallel=system.parallel)


@placed()
def kalman_filter(system: LinearGaussianSystem, values: Array, mask: Array = None) -> tuple[Array, Array, Array]:
    """Each step's log density given those before, and its state's mean and covariance given those up to it."""
    return kalman.kalman_filtered(*system._arguments(values, mask), parallel=system.parallel)


@placed()
def kalman_smoother(system: LinearGaussianSystem, values: Array, mask: Array = None) -> tuple[Array, Array]:
    """Each state's mean, (..., T, d), and covariance, (..., T, d, d), given all steps."""
    return kalman.kalman_smoothed(*system._arguments(values, mask), parallel=system.parallel)
