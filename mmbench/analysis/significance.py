"""Tests between two sets of consultations: two arms, or two groups within an arm."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mmbench.scoring.diagnosis import Answers
from mmbench.scoring.measure import Mask, Measure
from mmbench.scoring.measure_info import Label
from mmbench.stats.differences import (
    Difference,
    benjamini_hochberg,
    by_jackknife,
    mann_whitney,
    paired_bootstrap,
    permutation_test,
    wilcoxon,
)
from mmbench.stats.scores import Score

Test = dict[str, Any]
LIST_LEAD = "Weighted F1"
HEADLINE, SECONDARY = "headline", "secondary"
PER_CASE_MEASURES = ("utterances", "mini_cex")


@dataclass(frozen=True)
class Side:
    measures: Mapping[str, Measure | None]
    chosen: Mask

    def measure(self, name: str) -> Measure:
        measure = self.measures[name]
        assert measure is not None
        return measure


def used(first: Side, second: Side, name: str, paired: bool) -> list[tuple[Measure, Mask]]:
    """Each side's measure with its measured consultations: if paired, of the cases both have."""
    sides = [(s.measure(name), s.measure(name).usable(s.chosen)) for s in (first, second)]
    if not paired:
        return sides
    ours, theirs = (measure.cases[mask] for measure, mask in sides)
    common = np.intersect1d(ours, theirs)
    return [(measure, mask & np.isin(measure.cases, common)) for measure, mask in sides]


def described(first: Score, second: Score, difference: Difference | None) -> Test:
    values = [None if np.isnan(score.value) else score.value for score in (first, second)]
    span = first.highest - first.lowest  # with few cases an interval can reach past the scale
    interval = difference and [min(max(end, -span), span) for end in difference.interval]
    return {
        "first": values[0],
        "second": values[1],
        "difference": None if None in values else first.value - second.value,
        "interval": interval,
    }


def rank_tests(first: Side, second: Side, kind: str, paired: bool) -> Iterator[tuple[str, Test]]:
    """On per-case values: Wilcoxon's signed-rank test if paired, and otherwise Mann-Whitney's."""
    for name in (kind, *PER_CASE_MEASURES):
        if first.measures.get(name) is None or second.measures.get(name) is None:
            continue
        if name == kind and not isinstance(first.measure(name), Answers):
            continue
        sides = used(first, second, name, paired)
        for score in ["accuracy"] if name == kind else sides[0][0].scores:
            one, other = (measure.by_case(score, mask) for measure, mask in sides)
            if not _fewest(one, other):
                continue
            p = _by_ranks(one, other, paired)
            title = name if score == "mean" else score
            test = described(one, other, None) | {"cases": _fewest(one, other), "p": p}
            yield title, test | {"measure": name, "score": score}


def _fewest(first: Score, second: Score) -> int:
    return min(len(first.rows), len(second.rows))


def _by_ranks(first: Score, second: Score, paired: bool) -> float:
    values = first.value_of(first.rows), second.value_of(second.rows)
    return wilcoxon(values[0] - values[1])[1] if paired else mann_whitney(*values)


def resampled(first: Score, second: Score, *, by_ranks: bool = False) -> Test:
    """A paired test, with its bootstrap interval and the least that it could have found."""
    difference = paired_bootstrap(first, second)
    test = described(first, second, difference) | {"cases": len(first.rows), "p": None}
    if difference:
        least = difference.detectable()
        test["p"] = _by_ranks(first, second, True) if by_ranks else permutation_test(first, second)
        test["detectable"] = least if least < first.highest - first.lowest else None
    return test


def labelled(measure: Measure, score: str) -> dict[str, str]:
    label = measure.about.labels[score] if measure.about else Label(LIST_LEAD)
    title = f"{measure.about.title}: {label.title}" if measure.about else label.title
    return {"title": title, "unit": label.unit}


def labelled_tests(
    first: Side, second: Side, kind: str, paired: bool
) -> Iterator[tuple[str, Test]]:
    """Of each score that describes itself. One that is pooled has no per-case value to rank."""
    for name, ours in first.measures.items():
        if not ours or not ours.about or not (theirs := second.measures.get(name)):
            continue
        sides = used(first, second, name, paired)
        for score, label in ours.about.labels.items():
            if not label.compared or score not in theirs.scores:
                continue
            one, other = (m.by_case(score, mask) for m, mask in sides)
            if np.isnan(one.value + other.value):
                continue
            by_ranks = one.is_mean and other.is_mean
            if paired:
                test = resampled(one, other, by_ranks=by_ranks)
            else:
                test = _unpaired(one, other, by_ranks)
            key = score if name == kind else name if score == "mean" else f"{name}.{score}"
            yield key, test | labelled(ours, score) | {"measure": name, "score": score}


def _unpaired(first: Score, second: Score, by_ranks: bool) -> Test:
    difference = by_jackknife(first, second, paired=False)
    p = _by_ranks(first, second, False) if by_ranks else difference.p if difference else None
    return described(first, second, difference) | {"cases": _fewest(first, second), "p": p}


def adjust(contrasts: Sequence[Mapping[str, Any]], alpha: float) -> None:
    """Benjamini-Hochberg in two families: these contrasts' headline tests, and all their others."""
    families: dict[str, list[Test]] = {HEADLINE: [], SECONDARY: []}
    for each in contrasts:
        for score, test in each["tests"].items():
            if test.get("p") is not None:
                families[HEADLINE if score == each["lead"] else SECONDARY].append(test)
    for family, tests in families.items():
        for test, p in zip(tests, benjamini_hochberg([t["p"] for t in tests]), strict=True):
            test |= {"p_adjusted": p, "significant": p <= alpha}
            test |= {"family": family, "family_size": len(tests)}
