"""Draws from a posterior."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from probabstract.plugin.discovery import suggest

HIGHEST_R_HAT = 1.01
LEAST_ESS_PER_CHAIN = 100
LEAST_DRAWS = 4
"""With fewer in a chain, nothing can be said of convergence."""


class Trace(Mapping[str, np.ndarray]):
    """Draws of the latent variables and deterministics, by name, as NumPy arrays with the chains pooled.

    `stats` has the samplers' statistics and `observed` the data. The former are arranged as (chain, draw).
    """

    def __init__(
        self,
        draws: Mapping[str, np.ndarray],
        stats: Mapping[str, np.ndarray] | None = None,
        observed: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self._draws, self.stats, self.observed = dict(draws), dict(stats or {}), dict(observed or {})
        self.num_chains, self.num_draws = next(iter(draws.values())).shape[:2] if draws else (0, 0)

    def by_chain(self, name: str) -> np.ndarray:
        """Arranged as (chain, draw, ...)."""
        if name not in self._draws:
            raise KeyError(f"the trace has no {name!r}.{suggest(str(name), self)} It has {', '.join(self)}.")
        return self._draws[name]

    def __getitem__(self, name: str) -> np.ndarray:
        draws = self.by_chain(name)
        return draws.reshape(self.num_chains * self.num_draws, *draws.shape[2:])

    def __iter__(self) -> Iterator[str]:
        return iter(self._draws)

    def __len__(self) -> int:
        return len(self._draws)

    def __repr__(self) -> str:
        return f"Trace({self.num_chains} chains of {self.num_draws} draws: {', '.join(self)})"

    @property
    def divergences(self) -> int:
        """How many transitions diverged, over all chains."""
        return int(sum(values.sum() for name, values in self.stats.items() if name.startswith("diverging")))

    def scalars(self, names: Sequence[str] | str | None = None) -> tuple[list[str], np.ndarray]:
        """A label such as "beta[2]" for each number in a draw, and their draws as (label, chain, draw)."""
        chosen = [names] if isinstance(names, str) else list(names or self)
        shapes = {name: self.by_chain(name).shape[2:] for name in chosen}
        labels = [f"{name}{list(index) if index else ''}" for name in chosen for index in np.ndindex(shapes[name])]
        columns = [
            self.by_chain(name).reshape(self.num_chains, self.num_draws, int(np.prod(shapes[name]))) for name in chosen
        ]
        return labels, np.moveaxis(np.concatenate(columns, -1, dtype=float), -1, 0)

    def summary(self, names: Sequence[str] | str | None = None) -> Any:
        """A pandas table with a row for each number: moments, quantiles, MCSE, ESS and rank-normalised R-hat."""
        import pandas  # slow to import

        labels, draws = self.scalars(names)
        low, median, high = np.quantile(draws, [0.05, 0.5, 0.95], (1, 2))
        columns = {
            "mean": draws.mean((1, 2)),
            "sd": draws.std((1, 2), ddof=1),
            "5%": low,
            "median": median,
            "95%": high,
        }
        diagnostics = ("mcse_mean", "mcse_sd", "ess_bulk", "ess_tail", "r_hat")
        return pandas.DataFrame(columns | {name: _diagnostic(name, draws) for name in diagnostics}, index=labels)

    def problems(self) -> list[str]:
        """Reasons not to trust these draws, in plain words."""
        found, total = [], self.num_chains * self.num_draws
        if self.divergences:
            found.append(
                f"{self.divergences} of {total} transitions diverged, so the draws may miss part of the posterior. "
                "Raise target_accept, or reparameterise the model."
            )
        if self.num_draws < LEAST_DRAWS:
            return [*found, f"{self.num_draws} draws in a chain are too few to judge."]
        labels, draws = self.scalars()
        r_hat, ess = (
            np.nan_to_num(_diagnostic("r_hat", draws), nan=1),
            np.nan_to_num(_diagnostic("ess_bulk", draws), nan=total),
        )
        if r_hat.max() > HIGHEST_R_HAT:
            found.append(
                f"The chains disagree: R-hat is {r_hat.max():.3f} for {labels[r_hat.argmax()]}, and should be under "
                f"{HIGHEST_R_HAT}. Draw more, or look for several modes."
            )
        if ess.min() < LEAST_ESS_PER_CHAIN * self.num_chains:
            found.append(
                f"The effective sample size (ESS) is only {ess.min():.0f} for {labels[ess.argmin()]}, and should be "
                f"over {LEAST_ESS_PER_CHAIN} for each chain. Draw more."
            )
        return found

    def to_arviz(self, **groups: Mapping[str, np.ndarray]) -> Any:
        """An ArviZ data tree. Further groups, such as `posterior_predictive=` or `log_likelihood=`, come pooled."""
        try:
            from arviz_base import from_dict
        except ImportError as error:
            raise ImportError('to_arviz needs arviz-base. Run: pip install "probabstract[plot]"') from error
        further = {
            group: {name: x.reshape(self.num_chains, self.num_draws, *x.shape[1:]) for name, x in arrays.items()}
            for group, arrays in groups.items()
        }
        data = {"posterior": self._draws, "sample_stats": self.stats, "observed_data": self.observed, **further}
        return from_dict({group: arrays for group, arrays in data.items() if arrays})


def _diagnostic(name: str, draws: np.ndarray) -> np.ndarray:
    from arviz_stats.base import array_stats  # slow to import

    kind, _, method = name.partition("_")
    with np.errstate(all="ignore"):  # a constant has no R-hat
        if name == "r_hat":
            return array_stats.rhat(draws)
        return getattr(array_stats, kind)(draws, method=method, **({"prob": (0.05, 0.95)} if method == "tail" else {}))
