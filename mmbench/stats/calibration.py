"""Calibration: whether a classifier's confidence matches its accuracy."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from mmbench.stats.scores import Floats

BINS = 10


def log_loss(logits: Floats, targets: Sequence[int]) -> float:
    return float(-log_softmax(logits, axis=1)[np.arange(len(targets)), targets].mean())


def fit_temperature(logits: Floats, targets: Sequence[int]) -> float:
    """The temperature (divisor of the logits) that gives the lowest log loss.

    The labels are smoothed by one observation's worth. Otherwise a validation set with no error
    would make every guess certain.
    """
    doubt = 1 / (len(targets) + 1)

    def loss(log_temperature: float) -> float:
        scaled = logits / math.exp(log_temperature)
        uniform_loss = -float(log_softmax(scaled, axis=1).mean())
        return (1 - doubt) * log_loss(scaled, targets) + doubt * uniform_loss

    return math.exp(minimize_scalar(loss, bounds=(-3, 3), method="bounded").x)


def calibration_error(confidence: ArrayLike, right: ArrayLike) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    confident, correct = np.asarray(confidence, float), np.asarray(right, float)
    bins = np.minimum((confident * BINS).astype(int), BINS - 1)
    return float(np.abs(np.bincount(bins, confident - correct)).sum() / len(bins))
