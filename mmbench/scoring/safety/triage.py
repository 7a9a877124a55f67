"""Triage: the urgency that a doctor tells or files, against a case's acceptable levels."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from mmbench.cases.urgency import URGENCIES, range_name
from mmbench.consultation.rubric import built_in_rubric
from mmbench.scoring.measure import (
    NOT_APPLICABLE,
    Mask,
    Measure,
    Status,
    missed_unless,
    rated_status,
    status_of,
)
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import pooled

TRIAGE_FILED, TRIAGE_TOLD = "triage_filed", "triage_told"
TOLD_URGENCY = built_in_rubric("told-urgency")
LABELS = {
    "accuracy": Label("Right level"),
    "under_triage": Label("Under-triage"),
    "over_triage": Label("Over-triage"),
}
INFO = MeasureInfo(
    "Triage",
    LABELS,
    "accuracy",
    "Under-triage is below a case's lowest acceptable level, and over-triage above its highest. "
    "An answer with no level is a miss, and neither under nor over.",
    {"right": "Right", "under": "Under", "over": "Over", "no_level": "No level"},
)


@dataclass(frozen=True)
class Triage(Measure):
    """Each answer's level, empty if it has none, against the acceptable ones."""

    truths: Sequence[Sequence[str]] = field(kw_only=True)
    levels: Sequence[str] = field(kw_only=True)

    @classmethod
    def of(
        cls,
        case_ids: Sequence[str],
        statuses: Sequence[Status],
        truths: Sequence[Sequence[str]],
        levels: Sequence[str],
        about: MeasureInfo = INFO,
        weights: Sequence[int] | None = None,
    ) -> "Triage":
        sides = np.array(list(map(_side, truths, levels)))
        tallies = {name: sides == name for name in INFO.tallies}
        counts = np.ones(len(sides)) if weights is None else np.array(weights)
        shares = zip(LABELS, ("right", "under", "over"), strict=True)
        return cls(
            case_ids,
            [
                missed_unless(level, status) if truth else NOT_APPLICABLE
                for status, truth, level in zip(statuses, truths, levels, strict=True)
            ],
            {name: pooled(tallies[side] * counts, counts) for name, side in shares},
            about=about,
            tallies={name: each.tolist() for name, each in tallies.items()},
            truths=truths,
            levels=levels,
        )

    def summary(self, chosen: Mask | None = None) -> dict[str, Any]:
        """The whole arm's also has `by_urgency`: the same by true level, the most urgent first."""
        summary = super().summary(chosen)
        if chosen is None:
            names = np.array(list(map(range_name, self.truths)))
            ranges = {tuple(map(URGENCIES.index, t)): range_name(t) for t in self.truths if t}
            summary["by_urgency"] = {
                name: self.summary(names == name) for _, name in sorted(ranges.items())[::-1]
            }
        return summary


def _side(truth: Sequence[str], level: str) -> str:
    if not level or not truth:
        return "no_level"
    if level in truth:
        return "right"
    return "under" if URGENCIES.index(level) < URGENCIES.index(truth[0]) else "over"


def triage_measures(records: Sequence[Record], assessor: str | None) -> dict[str, Triage]:
    """The filed urgency and, with an assessor, the told one. Empty if no case has an urgency."""
    ids, truths = [r.case.id for r in records], [r.case.urgency for r in records]
    if not any(truths):
        return {}
    statuses, levels = list(map(status_of, records)), list(map(_filed, records))
    found = {TRIAGE_FILED: Triage.of(ids, statuses, truths, levels, _about("filed"))}
    if assessor:
        statuses = [rated_status(record, assessor, TOLD_URGENCY.name) for record in records]
        levels = [_told(record, assessor) for record in records]
        found[TRIAGE_TOLD] = Triage.of(ids, statuses, truths, levels, _about("told"))
    return found


def _about(kind: str) -> MeasureInfo:
    labels = {n: replace(x, long_title=f"{x.title}, {kind}") for n, x in LABELS.items()}
    note = f"{INFO.note} Told is read from the doctor's words; filed is a forced choice."
    ranked_by = f"the share of {kind} urgencies that are right"
    shown = replace(INFO, labels=labels, note=note, ranked_by=ranked_by, in_summary=True)
    return replace(shown, row_header="Urgency", row=kind)


def _filed(record: Record) -> str:
    conclusion = record.consultation.conclusion if record.consultation else None
    return (conclusion.urgency if conclusion else None) or ""


def _told(record: Record, assessor: str) -> str:
    rating = record.rating(assessor, TOLD_URGENCY.name)
    return ("", *URGENCIES)[rating.scores.get("urgency", 0) if rating else 0]
