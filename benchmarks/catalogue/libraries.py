"""Each library's way of building a subject and calling it."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import distrax
import jax
import numpy as np
import numpyro.distributions
import tensorflow_probability as tfp
import torch
from scipy import stats

from benchmarks.catalogue.subjects import Subject, split
from probabstract.bijectors import Bijector
from probabstract_jax import native as numpyro_names
from probabstract_torch import native as torch_names

Build = Callable[[dict[str, Any]], Any]
"""From parameters under our names to an object."""


class Library:
    """One with TFP's names, as ours has. A task is a method here, and is None where the library has no such thing."""

    title = "ours"
    seed: Any = 0

    def builder(self, subject: Subject, instance: Any) -> Build | None:
        cls, options = type(instance), split(instance)[1]
        return lambda parameters: cls(**parameters, **options)

    def integers(self, subject: Subject) -> tuple[str, ...]:
        """The parameters that it refuses as floats, and "x" if it refuses such values too."""
        return ()

    def log_prob(self, one: Any, x: Any) -> Any:
        return one.log_prob(x)

    def cdf(self, one: Any, x: Any) -> Any:
        return one.cdf(x)

    def quantile(self, one: Any, p: Any) -> Any:
        return one.quantile(p)

    def sample(self, one: Any, count: int, seed: Any) -> Any:
        return one.sample(count, seed=seed)

    def kl(self, one: Any, other: Any) -> Any:
        return one.kl_divergence(other)

    def forward(self, one: Any, x: Any) -> Any:
        return one.forward_and_log_det(x)


def _same_names(module: Any, name: str, instance: Any, renamed: dict[str, str] | None = None) -> Build | None:
    (arrays, options), cls = split(instance), getattr(module, name, None)
    names = {name: (renamed or {}).get(name, name) for name in arrays}
    if cls is None or not {*names.values(), *options} <= inspect.signature(cls).parameters.keys():
        return None
    if all(ours == theirs for ours, theirs in names.items()):
        return lambda parameters: cls(**parameters, **options)
    return lambda parameters: cls(**{names[name]: value for name, value in parameters.items()}, **options)


class TFP(Library):
    title = "TFP"

    def builder(self, subject: Subject, instance: Any) -> Build | None:
        return _same_names(
            tfp.bijectors if isinstance(instance, Bijector) else tfp.distributions, subject.name, instance
        )

    def forward(self, one: Any, x: Any) -> Any:
        return one.forward(x), one.forward_log_det_jacobian(x, one.forward_min_event_ndims)


class Distrax(Library):
    title = "Distrax"
    seed = jax.random.key(0)

    def builder(self, subject: Subject, instance: Any) -> Build | None:
        renamed = {"concentration1": "alpha", "concentration0": "beta"} if subject.name == "Beta" else None
        name = {"MultivariateNormalTriL": "MultivariateNormalTri"}.get(subject.name, subject.name)
        return _same_names(distrax, name, instance, renamed or {"scale_tril": "scale_tri"})

    quantile = None

    def sample(self, one: Any, count: int, seed: Any) -> Any:
        return one.sample(seed=seed, sample_shape=(count,))


class Torch(Library):
    title, module, twins = "torch", torch.distributions, torch_names.TWINS

    def builder(self, subject: Subject, instance: Any) -> Build | None:
        if isinstance(instance, Bijector):
            name = {"IteratedSigmoidCentered": "StickBreaking"}.get(subject.name, subject.name)
            return _same_names(self.module.transforms, f"{name}Transform", instance, {"power": "exponent"})
        arrays, _ = split(instance)
        for twin in self.twins:
            if twin.ours == subject.name and arrays.keys() <= twin.arguments.keys():
                return _same_names(self.module, twin.theirs, instance, dict(twin.arguments))
        return _same_names(self.module, subject.name, instance)

    def quantile(self, one: Any, p: Any) -> Any:
        return one.icdf(p)

    def sample(self, one: Any, count: int, seed: Any) -> Any:
        return one.sample((count,))

    def kl(self, one: Any, other: Any) -> Any:
        return self.module.kl_divergence(one, other)

    def forward(self, one: Any, x: Any) -> Any:
        y = one(x)
        return y, one.log_abs_det_jacobian(x, y)


class NumPyro(Torch):
    title, module, twins = "NumPyro", numpyro.distributions, numpyro_names.TWINS
    seed = jax.random.key(0)

    def integers(self, subject: Subject) -> tuple[str, ...]:
        return {"Categorical": ("x",), "Binomial": ("total_count",)}.get(subject.name, ())

    def sample(self, one: Any, count: int, seed: Any) -> Any:
        return one.sample(seed, (count,))


class SciPy(Library):
    """Its functions are called with their parameters, since freezing one takes ten times as long as the call."""

    title, seed = "SciPy", np.random.default_rng(0)
    kl = forward = None

    def frozen(self, subject: Subject, instance: Any) -> Any:
        given = {name: np.asarray(getattr(instance, name)) for name in subject.row.inputs if name in instance.table}
        frozen = subject.row.reference(**given) if subject.row.reference and given else None
        return frozen if isinstance(frozen, stats.distributions.rv_frozen) else None

    def builder(self, subject: Subject, instance: Any) -> Build | None:
        frozen = self.frozen(subject, instance)
        return frozen and (lambda _: (frozen.dist, frozen.args, frozen.kwds))

    def _call(self, method: str, one: Any, *first: Any, **options: Any) -> Any:
        family, args, keywords = one
        return getattr(family, method)(*first, *args, **keywords, **options)

    def log_prob(self, one: Any, x: Any) -> Any:
        return self._call("logpmf" if isinstance(one[0], stats.rv_discrete) else "logpdf", one, x)

    def cdf(self, one: Any, x: Any) -> Any:
        return self._call("cdf", one, x)

    def quantile(self, one: Any, p: Any) -> Any:
        return self._call("ppf", one, p)

    def sample(self, one: Any, count: int, seed: Any) -> Any:
        return self._call("rvs", one, size=count, random_state=seed)


class Generator(Library):
    title, seed = "NumPy's Generator", np.random.default_rng(0)
    log_prob = cdf = quantile = kl = forward = None

    def builder(self, subject: Subject, instance: Any) -> Build | None:
        g = self.seed
        by_position = {"Normal": g.normal, "Laplace": g.laplace, "Logistic": g.logistic, "Gumbel": g.gumbel}
        by_position |= {"LogNormal": g.lognormal, "Uniform": g.uniform, "Beta": g.beta, "Chi2": g.chisquare}
        by_position |= {"Poisson": g.poisson, "VonMises": g.vonmises, "Dirichlet": g.dirichlet, "Zipf": g.zipf}
        by_position |= {"InverseGaussian": g.wald, "FisherSnedecor": g.f, "NoncentralChi2": g.noncentral_chisquare}
        by_position["Gamma"] = lambda concentration, rate, size: g.gamma(concentration, 1 / rate, size)
        by_position["Exponential"] = lambda rate, size: g.exponential(1 / rate, size)
        by_position["Binomial"] = lambda count, probs, size: g.binomial(int(count), probs, size)
        sampler = by_position.get(subject.name)
        return sampler and (lambda parameters: partial(sampler, *parameters.values()))

    def sample(self, one: Any, count: int, seed: Any) -> Any:
        return one(size=count)
