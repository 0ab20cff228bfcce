"""Kernels that oscillate. Each treats the features one by one, which keeps it valid in any dimension."""

from probabstract import ops
from probabstract.gp.inputs import about_their_mean, centred, flattened
from probabstract.gp.kernels.kernel import Kernel
from probabstract.gp.terms import Factor, Term
from probabstract.ops import Array
from probabstract.parameters import InvalidParameterError, constraints, parameter


class Oscillating(Kernel):
    is_stationary = True

    def _phases(self, x1: Array, x2: Array, period: Array, example_ndims: int) -> Array:
        """π(x − y)/period for each feature."""
        return flattened(x1 - x2, self.feature_ndims) * self._lifted(ops.pi / period, example_ndims + 1)

    @staticmethod
    def _angles(points: Array, period: Array) -> Array:
        (native,) = centred([points], 1)
        return about_their_mean(native, native)[0] * (2 * ops.pi / period)


def _on_circles(angles: Array) -> Array:
    """Features in which the distance between two angles is the chord, 2 sin of half their difference."""
    return ops.concat([ops.cos(angles), ops.sin(angles)], -1)


class ExpSinSquared(Oscillating):
    """amplitude² exp(−2 Σ sin²(π(xᵢ − yᵢ)/period) / length_scale²). Its draws repeat exactly."""

    amplitude: Array = parameter(constraints.positive, default=1.0)
    length_scale: Array = parameter(constraints.positive, default=1.0)
    period: Array = parameter(constraints.positive, default=1.0)

    def _apply(self, x1: Array, x2: Array, example_ndims: int = 0) -> Array:
        chords = ops.sum(ops.square(ops.sin(self._phases(x1, x2, self.period, example_ndims))), -1)
        decay = self._lifted(-2 / self.length_scale**2, example_ndims)
        return self._lifted(self.amplitude**2, example_ndims) * ops.exp(decay * chords)

    def _terms(self, points: Array) -> list[Term] | None:
        features = _on_circles(self._angles(points, self.period))
        return [Term(self.amplitude**2, [Factor("exponentiated quadratic", features, 1 / self.length_scale)])]


class Cosine(Oscillating):
    """amplitude² cos(2π Σ (xᵢ − yᵢ)/period). Its draws are sinusoids."""

    amplitude: Array = parameter(constraints.positive, default=1.0)
    period: Array = parameter(constraints.positive, default=1.0)

    def _apply(self, x1: Array, x2: Array, example_ndims: int = 0) -> Array:
        phase = ops.sum(self._phases(x1, x2, self.period, example_ndims), -1)
        return self._lifted(self.amplitude**2, example_ndims) * ops.cos(2 * phase)

    def _terms(self, points: Array) -> list[Term] | None:
        features = _on_circles(ops.sum(self._angles(points, self.period), -1, keepdims=True))
        return [Term(self.amplitude**2, [Factor("chord", features)])]


class SpectralMixture(Oscillating):
    """Σⱼ softmax(logits)ⱼ Πᵢ exp(−2(π dᵢ scalesⱼᵢ)²) cos(2π dᵢ locsⱼᵢ) for d = x − y.

    Its spectrum is a mixture of Gaussians, whose `locs` and `scales` have the shape (components,) + features. Its
    variance is one, so multiply it by a `Constant` to fit that too.
    """

    logits: Array = parameter(constraints.real_vector)
    locs: Array = parameter(constraints.real, event_ndims=lambda kernel: kernel.feature_ndims + 1)
    scales: Array = parameter(constraints.positive, event_ndims=lambda kernel: kernel.feature_ndims + 1)

    def _check(self) -> None:
        shapes = [ops.shape(self.locs), ops.shape(self.scales)]
        counts = set(ops.shape(self.logits)[-1:])
        for shape in shapes:
            counts.update(shape[: -self.feature_ndims or None][-1:])
        if len(counts - {1}) > 1:
            raise InvalidParameterError(
                f"SpectralMixture: logits {ops.shape(self.logits)}, locs {shapes[0]} and scales {shapes[1]} must agree "
                "on the number of components"
            )

    def _apply(self, x1: Array, x2: Array, example_ndims: int = 0) -> Array:
        phases = self._phases(x1, x2, 1.0, example_ndims)[..., None, :]
        locs = self._lifted(flattened(self.locs, self.feature_ndims), example_ndims, 2)
        scales = self._lifted(flattened(self.scales, self.feature_ndims), example_ndims, 2)
        waves = ops.exp(-2 * ops.square(phases * scales)) * ops.cos(2 * phases * locs)
        logits = self.logits + ops.zeros(ops.shape(waves)[-2:-1])
        return ops.vecdot(self._lifted(ops.softmax(logits, -1), example_ndims, 1), ops.prod(waves, -1))
