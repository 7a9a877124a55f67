"""Prediction-powered inference: an assessor's mean, corrected by people's scores of a few cases.

The method is that of Angelopoulos et al. (2023), with their tuned weight L.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtri, stdtrit

from mmbench.stats.intervals import UPPER_TAIL, Estimate
from mmbench.stats.scores import EPSILON, Floats
from mmbench.stats.undefined import require

FEWEST_CASES = 10
# A sample that holds few disagreements by luck is both off and too sure of itself. So the variance
# gets that of one more, and is at least that of three.
ADDED_DISAGREEMENTS, FEWEST_DISAGREEMENTS = 1, 3

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class PoweredMean:
    """An estimate and its weight L. Its variance is the squares of `rated`, plus `of_others`."""

    value: float
    reliance: float
    rated: Floats
    of_others: float

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval for large samples."""
        error = math.sqrt(self.rated @ self.rated + self.of_others)
        half_width = float(ndtri(UPPER_TAIL)) * error
        return self.value - half_width, self.value + half_width


def powered_mean(
    people: ArrayLike,
    assessor: ArrayLike,
    others: ArrayLike,
    *,
    reliance: float | None = None,
    weights: ArrayLike | None = None,
    whole_cases: ArrayLike | None = None,
    spread: float | None = None,
) -> PoweredMean:
    """The mean that people would give: L mean(`others`) + mean(`people` - L `assessor`).

    It is computed from the assessor's mean of all cases, which is the same for an even draw, and
    stays right under `weights`, where the other cases are no fair sample either.

    Args:
        people: People's score of each rated case, and `assessor` the assessor's.
        others: The assessor's scores of the other cases.
        reliance: L. By default the one that gives the least variance.
        whole_cases: The assessor's score of each rated case, if people saw only a part of it.
        spread: The variance of the assessor's scores of such parts.
    """
    y, f, u = (np.asarray(each, dtype=float) for each in (people, assessor, others))
    own = f if whole_cases is None else np.asarray(whole_cases, dtype=float)
    w = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=float)
    w, every = w / w.sum(), np.concatenate([own, u])
    unrated = len(u) / len(every)
    if reliance is None:
        spread = float(every.var(ddof=1)) if spread is None else spread
        slope = max(float(w @ ((y - w @ y) * (f - w @ f))), 0) / spread if spread > EPSILON else 0
        slope = min(slope, 1 / unrated if unrated else 1)
    else:
        slope = reliance / unrated if unrated else 0
    gaps = y - slope * f
    return PoweredMean(
        value=float(slope * every.mean() + w @ gaps),
        reliance=slope * unrated,
        rated=w * (gaps - w @ gaps) + slope * (own - own.mean()) / len(every),
        of_others=float(slope**2 * len(u) * u.var()) / len(every) ** 2 if len(u) else 0,
    )


@dataclass(frozen=True)
class Scale:
    """A score's ends, and the least by which two scores can differ."""

    lowest: float
    highest: float
    step: float

    @property
    def of_differences(self) -> "Scale":
        span = self.highest - self.lowest
        return Scale(-span, span, self.step)


@dataclass(frozen=True)
class Sample:
    """People's scores of some scenarios, and the assessor's of all. A case may have several.

    `cases` and `assessed` have an entry for each scenario. `drawn` indexes them, and the rest have
    one for each drawn scenario. `skipped` is the share of the draw that people passed over.
    """

    cases: Indices
    assessed: Floats
    drawn: Indices
    probabilities: Floats
    people: Floats
    assessor: Floats
    skipped: float = 0


@dataclass(frozen=True)
class Corrected:
    """The corrected mean, the people's alone, and how many cases they rest on."""

    corrected: Estimate
    people: Estimate
    reliance: float
    rated_cases: int
    effective_cases: float


def correct(sample: Sample, scale: Scale) -> Corrected:
    """The mean over cases, with intervals that also hold for few ratings and uneven weights."""
    _, case_of, sizes = np.unique(sample.cases, return_inverse=True, return_counts=True)
    rated, rated_of = np.unique(case_of[sample.drawn], return_inverse=True)
    require(
        len(rated) >= FEWEST_CASES,
        f"people have rated {len(rated)} cases, and at least {FEWEST_CASES} are needed",
    )
    parts = 1 / (sample.probabilities * sizes[case_of[sample.drawn]])
    weights = np.bincount(rated_of, parts)
    y, f = (np.bincount(rated_of, parts * s) / weights for s in (sample.people, sample.assessor))
    weights = weights / weights.sum()
    effective = float(1 / (weights @ weights))
    require(
        effective > FEWEST_CASES - EPSILON,
        f"the draw is so uneven that {len(rated)} rated cases count as {effective:.1f}, and at "
        f"least {FEWEST_CASES} are needed",
    )
    by_case = np.bincount(case_of, sample.assessed) / sizes

    def estimate(reliance: float | None) -> tuple[Estimate, float]:
        found = powered_mean(
            *(y, f, np.delete(by_case, rated)),
            reliance=reliance,
            weights=weights,
            whole_cases=by_case[rated],
            spread=float(sample.assessed.var(ddof=1)),
        )
        # As in the jackknife: a case pulls the mean towards itself, and so hides its own error.
        variance = float(np.sum((found.rated / (1 - weights)) ** 2)) + found.of_others
        one = (scale.step / effective) ** 2
        variance = max(variance + ADDED_DISAGREEMENTS * one, FEWEST_DISAGREEMENTS * one)
        half_width = float(stdtrit(effective - 2, UPPER_TAIL)) * math.sqrt(variance)
        half_width += sample.skipped * (scale.highest - scale.lowest)
        value = min(max(found.value, scale.lowest), scale.highest)
        ends = max(value - half_width, scale.lowest), min(value + half_width, scale.highest)
        return Estimate(value, ends), found.reliance

    corrected, reliance = estimate(None)
    return Corrected(corrected, estimate(0)[0], reliance, len(rated), effective)
