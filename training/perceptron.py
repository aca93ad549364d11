"""Fit a `Perceptron` by Adam, with a weight for every target value."""

import logging
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kde_tracker.arrays import Array
from kde_tracker.voting.learned_readout import Perceptron, sigmoid

log = logging.getLogger(__name__)

BATCH, RATE, DECAY = 512, 2e-3, 0.1
HUBER = 0.1  # errors beyond this count linearly


def gradients(network: Perceptron, inputs: Array, targets: Array, weights: Array, logits: int) -> list[Array]:
    """Per layer, of the mean weighted loss: cross-entropy on the first `logits` outputs, and Huber's on the rest."""
    *values, outputs = network.activations(inputs)
    slope = np.hstack([sigmoid(outputs[:, :logits]) - targets[:, :logits],
                       np.clip((outputs[:, logits:] - targets[:, logits:]) / HUBER, -1, 1)]) * weights / len(inputs)
    result = []
    for layer, value in zip(network.layers[::-1], values[::-1], strict=True):
        result.append(np.vstack([value.T @ slope, slope.sum(0)]))
        if value is not inputs:
            slope = slope @ layer[:-1].T * (value > 0)
    return result[::-1]


def fit(inputs: Array, targets: Array, weights: Array, hidden: Sequence[int], epochs: float, noise: Array,
        logits: int = 0) -> Perceptron:
    """Rows are examples. `noise`, a deviation per input, is added afresh at every step."""
    rng = np.random.default_rng(0)
    network = Perceptron(tuple(rng.normal(0, before**-0.5, (before + 1, after)).astype(np.float32)
                               for before, after in pairwise([inputs.shape[1], *hidden, targets.shape[1]])))
    means, squares = ([np.zeros_like(layer) for layer in network.layers] for _ in range(2))
    noises = (rng.normal(size=(40 * BATCH, len(noise))) * noise).astype(np.float32)
    steps = round(epochs * len(inputs) / BATCH)
    for step in range(steps):
        rows, start = rng.integers(len(inputs), size=BATCH), rng.integers(39 * BATCH)
        slopes = gradients(network, inputs[rows] + noises[start:start + BATCH], targets[rows].astype(np.float32),
                           weights[rows].astype(np.float32), logits)
        rate = RATE * min((step + 1) / 100, 1, 1.5 * (1 - step / steps))
        for layer, slope, mean, square in zip(network.layers, slopes, means, squares, strict=True):
            mean += 0.1 * (slope + 1e-12 - mean)  # the constants keep the means of idle units from going denormal
            square += 0.01 * (slope * slope + 1e-16 - square)
            layer -= rate * (mean / np.sqrt(square) + DECAY * layer)
    return network
