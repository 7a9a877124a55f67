"""What a planned run can detect, from its pilot or else from assumptions."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from mmbench.analysis.comparison import shared_records
from mmbench.analysis.scored_arms import ScoredArm
from mmbench.analysis.significance import Side, describe_headline, select_measured
from mmbench.scoring.record import Key
from mmbench.stats.differences import ALPHA, POWER
from mmbench.stats.power import (
    ASSUMED,
    FEWEST_CASES,
    Variance,
    cases_needed,
    detectable,
    pilot_variance,
)

MIN_PILOT = 10  # cases
MIN_DIFFERENCE = 0.001


class _Pair(NamedTuple):
    variance: Variance
    cases: int
    first: ScoredArm
    second: ScoredArm


def planned_power(
    pilot: Sequence[ScoredArm], planned: Collection[Key], cases: int, difference: float
) -> dict[str, Any]:
    """What `cases` cases detect, and the cases that `difference` needs.

    Of the pilot's pairs of arms, the median one stands for all: the worst owes too much to chance.
    """
    pairs = sorted(_pairs(pilot, planned), key=lambda pair: pair.variance)
    median = pairs[len(pairs) // 2] if pairs else None
    variance = median.variance if median else ASSUMED
    headline = describe_headline(median.first.main) if median else None
    score = median.first.main.scores[median.first.main.primary_score] if median else None
    span = score.highest - score.lowest if score else 1.0

    def least(variance: float) -> float | None:
        found = detectable(variance, cases) if cases >= FEWEST_CASES else span
        return found if found < span else None

    def figures(variance: float) -> dict[str, Any]:
        return {"detectable": least(variance), "cases_needed": cases_needed(variance, difference)}

    ends = variance.low, variance.high
    return {
        "alpha": ALPHA,
        "power": POWER,
        "cases": cases,
        "difference": difference,
        "headline": headline,
        "pilot_cases": median.cases if median else None,
        "assumed_disagreement": None if median else list(ends),
        **figures(variance.value),
        "detectable_range": [least(each) for each in ends],
        "cases_needed_range": [cases_needed(each, difference) for each in ends],
        "pairs": [
            {"first": first.name, "second": second.name, "pilot_cases": size} | figures(its.value)
            for its, size, first, second in pairs
        ],
    }


def _pairs(arms: Sequence[ScoredArm], planned: Collection[Key]) -> Iterator[_Pair]:
    """Each pair with a planned arm, on the planned temperaments and repeats, under one headline."""
    names, plays = {key.arm for key in planned}, {(key.temperament, key.repeat) for key in planned}
    wanted = {
        arm.name: np.array([(r.key.temperament, r.key.repeat) in plays for r in arm.records], bool)
        for arm in arms
    }
    headline: set[tuple[str, str]] = set()
    for pair in combinations(arms, 2):
        first, second = pair
        kinds = {(arm.headline, arm.main.primary_score) for arm in pair}
        if not names & {first.name, second.name} or len(kinds | headline) > 1:
            continue
        one, other = (
            Side(arm.measures, shared & wanted[arm.name])
            for arm, shared in zip(pair, shared_records(pair), strict=True)
        )
        sides = select_measured(one, other, first.headline, paired=True)
        if not all(measure.usable(mask).any() for measure, mask in sides):
            continue
        ours, theirs = (measure.by_case(measure.primary_score, mask) for measure, mask in sides)
        if len(ours.rows) >= MIN_PILOT and (variance := pilot_variance(ours, theirs)):
            headline = kinds
            yield _Pair(variance, len(ours.rows), first, second)
