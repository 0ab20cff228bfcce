"""Smallest bulk ESS per second beside NumPyro's NUTS, each at its defaults, with compilation included.

    python -m benchmarks.nuts FILE.json...

The files are posteriors as `examples/posteriors.py` reads them. Both sides run four chains on the same JAX log density.
"""

import json
import runpy
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS

import probabstract as pa
from probabstract.infer.starting import log_density, outline
from probabstract.infer.unconstrained import constrained, kept, size_of

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "posteriors.py"))


def with_numpyro(model: pa.Model, dense_mass: bool) -> Callable[[], pa.infer.Trace]:
    blocks = [outline(model)[0].variables]
    starts = np.random.default_rng(0).uniform(-2, 2, (4, size_of(blocks[0])))

    def sample() -> pa.infer.Trace:
        kernel = NUTS(potential_fn=lambda x: -log_density(model, blocks, [x]), dense_mass=dense_mass)
        mcmc = MCMC(kernel, num_warmup=1000, num_samples=1000, num_chains=4, progress_bar=False)
        mcmc.run(jax.random.key(0), init_params=starts)
        values = jax.jit(jax.vmap(jax.vmap(lambda x: kept(constrained(model, blocks, [x])[0]))))
        return pa.infer.Trace(jax.device_get(values(mcmc.get_samples(group_by_chain=True))))

    return sample


def rate(sample: Callable[[], pa.infer.Trace], reference: dict[str, Any]) -> str:
    start = time.perf_counter()
    trace = sample()
    seconds = time.perf_counter() - start
    table = EXAMPLE["against_reference"](trace, reference)
    matches = table["error"].abs().max() < 0.1 and (table["sd_ratio"] - 1).abs().max() < 0.1
    return f"{table['ess_bulk'].min() / seconds:.0f}{'' if matches and table['r_hat'].max() < 1.01 else ' (off)'}"


def main(*paths: str) -> None:
    warnings.simplefilter("ignore")
    jax.config.update("jax_num_cpu_devices", 4)  # so that NumPyro's chains run side by side, as ours do
    pa.configure(backend="jax")
    print("| Posterior | Ours | Ours, second run | NumPyro | NumPyro, dense metric |\n|---|--:|--:|--:|--:|")
    for path in paths:
        posterior = json.loads(Path(path).read_text(encoding="utf-8-sig"))
        model = EXAMPLE["model_of"](posterior)
        sides = [lambda model=model: pa.infer.sample(model, seed=0)] * 2 + [
            with_numpyro(model, dense) for dense in (False, True)
        ]
        rates = [rate(side, posterior["reference"]) for side in sides]
        print(f"| {posterior['name'].partition('-')[0]} | {' | '.join(rates)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
