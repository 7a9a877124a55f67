"""How many cases a paired test needs, and what difference a number of cases can detect."""

import math
from bisect import bisect_left
from dataclasses import dataclass

import numpy as np
import scipy

from mmbench.stats.differences import Difference
from mmbench.stats.intervals import jackknife, leave_one_out
from mmbench.stats.scores import EPSILON, Score, pooled

FEWEST_CASES, MOST_CASES = 2, 10**9
PILOT_TAIL = 0.1  # so a pilot's range holds the true variance about four times in five


@dataclass(frozen=True, order=True)
class Variance:
    """The variance of one case's difference between two arms, and the range that it may lie in."""

    value: float
    low: float
    high: float


# Where one arm is right and the other wrong on a share of cases, the variance is about that share.
ASSUMED = Variance(0.25, 0.1, 0.4)


def detectable(variance: float, cases: int) -> float:
    """The difference that so many cases detect, by the rule of `Difference.detectable`."""
    error = max(math.sqrt(variance / cases), 1 / cases)
    return Difference(0.0, error, cases - 1).detectable()


def cases_needed(variance: float, difference: float) -> int:
    """The fewest cases that detect this difference."""
    counts = range(FEWEST_CASES, MOST_CASES)
    return FEWEST_CASES + bisect_left(
        counts, True, key=lambda cases: detectable(variance, cases) <= difference
    )


def pilot_variance(first: Score, second: Score) -> Variance | None:
    """The variance that a pilot shows. Both scores must hold the same cases in order."""
    cases = len(first.rows)
    gaps = leave_one_out(_over_all_classes(first)) - leave_one_out(_over_all_classes(second))
    if not np.isfinite(gaps).all():
        return None
    squares = (cases * (gaps - gaps.mean())) ** 2
    value = cases * jackknife(0, gaps)[1] ** 2
    if math.isfinite(span := first.highest - first.lowest):
        # One more case that differs fully: arms that agreed so far may differ on the next.
        squares, value = np.append(squares, span**2), (cases * value + span**2) / (cases + 1)
    if value < EPSILON:
        return None
    # Satterthwaite's degrees of freedom: where few cases make the variance, two for each.
    spread = float((squares**2).sum() / squares.sum() ** 2) - 1 / len(squares)
    dof = min(2 / max(spread, EPSILON), cases - 1)
    low, high = value * dof / scipy.stats.chi2.ppf([1 - PILOT_TAIL, PILOT_TAIL], dof)
    return Variance(value, float(low), float(min(high, span**2)))


def _over_all_classes(score: Score) -> Score:
    """An F1 with its classes pooled, whose variance falls as one over the number of cases.

    That of F1 itself does not while classes hold a case or two, nor does its allowance for bias.
    """
    if not score.is_f1:
        return score
    hits, support, predicted = (part.sum(axis=1) for part in np.split(score.rows, 3, axis=1))
    return pooled(2 * hits, support + predicted)
