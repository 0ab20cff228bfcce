"""What a backend plugin implements, and how plugins are found."""

from probabstract.plugin.array_api import ArrayApiBackend
from probabstract.plugin.contract import Array, Backend, DerivativeRule, Shape
from probabstract.plugin.hooks import API_VERSION, BackendSpec, Rig, hookimpl
