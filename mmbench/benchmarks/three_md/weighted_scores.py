"""The scores of a diagnosis where the truth is several opinions, each with a weight."""

from collections.abc import Mapping, Sequence
from functools import cache

from mmbench.cases.case import Case
from mmbench.diagnoses.diagnosis_list import DiagnosisList
from mmbench.scoring.diagnosis import FILED, TOLD
from mmbench.scoring.measure import Measure, Status, missed_unless, rated_status, status_of
from mmbench.scoring.measure_info import Label, MeasureInfo
from mmbench.scoring.record import Record
from mmbench.stats.scores import mean

_LABELS = {
    "top1": Label("Top-1", long_title="Top-1 accuracy"),
    "top3": Label("Top-3", long_title="Top-3 accuracy"),
    "weight": Label("Weight", long_title="Mean weight"),
}
_NOTE = (
    "A label is a top label if no other of its case has more weight. Top-1 asks whether the first "
    "answer is a top label{top3}. Weight is the mean weight of the first answer, which is under "
    "100 even for a perfect doctor wherever opinions differ. No diagnosis, several in one answer, "
    "or one outside the list is a miss."
)


def measures(
    records: Sequence[Record], assessor: str | None, diagnoses: DiagnosisList
) -> Mapping[str, Measure | None]:
    @cache
    def read(name: str) -> tuple[str, ...]:
        # Whole first, since a label may look like two: "abrasion, scrape, or scab".
        return (label,) if (label := diagnoses.label(name)) else diagnoses.read((name,))

    told = None
    if assessor:
        statuses = [rated_status(record, assessor, TOLD) for record in records]
        # What is told has no order, so it is all one answer.
        names = (record.told(assessor) for record in records)
        answers = [[tuple(dict.fromkeys(a for name in each for a in read(name)))] for each in names]
        told = _measure(TOLD, records, statuses, answers, diagnoses)
    answers = [[read(name) for name in record.filed[:3]] or [()] for record in records]
    statuses = list(map(status_of, records))
    return {TOLD: told, FILED: _measure(FILED, records, statuses, answers, diagnoses)}


def _measure(
    kind: str,
    records: Sequence[Record],
    statuses: Sequence[Status],
    answers: Sequence[Sequence[tuple[str, ...]]],
    diagnoses: DiagnosisList,
) -> Measure:
    """`answers` holds each record's ranked answers, and each answer the names that it gives."""
    cases, firsts = [record.case for record in records], [ranked[0] for ranked in answers]
    hits = [
        [len(answer) == 1 and answer[0] in case.top_diagnoses for answer in ranked]
        for case, ranked in zip(cases, answers, strict=True)
    ]
    scores = {
        "top1": mean([each[0] for each in hits]),
        **({"top3": mean(list(map(any, hits)))} if kind == FILED else {}),
        "weight": mean(list(map(_weight, cases, firsts))),
    }
    listed = set(diagnoses.names)
    return Measure(
        [case.id for case in cases],
        list(map(missed_unless, firsts, statuses)),
        scores,
        about=MeasureInfo(
            f"Diagnosis against weighted labels, {kind}",
            {name: _LABELS[name] for name in scores},
            "top1",
            _NOTE.format(top3=", and top-3 whether one of the first three is" * (kind == FILED)),
            {"unlisted": "Outside the list", "several": "Several given"},
        ),
        tallies={
            "unlisted": [len(first) == 1 and first[0] not in listed for first in firsts],
            "several": [len(first) > 1 for first in firsts],
        },
    )


def _weight(case: Case, answer: tuple[str, ...]) -> float:
    if len(answer) != 1 or answer[0] not in case.diagnoses:
        return 0.0
    return case.weights[case.diagnoses.index(answer[0])] if case.weights else 1.0
