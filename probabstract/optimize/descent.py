"""SciPy's L-BFGS, with a check that where it stopped is a minimum, and other ways on if it is not."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

Evaluate = Callable[[np.ndarray], tuple[float, np.ndarray]]
Information = Callable[..., np.ndarray]
"""From a point and its neighbours to a lower bound on the Fisher information, in units of the steps to them."""

ROUNDS = 12
EVALUATIONS = 2
"""Long line searches count as one iteration for every so many evaluations."""
FEW = 40
"""Up to this many coordinates, differences of the gradient give the whole Hessian."""
VERY_FEW = 8
"""Up to this many, a search without gradients can finish at a kink or at the edge of a support."""


class Stop(NamedTuple):
    vector: np.ndarray
    loss: float
    converged: bool
    message: str


class Descent:
    """One run from one start. It remembers the best point that it has seen."""

    def __init__(
        self, evaluate: Evaluate, information: Information | None, tolerance: float, max_iterations: int, eps: float
    ) -> None:
        self.evaluate, self.information = evaluate, information
        self.tolerance, self.max_iterations, self.eps = tolerance, max_iterations, eps
        self.iterations, self.width = 0, eps**0.4
        self.best: tuple[float, np.ndarray, np.ndarray] = (np.inf, np.zeros(0), np.zeros(0))

    def run(self, start: np.ndarray) -> Stop:
        first, _ = self._seen(start)
        if not np.isfinite(first):
            return Stop(start, np.inf, False, "the loss or its gradient is not finite at the start")
        self.unit = min(abs(first), 1.0) or 1.0
        basis = None
        for _ in range(ROUNDS):
            before = self.best[0]
            self._quasi_newton(basis)
            if self.iterations >= self.max_iterations:
                return self._stop(False, f"reached max_iterations={self.max_iterations}")
            if self._gain_by_scoring() <= self._allowed():
                return self._stop(True, "at a minimum")
            gain, basis = self._newton_step()
            is_stuck = before - self.best[0] <= self._allowed()
            # Where no step helps, rounding in the loss may hide the last digits of the gain.
            if gain <= (0.1 / np.sqrt(self.tolerance) if is_stuck else 10) * self._allowed():
                return self._stop(True, "at a minimum")
            if is_stuck:
                break
        if len(start) <= VERY_FEW and self._without_gradients():
            return self._stop(True, "at a minimum where the loss has a kink or an edge")
        return self._stop(False, "no step helps, yet this is not a smooth minimum: the loss may have no lower bound")

    def _stop(self, converged: bool, message: str) -> Stop:
        return Stop(self.best[1], self.best[0], converged, message)

    def _allowed(self) -> float:
        return self.tolerance * max(abs(self.best[0]), self.unit)

    def _seen(self, vector: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = self.evaluate(vector)
        if not (np.isfinite(loss) and np.isfinite(gradient).all()):
            return np.inf, np.zeros_like(vector)
        if loss < self.best[0]:
            self.best = loss, vector.copy(), gradient
        return loss, gradient

    def _quasi_newton(self, basis: np.ndarray | None) -> None:
        """L-BFGS from the best point, along the columns of `basis` if there is one."""
        from scipy.optimize import minimize  # slow to import

        origin = self.best[1]

        def objective(steps: np.ndarray) -> tuple[float, np.ndarray]:
            if steps.any():
                loss, gradient = self._seen(origin + (steps if basis is None else basis @ steps))
            else:
                loss, _, gradient = self.best
            if np.isinf(loss):  # the line search backs off from a high value, but gives up at an infinite one
                loss = highest + abs(highest) + self.unit
            return loss / self.unit, (gradient if basis is None else gradient @ basis) / self.unit

        highest, left = self.best[0], self.max_iterations - self.iterations
        options = {
            "maxiter": left,
            "maxfun": EVALUATIONS * (left + 10),
            "ftol": self.tolerance,
            "gtol": 0.0,
            "maxcor": 30,
        }
        with np.errstate(all="ignore"):
            result = minimize(objective, np.zeros_like(origin), jac=True, method="L-BFGS-B", options=options)
        self.iterations += max(result.nit, result.nfev // EVALUATIONS - 10)

    def _curvature(self, vector: np.ndarray, gradient: np.ndarray, step: np.ndarray) -> np.ndarray:
        """The Hessian times `step`. It is zero if the loss is infinite on both sides."""
        for sign in (1, -1):
            loss, moved = self.evaluate(vector + sign * step)
            if np.isfinite(loss) and np.isfinite(moved).all():
                return sign * (moved - gradient)
        return np.zeros_like(vector)

    def _steps(self) -> np.ndarray:
        """A short one along each coordinate."""
        return np.diag(self.width * np.sqrt(np.maximum(np.abs(self.best[1]), 1)))

    def _axes(self, curvature: np.ndarray) -> np.ndarray | None:
        """Columns along which the curvature is one, if it is finite."""
        diagonal = np.abs(np.diag(curvature))
        scales = np.where(diagonal > 0, diagonal, self.unit) ** -0.5
        scaled = (curvature + curvature.T) / 2 * scales * scales[:, None]
        if not np.isfinite(scaled).all():
            return None
        curvatures, axes = np.linalg.eigh(scaled)
        return scales[:, None] * axes / np.sqrt(np.maximum(np.abs(curvatures), self.width))

    @np.errstate(all="ignore")
    def _gain_by_scoring(self) -> float:
        """At least what a step of Fisher scoring would promise. It takes no evaluations."""
        _, vector, gradient = self.best
        if self.information is None or len(vector) > FEW:
            return np.inf
        steps = self._steps()
        try:
            basis = self._axes(self.information(vector, *vector + steps) / np.outer(*[steps.diagonal()] * 2))
        except ValueError:  # a neighbour is invalid
            return np.inf
        return np.inf if basis is None else float(np.sum((gradient @ basis) ** 2) / 2)

    @np.errstate(all="ignore")
    def _newton_step(self) -> tuple[float, np.ndarray | None]:
        """Try one. Return the gain that it promised, which no choice of units changes, and axes of equal curvature."""
        _, vector, gradient = self.best
        if not gradient.any():
            return 0.0, None
        if len(vector) > FEW:
            step = -gradient * self.width / np.abs(gradient).max()
            return float((gradient @ step) ** 2 / abs(2 * step @ self._curvature(vector, gradient, step))), None
        basis = self._axes(np.stack([self._curvature(vector, gradient, step) / step.max() for step in self._steps()]))
        if basis is None:
            return np.inf, None
        slopes = gradient @ basis
        self._seen(vector - basis @ slopes)
        return float(slopes @ slopes / 2), basis

    def _without_gradients(self) -> bool:
        from scipy.optimize import minimize

        for _ in range(3):  # a simplex can collapse early, so it must find nothing when started afresh
            before, origin = self.best[:2]
            sizes = np.maximum(np.abs(origin), 1)
            allowed = self._allowed()
            simplex = np.vstack([np.zeros_like(origin), 0.05 * np.eye(len(origin))])
            options = {"initial_simplex": simplex, "xatol": np.sqrt(self.eps), "fatol": allowed, "adaptive": True}

            def loss_at(steps: np.ndarray, origin: np.ndarray = origin, sizes: np.ndarray = sizes) -> float:
                return self._seen(origin + sizes * steps)[0]

            with np.errstate(all="ignore"):
                result = minimize(loss_at, simplex[0], method="Nelder-Mead", options=options)
            if result.success and before - self.best[0] <= 100 * allowed:
                return not self._is_a_spike()
        return False

    def _is_a_spike(self) -> bool:
        """Whether rounding, and not the loss, ended the descent: a scale has collapsed, or a number overflowed."""
        loss, vector, _ = self.best
        steps = np.diag(100 * self.eps * np.maximum(np.abs(vector), 1))
        nearby = np.array([[self.evaluate(vector + sign * step)[0] for sign in (1, -1)] for step in steps])
        changes = np.where(np.isfinite(nearby), np.abs(nearby - loss), np.inf)
        return bool((changes.min(1) > self.unit).any())
