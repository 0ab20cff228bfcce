"""This plugin's replacements for core routines."""

from collections.abc import Callable
from typing import Any

FAST_PATHS: dict[str, Callable[..., Any]] = {}
