"""Agreement between raters, and ranks among candidates."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import scipy
from numpy.typing import ArrayLike

from mmbench.stats.intervals import UPPER_TAIL
from mmbench.stats.scores import EPSILON


def _equal_pairs(first: Sequence[Hashable], second: Sequence[Hashable]) -> int:
    """Count the equal pairs among all pairs of one score from each rater."""
    theirs = Counter(second)
    return sum(times * theirs[score] for score, times in Counter(first).items())


def cohen_kappa(first: Sequence[Hashable], second: Sequence[Hashable]) -> float | None:
    """Cohen's kappa. None if chance alone would always agree, as when neither rater varies."""
    count, by_chance = len(first), _equal_pairs(first, second)
    if by_chance == count * count:
        return None
    agreed = sum(one == other for one, other in zip(first, second, strict=True))
    return (agreed * count - by_chance) / (count * count - by_chance)


def kappa_error(first: Sequence[Hashable], second: Sequence[Hashable], kappa: float) -> float:
    """Kappa's large-sample standard error, after Fleiss, Cohen and Everitt."""
    count, ours, theirs = len(first), Counter(first), Counter(second)
    by_chance = _equal_pairs(first, second) / count**2
    influences = [
        (one == other) - (1 - kappa) * (theirs[one] + ours[other]) / count
        for one, other in zip(first, second, strict=True)
    ]
    return float(np.std(influences)) / (1 - by_chance) / math.sqrt(count)


def kappa_interval(kappa: float, error: float) -> list[float] | None:
    """Kappa's 95% interval. None if the error is zero, which is no proof of certainty."""
    half_width = float(scipy.stats.norm.ppf(UPPER_TAIL)) * error
    return (
        [max(kappa - half_width, -1.0), min(kappa + half_width, 1.0)] if error > EPSILON else None
    )


def weighted_kappa(
    first: ArrayLike, second: ArrayLike, power: int, ranks: bool = False
) -> float | None:
    """Weighted kappa: linear with `power` 1, and quadratic with 2.

    Distance is that of the scores or, with `ranks`, of their ranks, as in irr and scikit-learn.
    """
    scores, steps = np.unique(np.concatenate([first, second]), return_inverse=True)
    if len(scores) < 2:
        return None
    ours, theirs = np.split(steps, 2)
    places = np.arange(len(scores)) if ranks else scores
    shares = [np.bincount(each, minlength=len(scores)) / len(each) for each in (ours, theirs)]
    by_chance = shares[0] @ np.abs(places[:, None] - places) ** power @ shares[1]
    return float(1 - (np.abs(places[ours] - places[theirs]) ** power).mean() / by_chance)


def mean_ranks(scores: ArrayLike) -> list[float]:
    """Each column's mean rank over the rows. The highest score in a row ranks first."""
    return [
        float(rank)
        for rank in scipy.stats.rankdata(-np.asarray(scores, float), axis=1).mean(axis=0)
    ]
