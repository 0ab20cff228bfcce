"""Importing Keras, on our backend unless it has a setting of its own."""

import json
import os
import sys
from pathlib import Path

from probabstract.plugin import Backend
from probabstract.plugin.discovery import load
from probabstract.runtime import settings

_KERAS_NAMES = {"tfp": "tensorflow", "jax": "jax", "torch": "torch"}


def _has_its_own_setting() -> bool:
    file = Path(os.environ.get("KERAS_HOME", Path.home() / ".keras"), "keras.json")
    # Keras writes this file itself, naming TensorFlow, so only another name there is somebody's choice.
    in_file = json.loads(file.read_text(encoding="utf-8-sig")).get("backend") if file.is_file() else None
    return "KERAS_BACKEND" in os.environ or in_file not in (None, "tensorflow")


if "keras" not in sys.modules and not _has_its_own_setting() and settings.current().backend in _KERAS_NAMES:
    os.environ["KERAS_BACKEND"] = _KERAS_NAMES[settings.current().backend]

try:
    import keras
except ImportError as error:
    raise ImportError(
        f'pa.layers needs Keras 3 and a framework ({error}). Run: pip install "probabstract[keras,jax]", or with '
        "tfp or torch, and select that backend."
    ) from error

serializable = keras.saving.register_keras_serializable("probabstract")


def our_backend() -> Backend:
    """The one for Keras's framework."""
    return load(next(ours for ours, theirs in _KERAS_NAMES.items() if theirs == keras.backend.backend()))
