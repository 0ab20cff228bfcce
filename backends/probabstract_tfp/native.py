"""To and from `tfp.distributions`, whose class and argument names are ours."""

import inspect
from collections.abc import Callable
from typing import Any

import tensorflow as tf
import tensorflow_probability as tfp

from probabstract import bijectors, distributions, kernels, ops
from probabstract.distributions import Distribution
from probabstract.families.foreign import Foreign
from probabstract.ops import Array, Shape
from probabstract.parameters import Parameterized
from probabstract.random import Key

_LIBRARIES = [
    (Distribution, distributions, tfp.distributions.Distribution, tfp.distributions),
    (bijectors.Bijector, bijectors, tfp.bijectors.Bijector, tfp.bijectors),
    (
        kernels.PositiveSemidefiniteKernel,
        kernels,
        tfp.math.psd_kernels.PositiveSemidefiniteKernel,
        tfp.math.psd_kernels,
    ),
]
_IMMATERIAL = {"name", "validate_args", "allow_nan_stats", "parameters", "dtype", "force_probs_to_zero_outside_support"}


class NoTwinError(Exception):
    """The other library lacks this class, or one of the arguments that it was given."""


class FromTFP(Foreign):
    def _native_call(self, method: str, *arguments: Array) -> Array:
        return getattr(self.native, method)(*arguments)

    def _native_sample(self, key: Key, sample_shape: Shape) -> Array:
        return self.native.sample(sample_shape, seed=key.words)

    def _native_support(self) -> tuple[Callable[[Array], Array], Callable[[Array], Array], bool]:
        axes = tuple(range(-len(self.event_shape), 0))  # TFP does not say what a support is
        return lambda x: ops.all(~ops.isnan(x), axes), lambda x: x, self.native.dtype.is_integer


def _forwarding(method: str) -> Callable[..., Array]:
    return lambda self, *arguments: getattr(self.ours, method)(*arguments)


class ToTFP(tfp.distributions.Distribution):
    """One of ours that TFP lacks, with TFP's interface."""

    def __init__(self, ours: Distribution) -> None:
        self.ours, kinds = ours, tfp.distributions
        gradients = kinds.NOT_REPARAMETERIZED if ours.support.is_discrete else kinds.FULLY_REPARAMETERIZED
        super().__init__(ours.sample(seed=0).dtype, gradients, False, True, {"ours": ours}, name=type(ours).__name__)

    def _batch_shape(self) -> Any:
        return tf.TensorShape(self.ours.batch_shape)

    def _event_shape(self) -> Any:
        return tf.TensorShape(self.ours.event_shape)

    def _sample_n(self, n: Array, seed: Any = None) -> Array:
        count = tf.get_static_value(n)
        return self.ours.sample(n if count is None else count, seed=tfp.random.sanitize_seed(seed))

    _log_prob, _cdf, _log_cdf, _quantile = map(_forwarding, ("log_prob", "cdf", "log_cdf", "quantile"))
    _survival_function, _log_survival_function = map(_forwarding, ("survival_function", "log_survival_function"))
    _mean, _variance, _mode, _entropy = map(_forwarding, ("mean", "variance", "mode", "entropy"))


def _theirs(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_theirs(one) for one in value]
    if not isinstance(value, Parameterized):
        return value
    library = next((library for base, _, _, library in _LIBRARIES if isinstance(value, base)), None)
    cls = getattr(library, type(value).__name__, None) if value._is_built_in() else None
    given = {name: one for name, one in value.parameters.items() if name in value.table and name not in _IMMATERIAL}
    given = {name: one for name, one in given.items() if one is not None and one is not value.table[name].default}
    # TFP adds jitter to every process.
    if cls is None or "jitter" in value.table or not given.keys() <= inspect.signature(cls).parameters.keys():
        raise NoTwinError
    try:
        return cls(
            **{name: to_native(one) if isinstance(one, Distribution) else _theirs(one) for name, one in given.items()}
        )
    except TypeError as error:  # it needs an argument that we can do without
        raise NoTwinError from error


def to_native(ours: Distribution) -> Any:
    try:
        return ours.native if isinstance(ours, FromTFP) else _theirs(ours)
    except NoTwinError:
        return ToTFP(ours)


def _ours(value: Any) -> Any:
    if isinstance(value, (tuple, list)) and not all(isinstance(one, (int, float, list)) for one in value):
        return [_ours(one) for one in value]
    library = next((library for _, library, base, _ in _LIBRARIES if isinstance(value, base)), None)
    if library is None:
        return tf.convert_to_tensor(value) if isinstance(value, tfp.util.DeferredTensor) else value
    is_stock = type(value).__module__.startswith("tensorflow_probability.")
    cls = getattr(library, type(value).__name__.lstrip("_"), None) if is_stock else None
    if cls is None:
        raise NoTwinError
    defaults = {name: one.default for name, one in inspect.signature(type(value).__init__).parameters.items()}
    given = {name: one for name, one in value.parameters.items() if name not in _IMMATERIAL and one is not None}
    if any(name not in cls.table and one is not defaults.get(name) for name, one in given.items()):
        raise NoTwinError
    convert = {
        name: from_native if isinstance(one, tfp.distributions.Distribution) else _ours for name, one in given.items()
    }
    return cls(**{name: convert[name](one) for name, one in given.items() if name in cls.table})


def from_native(native: Any) -> Distribution:
    if isinstance(native, ToTFP):
        return native.ours
    anchor = tf.zeros((), native.dtype if native.dtype.is_floating else tf.float32)
    try:
        ours = _ours(native)
    except (NoTwinError, TypeError):
        return FromTFP(native, anchor)
    return ours if any(map(tf.is_tensor, ours._deciding_values())) else ours.to(like=anchor)
