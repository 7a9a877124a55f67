"""Calibration: whether a classifier's confidence matches its accuracy."""

import math
from collections.abc import Sequence

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray
from scipy.special import log_softmax

from mmbench.stats.intervals import wilson
from mmbench.stats.scores import Floats, Score, ratio

BINS = 10
AUROC_DECIMALS = 3  # a score's row has two counts for each distinct confidence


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

    return math.exp(scipy.optimize.minimize_scalar(loss, bounds=(-3, 3), method="bounded").x)


def calibration_error(confidence: ArrayLike, right: ArrayLike) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    return expected_error(confidence, right).value


def expected_error(confidence: ArrayLike, right: ArrayLike) -> Score:
    """The calibration error as a score. A row holds its gap under its bin, and then a count."""
    confident = np.asarray(confidence, float)
    gaps = np.eye(BINS)[_bins(confident)] * (confident - np.asarray(right, float))[:, None]
    return Score(np.column_stack([gaps, np.ones(len(gaps))]), _error_of)


def auroc(confidence: ArrayLike, right: ArrayLike) -> Score:
    """The chance that a right answer has more confidence than a wrong one. Ties count half."""
    rounded = np.asarray(confidence, float).round(AUROC_DECIMALS)
    values, ranks = np.unique(rounded, return_inverse=True)
    rows = np.zeros((len(ranks), 2 * len(values)), dtype=np.int8)
    rows[np.arange(len(ranks)), ranks + len(values) * np.asarray(right, int)] = 1
    return Score(rows, _auroc_of)


def reliability_bins(
    confidence: Floats, right: NDArray[np.bool_], weights: Floats
) -> list[dict[str, float]]:
    """Each filled bin's mean confidence and accuracy. The `weights` of one case add up to 1."""
    bins, found = _bins(confidence), []
    for inside in (bins == number for number in np.unique(bins)):
        cases = float(weights[inside].sum())
        stated, accuracy = (
            float(np.average(each[inside], weights=weights[inside])) for each in (confidence, right)
        )
        low, high = wilson(accuracy, math.ceil(round(cases, 6)))
        found.append(
            {"probability": stated, "accuracy": accuracy, "low": low, "high": high, "cases": cases}
        )
    return found


def coverage_curve(
    confidence: Floats, right: NDArray[np.bool_], weights: Floats
) -> list[dict[str, float]]:
    """For each whole percent that was stated: the share at or above it, and their accuracy."""
    rounded = confidence.round(2)
    return [
        {
            "threshold": float(least),
            "coverage": float(np.average(kept := rounded >= least, weights=weights)),
            "accuracy": float(np.average(right[kept], weights=weights[kept])),
        }
        for least in np.unique(rounded)[::-1]
    ]


def _bins(confidence: Floats) -> NDArray[np.intp]:
    return np.minimum((confidence * BINS).astype(np.intp), BINS - 1)


def _error_of(totals: Floats) -> Floats:
    return ratio(np.abs(totals[..., :-1]).sum(axis=-1), totals[..., -1])


def _auroc_of(totals: Floats) -> Floats:
    wrong, right = np.split(totals, 2, axis=-1)
    beaten = wrong.cumsum(axis=-1) - wrong / 2
    return ratio((right * beaten).sum(axis=-1), right.sum(axis=-1) * wrong.sum(axis=-1))
