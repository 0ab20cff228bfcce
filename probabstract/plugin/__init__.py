"""What a backend plugin implements, and how plugins are found."""

from probabstract.plugin.array_api import ArrayApiBackend as ArrayApiBackend
from probabstract.plugin.contract import (
    Array as Array,
    Backend as Backend,
    DerivativeRule as DerivativeRule,
    Differentiable as Differentiable,
    MissingCapabilityError as MissingCapabilityError,
    Shape as Shape,
)
from probabstract.plugin.hooks import (
    API_VERSION as API_VERSION,
    BackendSpec as BackendSpec,
    Rig as Rig,
    hookimpl as hookimpl,
)
