"""Textbook tests. Each returns plain numbers, or raises `UndefinedError` with the reason."""

import math
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from mmbench.stats.differences import Difference
from mmbench.stats.intervals import UPPER_TAIL
from mmbench.stats.reliability import mean_squares
from mmbench.stats.scores import EPSILON, round_noise
from mmbench.stats.undefined import require

CONFIDENCE = 2 * UPPER_TAIL - 1
Samples = Sequence[Sequence[float]]


def _within(samples: Samples) -> tuple[float, int]:
    """The pooled variance and its degrees of freedom."""
    dof = sum(map(len, samples)) - len(samples)
    require(dof > 0, "each system has a single score")
    variance = sum(len(each) * float(np.var(each)) for each in samples) / dof
    require(variance > EPSILON**2, "the scores do not vary within any system")
    return variance, dof


def _f_test(ratio: float, *dof: int) -> dict[str, Any]:
    return {"f": ratio, "freedom": list(dof), "p": float(scipy.stats.f.sf(ratio, *dof))}


def anova(samples: Samples) -> dict[str, Any]:
    variance, dof = _within(samples)
    centre = np.concatenate(samples).mean()
    between = sum(len(each) * float(np.mean(each) - centre) ** 2 for each in samples)
    return _f_test(between / (len(samples) - 1) / variance, len(samples) - 1, dof)


def tukey(samples: Samples) -> list[dict[str, Any]]:
    """Tukey-Kramer: first minus second, for the pairs in the order of `combinations`."""
    variance, dof = _within(samples)
    ranges = scipy.stats.studentized_range(len(samples), dof)
    critical, pairs = float(ranges.ppf(CONFIDENCE)), []
    for first, second in combinations(samples, 2):
        gap = float(np.mean(first) - np.mean(second))
        error = math.sqrt(variance / 2 * (1 / len(first) + 1 / len(second)))
        interval = [gap - critical * error, gap + critical * error]
        p = float(ranges.sf(abs(gap) / error))
        pairs.append({"difference": gap, "interval": interval, "p": p})
    return pairs


def blocked_anova(table: ArrayLike) -> dict[str, Any]:
    """ANOVA of whether the columns differ, with each row as a block."""
    squares = mean_squares(table)
    require(squares.error, "the differences are the same in every scenario")
    return _f_test(squares.columns / squares.error, squares.k - 1, squares.error_dof)


def paired_t(gaps: Sequence[float], comparisons: int = 1) -> dict[str, Any]:
    """Paired t-test. Its p-value and interval are Bonferroni-corrected for `comparisons`."""
    require(len(gaps) > 1, "it needs two pairs of scores")
    gap = Difference(float(np.mean(gaps)), float(scipy.stats.sem(gaps)), len(gaps) - 1)
    require(gap.error > EPSILON, f"every pair differs by the same amount, {gap.value:g}")
    half_width = gap.error * float(scipy.stats.t.isf((1 - UPPER_TAIL) / comparisons, gap.dof))
    return {
        "n": len(gaps),
        "difference": gap.value,
        "interval": [gap.value - half_width, gap.value + half_width],
        "t": gap.value / gap.error,
        "p": bonferroni(gap.p, comparisons),
    }


def bonferroni(p: float, comparisons: int) -> float:
    return min(1.0, p * comparisons)


def kruskal_wallis(samples: Samples) -> dict[str, Any]:
    rounded = [round_noise(each) for each in samples]
    require(np.ptp(np.concatenate(rounded)), "every score is the same")
    require(max(map(len, samples)) > 1, "each system has a single score")
    h = max(float(scipy.stats.kruskal(*rounded).statistic), 0.0)  # rounding can make it negative
    return {
        "h": h,
        "freedom": len(samples) - 1,
        "p": float(scipy.stats.chi2.sf(h, len(samples) - 1)),
    }


def prevalence_ratio(events_a: int, n_a: int, events_b: int, n_b: int) -> dict[str, Any]:
    """The ratio of two shares, with Katz's interval and the matching Wald test."""
    require(events_a and events_b, "one of the two has no score at or under the threshold")
    require(events_a < n_a or events_b < n_b, "every score is at or under the threshold")
    ratio = (events_a / n_a) / (events_b / n_b)
    error = math.sqrt(1 / events_a - 1 / n_a + 1 / events_b - 1 / n_b)
    factor = math.exp(scipy.stats.norm.ppf(UPPER_TAIL) * error)
    p = float(2 * scipy.stats.norm.sf(abs(math.log(ratio)) / error))
    return {"ratio": ratio, "interval": [ratio / factor, ratio * factor], "p": p}


def pearson(xs: Sequence[float], ys: Sequence[float]) -> dict[str, Any]:
    require(len(xs) > 3, "it needs four pairs of values")
    require(min(np.ptp(xs), np.ptp(ys)) > EPSILON, "one of the two does not vary")
    found = scipy.stats.pearsonr(xs, ys)
    interval = [float(end) for end in found.confidence_interval(CONFIDENCE)]
    r, p = float(found.statistic), float(found.pvalue)
    return {"n": len(xs), "r": r, "interval": interval, "p": p}
