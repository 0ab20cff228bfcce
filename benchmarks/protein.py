"""The sparse process on the UCI protein data, against its published test error of 0.719 (0.007 over ten splits).

`python -m benchmarks.protein PATH.csv [BACKEND] [SPLIT]`, for a file with a header, nine inputs and then the target.
"""

import sys
import time

import numpy as np

import probabstract as pa

TRAINING_ROWS, INDUCING_POINTS, ITERATIONS = 41_157, 100, 300


def main(path: str, backend: str = "numpy", split: str = "0") -> None:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    table = (table - table.mean(0)) / table.std(0)
    np.random.RandomState(int(split)).shuffle(table)
    train, test = table[:TRAINING_ROWS], table[TRAINING_ROWS:]
    with pa.using(backend=backend):
        began = time.perf_counter()
        kernel = pa.kernels.ExponentiatedQuadratic()
        start = pa.distributions.SparseGaussianProcess(kernel, train[:, :-1], INDUCING_POINTS)
        result = pa.infer.fit(start, train[:, -1], max_iterations=ITERATIONS)
        posterior = result.distribution.posterior_predictive(train[:, -1], test[:, :-1])
        error = np.sqrt(np.mean((pa.to_numpy(posterior.mean()) - test[:, -1]) ** 2))
        score = pa.to_numpy(pa.distributions.Normal(posterior.mean(), posterior.stddev()).log_prob(test[:, -1])).mean()
    print(f"{backend}, split {split}: RMSE {error:.4f}, test log likelihood {score:.4f}")
    print(f"{result.evaluations} evaluations in {time.perf_counter() - began:.0f} s; {result.message}")


if __name__ == "__main__":
    main(*sys.argv[1:])
