"""The score of a case's own criteria with points, by HealthBench's rule."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mmbench.cases.case import Case, PointCriterion
from mmbench.consultation.rubric import Rating
from mmbench.scoring.measure import NOT_APPLICABLE, Mask, Measure, only_if_any, rated_status
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import Score, pooled

CRITERIA = "criteria"  # the assessor's task, and the measure
TITLE = "The cases' own criteria"
NOTE = (
    "A case scores the points that were met over its positive points, which may be below 0. Only "
    "the mean is clipped to 0 to 100; tests compare it unclipped. A doctor who gave no answer "
    "scores 0."
)


def numbered(case: Case) -> dict[str, PointCriterion]:
    """A case's criteria, by their keys in a rating."""
    return {str(number): each for number, each in enumerate(case.criteria, 1)}


def possible_points(criteria: Iterable[PointCriterion]) -> float:
    return sum(each.points for each in criteria if each.points > 0)


@dataclass(frozen=True)
class _Clipped(Measure):
    """A measure whose means, and their intervals, are never shown below 0."""

    def summary(self, chosen: Mask | None = None) -> dict[str, Any]:
        found = super().summary(chosen)
        for name in self.scores:
            if found[name] is not None:
                found[name] = max(found[name], 0.0)
            if interval := found["intervals"][name]:
                found["intervals"][name] = tuple(max(end, 0.0) for end in interval)
        return found


def points_measure(records: Sequence[Record], assessor: str) -> Measure | None:
    """The score of all criteria, and of each tag's. None if no case has positive points."""
    if not any(possible_points(record.case.criteria) for record in records):
        return None
    ratings = [record.rating(assessor, CRITERIA) for record in records]
    tags = {t for r in records for each in r.case.criteria if each.points > 0 for t in each.tags}
    scores, labels = {"score": _score(records, ratings, None)}, {"score": Label("Score")}
    for tag in sorted(tags):
        scores[f"tag:{tag}"], labels[f"tag:{tag}"] = _score(records, ratings, tag), Label(tag)
    statuses = [
        only_if_any(rating and rating.scores, rated_status(record, assessor, CRITERIA))
        if possible_points(record.case.criteria)
        else NOT_APPLICABLE
        for record, rating in zip(records, ratings, strict=True)
    ]
    about = MeasureInfo(
        TITLE, labels, "score", NOTE, judged=True, table_file=CRITERIA, in_summary=True
    )
    return _Clipped([record.key.case_id for record in records], statuses, scores, about=about)


def _score(records: Sequence[Record], ratings: Sequence[Rating | None], tag: str | None) -> Score:
    values, counts, lowest = [], [], 0.0
    for record, rating in zip(records, ratings, strict=True):
        criteria = {k: c for k, c in numbered(record.case).items() if tag is None or tag in c.tags}
        met = sum(c.points for k, c in criteria.items() if rating and rating.scores.get(k))
        possible = possible_points(criteria.values())
        values.append(met / possible if possible else 0.0)
        counts.append(bool(possible))
        if possible:
            lowest = min(lowest, sum(min(c.points, 0) for c in criteria.values()) / possible)
    return pooled(values, counts, lowest)
