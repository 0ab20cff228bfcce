"""A little of everything that the base install promises, for `probabstract compare`."""

import numpy as np

import probabstract as pa
from probabstract import distributions, kernels, ops

X = np.linspace(0, 5, 20)


def loss(log_length, y):
    kernel = kernels.MaternFiveHalves(1.0, ops.exp(log_length))
    return -distributions.GaussianProcess(kernel, X, observation_noise_variance=0.1).log_prob(y)


def main():
    value, slope = pa.jit(pa.value_and_grad(loss))(0.0, np.sin(X))
    moves = distributions.Categorical(probs=[[0.9, 0.1], [0.2, 0.8]])
    chain = distributions.HiddenMarkovModel(moves[0], moves, distributions.Normal([1.0, 4.0], 1.0))
    pa.save(chain, "chain.safetensors")
    return {
        "GP loss": value,
        "its slope": slope,
        "HMM log likelihood": pa.load("chain.safetensors").log_prob(X),
        "draws": distributions.Gamma(2.0, 3.0).sample(3, seed=0),
    }
