"""Adam, for a loss that is estimated from minibatches."""

import numpy as np

from probabstract.optimize.descent import Evaluate, Stop

MEMORY, LONG_MEMORY = 0.9, 0.99
SETTLING = 0.25
"""The share of the steps, at the end, over which the learning rate falls to zero."""
WORTHWHILE = 1e-3
"""A smaller relative gain from one window of steps to the next counts as none."""


def adam(evaluate: Evaluate, start: np.ndarray, steps: int, learning_rate: float) -> Stop:
    """It has converged if the loss had levelled off before the rate began to fall."""
    vector, mean, square = start, np.zeros_like(start), np.zeros_like(start)
    losses: list[float] = []
    for step in range(steps):
        loss, gradient = evaluate(vector)
        if not (np.isfinite(loss) and np.isfinite(gradient).all()):
            continue
        losses.append(loss)
        mean, square = mean + (1 - MEMORY) * (gradient - mean), square + (1 - LONG_MEMORY) * (gradient**2 - square)
        size = np.sqrt(square / (1 - LONG_MEMORY ** len(losses))) + 1e-12
        rate = learning_rate * min(1.0, (1 - step / steps) / SETTLING)
        vector = vector - rate * mean / (1 - MEMORY ** len(losses)) / size
    window = len(losses) // 4
    if len(losses) < 0.9 * steps or window < 2:
        return Stop(vector, losses[-1] if losses else np.inf, False, "too few steps had a finite loss")
    earlier, later, last = np.reshape(losses[-3 * window :], (3, window))
    noise = 2 * np.sqrt(np.var(np.diff(later)) / window)
    is_level = earlier.mean() - later.mean() <= noise + WORTHWHILE * abs(later.mean())
    message = "the loss has levelled off" if is_level else f"the loss was still falling at max_iterations={steps}"
    return Stop(vector, float(last.mean()), bool(is_level), message)
