"""Running a row's function on a backend, in one of the modes."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import probabstract as pa
from probabstract import ops
from probabstract.ops import Array
from probabstract.parameters.methods import WHOLE_METHOD
from probabstract.plugin import Backend, Rig, discovery
from probabstract.runtime import settings


@dataclass(frozen=True)
class Target:
    """The backend under test."""

    backend: Backend
    device: str
    rig: Rig
    spare_device: str | None

    @classmethod
    def as_it_is(cls, name: str) -> "Target":
        """On its first CPU and with no second device, which only a fresh process can set up."""
        backend = discovery.load(name)
        rig = discovery.registry().manager.hook.probabstract_conformance_rig(backend=backend.name) or Rig()
        return cls(backend, "cpu:0", rig, None)

    @classmethod
    def prepare(cls, name: str, device: str = "cpu") -> "Target":
        target = cls.as_it_is(name)
        spare = target.rig.spare_device() if target.rig.spare_device else None
        with pa.using(backend=name, device=device):
            return replace(target, device=settings.current().device, spare_device=spare)

    def reason_to_skip(self, mode: str) -> str | None:
        """The capability that a mode needs and the backend does not declare."""
        if mode == "gradient" and not self.backend.has_gradients:
            return "the backend declares no gradients"
        if mode == "compiled" and not (self.backend.has_compiler or self.rig.compile):
            return "the backend declares no compiler"
        if mode == "placement" and self.spare_device is None:
            return "the backend has no second device"
        return None

    @property
    def replaces_methods(self) -> bool:
        return WHOLE_METHOD in self.backend.fast_paths

    def compiled(self, function: Callable[..., Any]) -> Callable[..., Any]:
        return self.rig.compile(function) if self.rig.compile else pa.jit(function)


@dataclass(frozen=True)
class Run:
    """One way of running a row.

    The modes are "eager", "gradient", "stepwise" (the same without the fast path for whole methods), "compiled" (with
    the gradient) and "placement". In the last, the inputs sit on a device that the settings do not name, and everything
    must follow them there.
    """

    target: Target
    mode: str
    dtype: str

    @property
    def device(self) -> str:
        return (self.target.spare_device if self.mode == "placement" else None) or self.target.device

    @property
    def has_values(self) -> bool:
        return self.mode != "placement" or self.target.rig.spare_has_values

    @property
    def takes_gradients(self) -> bool:
        return self.mode in ("gradient", "stepwise", "compiled") and self.target.backend.has_gradients

    @contextmanager
    def settings(self, device: str | None = None) -> Iterator[None]:
        chosen = pa.using(backend=self.target.backend.name, device=device or self.target.device, dtype=self.dtype)
        with chosen, settings.step_by_step() if self.mode == "stepwise" else nullcontext():
            yield

    def natives(self, arrays: Mapping[str, np.ndarray]) -> dict[str, Array]:
        with self.settings(self.device):
            return {name: ops.asarray(value) for name, value in arrays.items()}

    def evaluate(
        self,
        function: Callable[..., dict[str, Array]],
        arrays: Mapping[str, np.ndarray],
        folds: Mapping[str, np.ndarray],
        varied: list[str],
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """The outputs, and the gradient of their sum weighted by `folds` in each varied input."""
        inputs, fold_weights = self.natives(arrays), self.natives(folds)

        def folded(variables: dict[str, Array], fixed: dict[str, Array], scales: dict[str, Array]) -> Any:
            outputs = function(**variables, **fixed)
            terms = [ops.sum(ops.where(scale != 0, outputs[name], 0.0) * scale) for name, scale in scales.items()]
            return sum(terms[1:], terms[0]), outputs

        def compiled(plain: Callable[..., Any]) -> Callable[..., Any]:
            return self.target.compiled(plain) if self.mode == "compiled" else plain

        with self.settings(None if inputs else self.device):
            if not (varied and self.takes_gradients):
                return compiled(lambda fixed: function(**fixed))(inputs), {}
            variables = {name: inputs.pop(name) for name in varied}
            # A compiler that `pa.jit` does not use is differentiated from outside, as its users do.
            if self.target.rig.compile:
                both = pa.value_and_grad(compiled(folded), has_aux=True)
            else:
                both = compiled(pa.value_and_grad(folded, has_aux=True))
            (_, outputs), gradients = both(variables, inputs, fold_weights)
            return outputs, gradients

    def assert_placed(self, what: str, result: Array, kind: str) -> None:
        """`result` is the backend's own array, on the right device, and of the run's float type, integer or boolean."""
        backend = self.target.backend
        if not isinstance(result, backend.array_types):
            raise AssertionError(f"{what} is a {type(result).__name__}, not an array of the {backend.name} backend")
        dtype, wanted = backend.dtype_of(result), {"f": self.dtype, "b": "bool"}.get(kind, "int")
        if wanted not in dtype:
            raise AssertionError(f"{what} has the dtype {dtype}, not {wanted}")
        if backend.device_of(result) != self.device:
            raise AssertionError(f"{what} is on the device {backend.device_of(result)}, not {self.device}")

    def on_default_backend(self) -> "Run | None":
        """The run that this one must agree with."""
        if self.target.backend.name == "numpy":
            return None
        return Run(Target.as_it_is("numpy"), "stepwise" if self.takes_gradients else "eager", self.dtype)
