"""What every side starts from. A side is a module with `prepare` and `sample`, which gives draws by name and chain."""

import runpy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "posteriors.py"))
Draws = dict[str, np.ndarray]
WIDE = 1e4
"""The scale of a normal prior that stands in for a flat one, in a library that has none."""


class Size(NamedTuple):
    chains: int
    draws: int


def model_and_data(posterior: dict[str, Any]) -> tuple[str, tuple[np.ndarray, ...]]:
    """The name of the example's function for this posterior, and its arguments."""
    model = example["model_of"](posterior)
    return model.function.__name__, model.args


def with_school_effects(draws: Draws) -> Draws:
    """For a library whose sampler keeps no deterministics."""
    if "theta_trans" not in draws:
        return draws
    return draws | {"theta": draws["mu"][..., None] + draws["tau"][..., None] * draws["theta_trans"]}
