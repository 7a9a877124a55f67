"""Tests between two sets of consultations: two arms, or two groups within an arm."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmbench.scoring.diagnosis import Answers
from mmbench.scoring.measures import Mask, Measure
from mmbench.stats.differences import (
    Difference,
    benjamini_hochberg,
    mann_whitney,
    wilcoxon,
)
from mmbench.stats.scores import Score

Test = dict[str, Any]
PER_CASE_MEASURES = ("utterances", "mini_cex")


@dataclass(frozen=True)
class Side:
    measures: Mapping[str, Measure | None]
    chosen: Mask

    def answers(self, kind: str) -> Answers:
        measure = self.measures[kind]
        assert isinstance(measure, Answers)
        return measure


def used(first: Side, second: Side, name: str, paired: bool) -> list[tuple[Measure, Mask]]:
    """Each side's measure with its measured consultations: if paired, of the cases both have."""
    sides = []
    for side in (first, second):
        measure = side.measures[name]
        assert measure is not None
        sides.append((measure, side.chosen & measure.measured))
    if not paired:
        return sides
    ours, theirs = (measure.cases[mask] for measure, mask in sides)
    common = np.intersect1d(ours, theirs)
    return [(measure, mask & np.isin(measure.cases, common)) for measure, mask in sides]


def described(first: Score, second: Score, difference: Difference | None) -> Test:
    values = [None if np.isnan(score.value) else score.value for score in (first, second)]
    return {
        "first": values[0],
        "second": values[1],
        "difference": None if None in values else first.value - second.value,
        "interval": difference.interval if difference else None,
    }


def rank_tests(first: Side, second: Side, kind: str, paired: bool) -> Iterator[tuple[str, Test]]:
    """On per-case values: Wilcoxon's signed-rank test if paired, and otherwise Mann-Whitney's."""
    for name in (kind, *PER_CASE_MEASURES):
        if first.measures.get(name) is None or second.measures.get(name) is None:
            continue
        sides = used(first, second, name, paired)
        for score in ["accuracy"] if name == kind else sides[0][0].scores:
            one, other = (measure.by_case(score, mask) for measure, mask in sides)
            if min(len(one.rows), len(other.rows)) == 0:
                continue
            values = one.value_of(one.rows), other.value_of(other.rows)
            p = wilcoxon(values[0] - values[1])[1] if paired else mann_whitney(*values)
            title = name if score == "mean" else score
            yield title, described(one, other, None) | {"cases": min(map(len, values)), "p": p}


def adjust(contrasts: Sequence[Mapping[str, Any]], alpha: float) -> None:
    """Benjamini-Hochberg over all the tests of these contrasts."""
    tests = [t for each in contrasts for t in each["tests"].values() if t.get("p") is not None]
    for test, p in zip(tests, benjamini_hochberg([t["p"] for t in tests]), strict=True):
        test |= {"p_adjusted": p, "significant": p <= alpha}
